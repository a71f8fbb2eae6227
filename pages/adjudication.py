"""Adjudication: the lead redraws a gate, lassos disputed events or takes a rater's gates."""

from typing import Literal

import pandas as pd
import streamlit as st

from flowqa.core.errors import Unavailable
from flowqa.dashboard import access, address, exports, page, pick, show, work
from flowqa.dashboard.gate_editor.view import editor
from flowqa.dashboard.text import plain
from flowqa.edits import adjudication
from flowqa.edits.settings import change_settings
from flowqa.figures.adjudication import result_plot
from flowqa.review import Review, adjudicated_calls
from flowqa.review.population_labels import short_labels
from flowqa.review.run_calls import NO_CALLS
from flowqa.tables import decisions as tables
from flowqa.tables.decisions import adjudicated

_WAYS: dict[str, Literal["include", "exclude"]] = {
    "Put them in": "include",
    "Put them out": "exclude",
}


def _comment(review: Review) -> str:
    return st.text_area(
        "Why", key=f"why {review.key}", height=68, placeholder="Kept with the decision"
    )


def lasso(review: Review, sample: str, population: str) -> None:
    picture, form = st.columns([4, 3], gap="medium")
    with form, st.container(horizontal=True):
        axes = pick.axes(review, sample, population)
    with picture:
        drawn = show.figure(
            result_plot(review, sample, population, axes),
            key=f"lasso {review.key} {sample} {population} {axes}",
            on_select="rerun",
            selection_mode="lasso",
        )
    with form:
        if not drawn.selection.lasso:
            st.info("Drag around the disputed events that you want to settle.")
            return
        outline = drawn.selection.lasso[-1]
        vertices = list(zip(outline["x"], outline["y"], strict=True))
        rows = adjudication.caught(review, sample, population, axes, vertices)
        show.answer(f"The lasso holds {len(rows):,} disputed events.")
        with st.form("lasso", border=False):
            comment = _comment(review)
            with st.container(horizontal=True):
                pressed = [kind for label, kind in _WAYS.items() if st.form_submit_button(label)]
        for kind in pressed:
            change = adjudication.rule_on(
                access.store(),
                review,
                kind,
                sample,
                population,
                rows,
                author=work.author(),
                comment=comment,
            )
            work.publish(review, *change)


def gate(review: Review, sample: str, population: str) -> None:
    label = plain(short_labels(review)[population])
    _take(review, sample, population, f"Whose gate to take for {label}")


def reference(review: Review, sample: str, population: str) -> None:
    _take(review, sample, None, "Whose gates to take, for every population not yet decided")


def _take(review: Review, sample: str, population: str | None, label: str) -> None:
    with st.form("take", border=False, width=640):
        rater = st.selectbox(label, [rater.id for rater in review.raters], format_func=review.name)
        scopes = {"On all samples": None, "On this sample only": sample}
        scope = scopes[st.radio("Where", list(scopes), horizontal=True)]
        comment = _comment(review)
        if st.form_submit_button("Decide", type="primary"):
            change = adjudication.pick_gate(
                review, rater, population, scope, author=work.author(), comment=comment
            )
            work.publish(review, *change)


def history(review: Review) -> None:
    made = tables.decisions(review)
    if made.empty:
        return
    st.subheader("Decisions", anchor=False)
    if review.settings.rule == "adjudicated":
        st.caption("The adjudicated result is the standard, so everyone is graded against it.")
    elif review.reference and review.rater(review.reference).frozen:
        st.caption("These change no result: this run's standard is frozen.")
    elif review.voters or len(review.raters) > 1:  # A model on its own has nobody to grade.
        st.info(plain(f"These change no result yet: the standard is {review.standard_name}."))
        if st.button("Score everyone against the result", type="primary"):
            work.publish(review, *change_settings(review, author=work.author(), rule="adjudicated"))
    drawn = show.table(
        made, "decisions", on_select="rerun", selection_mode="single-row", key=f"made {review.key}"
    )
    [row] = drawn.selection.rows or [-1]
    with st.container(horizontal=True):
        if st.button("Undo the last decision" if row < 0 else "Undo this decision"):
            work.publish(review, *adjudication.undo(review, made["decision_id"].iloc[row]))
    st.subheader("Take the result to FlowJo", anchor=False)
    exports.offer(review, "adjudicated")
    address.link(
        "export", "Or as Gating-ML or event lists", ":material/download:", whose="adjudicated"
    )


WAYS = {
    "draw": ("Redraw the gate", editor),
    "lasso": ("Lasso events", lasso),
    "gate": ("Take a rater's gate", gate),
    "reference": ("Take all their gates", reference),
}

review = page.open_run(
    "Adjudication",
    "The majority can be wrong. Each decision here is a revision that records who, when and why, "
    "and can be undone.",
)
if review.raters and not review.has_calls:
    raise Unavailable(NO_CALLS)
with st.container(horizontal=True):
    sample = pick.sample(review)
    population = pick.population(review)
    titles = {name: title for name, (title, _) in WAYS.items()}
    way = address.switch("Decide by", "by", titles, "draw" if review.has_events else "gate")
pick.need_gated(review, sample, population)

for row in adjudicated(review, sample=sample, population=population).itertuples():
    source = adjudicated_calls.source(review, sample, population)
    start = f"the gate of {review.name(source.rater)}" if source else "the majority"
    if redrawn := adjudicated_calls.redrawn(review, sample, population):
        start = f"the gate that {redrawn.author} redrew"
    elif adjudicated_calls.follows_redrawn(review, sample, population):
        gates = start if source else "the raters' gates"
        start = f"{gates}, applied after the gate that was redrawn,"
    if pd.notna(row.count):
        differs = pd.notna(row.majority_count) and row.majority_count != row.count
        show.answer(
            f"The result starts from {start} and holds {row.count:,} events."
            + (f" The majority has {row.majority_count:,}." if differs else "")
        )
WAYS[way][1](review, sample, population)
if (linked := st.query_params.get("rater", "")) in (r.id for r in review.algorithms if r.model):
    back = f"Back to the gates that {review.name(linked)} doubts"
    address.link("algorithms", back, ":material/arrow_back:", part="check", algorithm=linked)
history(review)
