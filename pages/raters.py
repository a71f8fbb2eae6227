from functools import partial

import streamlit as st

from flowqa.tables.findings import findings
from flowqa.tables.percentages import percentages
from flowqa.tables.verdicts import verdicts
from flowqa.ui import address, page, pick, rater
from flowqa.ui import findings as findings_list
from flowqa.words import counted

PARTS = {
    "tendencies": ("Tendencies", rater.tendencies),
    "overlap": ("Same cells?", rater.overlap),
    "worst": ("Worst samples", rater.worst),
    "repeats": ("Repeatability", rater.repeats),
}

review = page.open_run(
    "Raters", "One rater at a time, to coach from. Share it with others' names hidden."
)
with st.container(horizontal=True, vertical_alignment="bottom"):
    chosen = pick.rater(review, width=360)
    st.space("stretch")
    address.link("trends", "Their trend", ":material/trending_up:", who=chosen)
    address.link("report", "Their report", ":material/description:", **{"for": chosen})
found, judged = findings_list.about(findings(review), chosen), verdicts(review, rater=chosen)
gated = percentages(review, rater=chosen)["sample_id"].nunique()
if len(found):
    outcome = f"and has {counted(len(found), 'finding')}"
elif (judged["verdict"] != "").any():
    outcome = "with nothing to act on"
else:
    outcome = "and has no finding: there is nobody to compare them with"
said = (
    f"{review.name(chosen)} gated {gated} of {counted(len(review.samples), 'sample')}, {outcome}."
)
findings_list.listed(review, found, said)
pick.part(review, {n: (title, partial(draw, rater=chosen)) for n, (title, draw) in PARTS.items()})
