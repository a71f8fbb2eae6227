import streamlit as st

from flowqa.intake.choices import Choices
from flowqa.intake.corrections import correct, describe
from flowqa.intake.matching import Matching
from flowqa.ui import access, address, page, pairings, show, work
from flowqa.words import listed

KEPT = "matching.kept"

review = page.open_run("Matching", "Who is who, and which of their populations are the same.")
store, contents = access.store(), review.contents
key = (review.revision.run, review.revision.number, st.session_state.get("matching.turn", 0))


def current() -> Matching:
    if st.session_state.get(KEPT, [None])[0] != key:
        st.session_state[KEPT] = key, correct(store, contents, Choices())
    found: Matching = st.session_state[KEPT][1]
    return found


def populations() -> Choices:
    return Choices(populations=pairings.populations(current(), key))


def population_names() -> Choices:
    show.answer("Double-click a name to change it. Raters' own names stay as they wrote them.")
    paths = [population.path for population in contents.populations]
    rows = [{"under": "/".join(path[:-1]), "name": path[-1]} for path in paths]
    edits = pairings.grid(rows, "populations", key, {"name": pairings.name_column()})
    return Choices(population_names={paths[at]: name for at, _, name in edits})


def raters() -> Choices:
    show.answer(
        "Double-click a name or kind to change it. A name that someone already has, here or in "
        "an earlier run, makes the work theirs."
    )
    rows = [{"name": rater.name, "kind": rater.kind} for rater in contents.raters]
    editable = {"name": pairings.name_column(), "kind": pairings.kind_column()}
    edits = list(pairings.grid(rows, "raters", key, editable))
    return Choices(
        raters={rows[at]["name"]: value for at, column, value in edits if column == "name"},
        kinds={rows[at]["name"]: value for at, column, value in edits if column == "kind"},
    )


def samples() -> Choices:
    show.answer("Double-click a name to change it.")
    rows = [{"name": sample.name, "events": sample.events} for sample in contents.samples]
    edits = pairings.grid(rows, "samples", key, {"name": pairings.name_column()})
    return Choices(samples={contents.samples[at].name: name for at, _, name in edits})


def submissions() -> Choices:
    show.answer("Withdraw work that was sent by mistake. Earlier revisions keep it.")
    rows = [
        {
            "rater": review.name(one.rater),
            "files": listed((upload.name for upload in one.uploads), most=2),
            "samples": len(one.gatings),
            "used_as": f"repeat gating {one.repeat}" if one.repeat else "scored work",
            "withdraw": False,
        }
        for one in contents.submissions
    ]
    edits = pairings.grid(
        rows, "work", key, {"withdraw": st.column_config.CheckboxColumn("Withdraw")}
    )
    return Choices(withdrawn=frozenset(contents.submissions[at].id for at, _, _ in edits))


parts = {
    "pairs": ("Population pairs", populations),
    "names": ("Population names", population_names),
    "raters": ("Raters", raters),
    "samples": ("Samples", samples),
    "work": ("Submitted work", submissions),
}
titles = {name: title for name, (title, _) in parts.items() if contents.raters or name == "samples"}
with (top := st.container(horizontal=True, horizontal_alignment="distribute")):
    part = address.switch("Part", "part", titles, label_visibility="collapsed")
choices = parts[part][1]()
if top.button("Save the changes", type="primary", disabled=choices == Choices()):
    author = work.author()
    corrected = correct(store, contents, choices)
    saved = review.revision
    if corrected.contents != contents:
        saved = store.runs.publish(
            saved, corrected.contents, author=author, action="changed", message=describe(choices)
        )
    corrected.remember(store)
    st.session_state["matching.turn"] = key[2] + 1
    if saved is review.revision:
        st.rerun()
    work.show(saved)
