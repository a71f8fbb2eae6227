"""The parts of the Gates page."""

from dataclasses import replace

import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures.gates import View, gate_plot
from flowqa.figures.strip import gate_strip
from flowqa.review import Review
from flowqa.tables.attribution import attribution
from flowqa.tables.findings import findings
from flowqa.tables.labels import short_labels
from flowqa.tables.percentages import percentages
from flowqa.ui import address, pick, show
from flowqa.ui.findings import about, worded
from flowqa.ui.text import plain
from flowqa.words import listed

PER_PAGE = 9
MOST_FINDINGS = 2
TERMS = {
    "gate": "The highest gate at which the rater differs on these events.",
    "extra": "Events that the rater includes and the others do not.",
    "missing": "Events that the others include and the rater does not.",
    "share": "This gate's share of the events on which the rater differs.",
}


def walk(review: Review, population: str) -> None:
    """Buttons for the gates above this one, and those directly below."""
    below = [p for p in review.populations if p.parent == population]
    with st.container(horizontal=True, gap="small", vertical_alignment="center"):
        for icon, group in (("north", review.ancestors(population)[::-1]), ("south", below)):
            for p in group:
                st.button(
                    plain(p.path[-1]),
                    f"walk {p.id}",
                    icon=f":material/{icon}:",
                    on_click=address.put,
                    kwargs={"population": p.id},
                )


def _flag_findings(review: Review, view: View) -> None:
    found = findings(review, population=view.population)
    if view.rater:
        found = about(found, view.rater)
    if view.other:
        found = found[(found[["rater_id", "other_id"]] == view.other).any(axis=1)]
    for row in found.head(MOST_FINDINGS).itertuples():
        st.markdown(f":orange[:material/flag:] {worded(row)}")


def _say(review: Review, sample: str, view: View) -> None:
    rows = percentages(review, sample=sample, population=view.population).dropna(subset="percent")
    percent, labels = rows.set_index("rater_id")["percent"], short_labels(review)
    if rows.empty:
        return
    of = labels.get(rows["ancestor_id"].iloc[0], "all events")
    chosen = [rater for rater in (view.rater, view.other) if rater]
    told = [
        f"{review.name(r)} reports {percent[r]:.3g}% of {of}."
        if r in percent
        else f"{review.name(r)} has no value here."
        for r in chosen
    ]
    rest = percent[percent.index.isin(review.voters) & ~percent.index.isin(chosen)]
    if len(rest) and not view.other:
        who = "The other experts" if chosen else "The experts"
        span = " to ".join(dict.fromkeys(f"{value:.3g}%" for value in (rest.min(), rest.max())))
        told.append(f"{who} report {span} of {of}.")
    show.answer(" ".join([f"{review.sample(sample).name}:", *told]))


def _plots(review: Review, sample: str, view: View) -> None:
    """The plot on the chosen axes, then the gates that were drawn on other channels."""
    elsewhere: dict[tuple[str, ...], list[str]] = {}
    without = []
    entries = review.entries(sample, view.population)
    for entry in sorted(entries, key=lambda e: e.rater not in (view.rater, view.other)):
        drawn = entry.info.channels
        if view.other and entry.rater not in (view.rater, view.other):
            continue
        if not drawn or len(drawn) > 2:
            without.append(review.name(entry.rater))
        elif not set(drawn) <= set(view.axes):
            pair = next((known for known in elsewhere if set(drawn) <= set(known)), drawn)
            elsewhere.setdefault(pair, []).append(review.name(entry.rater))
    if elsewhere:
        hidden = listed((name for names in elsewhere.values() for name in names), most=3)
        st.caption(plain(f"{hidden} gated on other channels: see further down."))
    show.figure(gate_plot(review, sample, view), key="plot")
    if without:
        st.caption(plain(f"No outline to draw for {listed(without)}: only the events are known."))
    for at, (drawn, names) in enumerate(list(elsewhere.items())[:2]):
        x, y, *_ = (*drawn, *view.axes)
        st.caption(plain(f"{listed(names)} drew this gate on other channels:"))
        show.figure(gate_plot(review, sample, replace(view, axes=(x, y))), key=f"plot {at}")


def one_sample(review: Review, sample: str, view: View) -> None:
    _say(review, sample, view)
    picture, numbers = st.columns([4, 3], gap="medium")
    with picture:
        _plots(review, sample, view)
    place = {"sample": sample, "population": view.population}
    with numbers:
        _flag_findings(review, view)
        found = attribution(review, **place, rater=view.rater, against=view.other)
        found = found.assign(gate=found["gate_id"].map(short_labels(review)))
        if not view.rater:
            sizes = found["extra"] + found["missing"]
            found = found.loc[sizes[sizes > 0].sort_values(ascending=False, kind="stable").index]
        if len(found):
            st.subheader("Where differences start", anchor=False)
            columns = ["gate", "extra", "missing", "share"]
            columns = columns if view.rater else ["rater", *columns]
            show.table(found, "attribution", columns, TERMS, height=show.rows_high(found, 6))
        st.subheader("Percentages", anchor=False)
        rows = show.farthest_first(percentages(review, **place), "bias_percent")
        show.table(rows, "percentages", ["rater", "count", "percent", "bias_percent"])


def all_samples(review: Review, view: View) -> None:
    _flag_findings(review, view)
    gated = [review.sample(sample) for sample, _ in review.places(None, view.population)]
    ids = [
        s.id for s in gated if s.file and s.display and set(view.axes) <= set(s.display.channels)
    ]
    # Counted over the whole run, so that the address stays valid for another population.
    ids = ids[pick.page_of("Samples", len(review.samples), PER_PAGE)]
    if not ids:
        raise Unavailable("No further samples have this gate on these channels.")
    show.figure(gate_strip(review, ids, view), key="strip")
