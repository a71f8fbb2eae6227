from typing import cast

import streamlit as st

from flowqa.agreement.classes import EventClass, difficult_minority
from flowqa.errors import Unavailable
from flowqa.figures.disputes import disputed_events
from flowqa.review.review import NO_EVENTS, NO_PANEL
from flowqa.tables.events import event_list, who_called_what
from flowqa.tables.scores import disputes
from flowqa.ui import address, page, pick, show
from flowqa.ui.text import plain

KINDS = {"disputed": "All disputed", "difficult": "Difficult", "outlier": "Outliers"}

review = page.open_run(
    "Difficult events",
    "Disputed events are those that some experts include and others leave out. They are outliers "
    "where hardly anyone differs, and difficult where the panel is split.",
)
with st.container(horizontal=True):
    sample = pick.sample(review)
    population = pick.population(review)
    kind = cast(EventClass, address.switch("Events", "events", KINDS))
pick.need_gated(review, sample, population)

sets = review.event_sets(sample, population)
if not len(sets.poll.experts):
    raise Unavailable(NO_PANEL)
counts = disputes(review, sample=sample, population=population)
[row] = counts.itertuples()
disputed, split = row.outlier + row.difficult, difficult_minority(row.experts)
said = (
    f"The panel of {row.experts} agrees on {row.unanimous_in:,} events in and "
    f"{row.unanimous_out:,} out, and disputes {f'{disputed:,}' if disputed else 'none'}."
)
if disputed:
    few = "one expert differs" if split == 2 else f"fewer than {split} experts differ"
    said += f" Outliers, where {few}: {row.outlier:,}."
    said += f" Difficult, where more do: {row.difficult:,}."
if row.ties:
    said += f" The vote is tied on {row.ties:,}."
show.answer(said)
if row.why:
    st.caption(plain(row.why))

picture, calls = st.columns([4, 3], gap="medium")
if review.sample(sample).file:
    with calls, st.container(horizontal=True):
        axes = pick.axes(review, sample, population)
    with calls:
        rater = pick.rater_or_all(review, "Colour by", "colour", "The panel's votes")
    with picture:
        show.figure(disputed_events(review, sets, kind, axes, rater), key="plot")
        st.caption(
            "Grey is the parent population. An event far from this gate's edge is disputed "
            "because of a gate above it."
        )
else:
    picture.info(NO_EVENTS)
splits = who_called_what(review, sets.poll, kind)
with calls:
    if len(splits):
        st.subheader("Who called what", anchor=False)
        terms = {"experts_in": "How many of the panel include these events."}
        show.table(splits, "who-called-what", terms=terms, height=show.rows_high(splits, 6))
        with st.container(horizontal=True, vertical_alignment="center"):
            show.download(lambda: event_list(review, sets, kind), "events", "Download the events")
            place = {"sample": sample, "population": population}
            if review.has_events:
                address.link("gates", "See the gates", ":material/pentagon:", **place)
                address.link("adjudication", "Decide", ":material/gavel:", **place)

if address.flag("Show every sample and population", "all"):
    show.table(disputes(review), "disputes")
