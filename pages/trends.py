import streamlit as st

from flowqa import history
from flowqa.errors import Unavailable
from flowqa.figures.raters import over_runs
from flowqa.ui import access, address, page, pick, show

MEASURES = {"bias_percent": "Bias against the others, percent", "f1": "F1"}

review = page.open_run(
    "Trends", "This run's raters in every run that they took part in. Did retraining help?"
)
with st.container(horizontal=True):
    population = pick.population(review)
    rater = pick.rater_or_all(review, "Rater", "who")
    measure = address.switch("Show", "measure", {"bias_percent": "Bias", "f1": "F1"})

rows = history.trends(access.store(), review)
rows = rows[(rows["population_id"] == population) & ((rows["rater_id"] == rater) | (rater is None))]
if rows["run_id"].nunique() < 2:
    raise Unavailable(
        "A trend needs two runs with this population. Upload the next round as a new run, with "
        "the same names for raters and populations."
    )
known = rows.dropna(subset=measure)
size = known[measure].abs().groupby([known["run_id"], known["run"]], sort=False).median()
if len(size) > 1:
    who = review.name(rater) if rater else "the median rater"
    what, form = ("F1", "{:.3f}") if measure == "f1" else ("The size of the bias", "{:,.1f}%")
    before, after = (f"{form.format(value)} in {run}" for (_, run), value in size.tail(2).items())
    show.answer(f"{what} for {who} went from {before} to {after}.")
show.figure(over_runs(review, rows, measure, MEASURES[measure]), key="plot")
st.caption("Each run has its own samples and panel. Other runs are shown at their latest revision.")
show.table(rows, "trends", ["run", "rater", "bias_percent", "f1", "verdict", "samples", "events"])
