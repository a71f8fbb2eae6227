"""What the in-depth pages say of awkward data: ties, few raters or samples, another standard."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import flowqa
from flowqa.api import runs
from flowqa.classifiers.training_record import experiment_name
from flowqa.cohort.effects.tables import dependence, responders
from flowqa.core.events import Channel
from flowqa.core.model import Call, Positivity, Sample, Settings, Sum
from flowqa.dashboard import wording
from flowqa.edits import adjudication
from flowqa.formats.fcs.reader import read_events
from flowqa.formats.fcs.writer import write_fcs
from flowqa.gating.display import choose_display
from flowqa.review import Review
from flowqa.tables.algorithms import BELOW, algorithms
from flowqa.tables.calibration import calibration
from flowqa.tables.scores import scores
from flowqa.tables.summary import standings
from tests.pages.reader import Page
from tests.runs import call, make_review, make_sample

EVENTS = 400
P, Q = ("p",), ("p", "q")
RAMP = np.linspace(1e3, 2e5, EVENTS)[:, None] * [1, 0.5, 0.1]


def first(n):
    return np.arange(EVENTS) < n


def nested(store, sizes, samples=None, **fields):
    """`sizes[rater]` has a number for each sample: the events in p, or a pair for p and q."""
    count = len(next(iter(sizes.values())))
    samples = samples or [make_sample(store, f"s{n}", RAMP) for n in range(count)]

    def gates(size):
        outer, *inner = np.atleast_1d(size)
        return [call(P, first(outer)), *(call(Q, first(n), parent=first(outer)) for n in inner)]

    calls = {
        rater: {s.id: gates(size) for s, size in zip(samples, own, strict=True)}
        for rater, own in sizes.items()
    }
    return make_review(store, samples, calls, **fields)


def adjudicated(review, rater, population):
    change = adjudication.pick_gate(review, rater, population, author="test", comment="Right")
    contents = replace(change.contents, settings=replace(review.settings, rule="adjudicated"))
    runs.publish(review.store, review, change._replace(contents=contents))
    return Review(review.store, review.store.runs.get(review.revision.run))


def test_a_score_that_is_not_perfect_never_reads_as_one():
    assert wording.decimals(0.99996) == "0.99996"
    assert wording.decimals(1.0) == "1.000"
    least = wording.lowest("ABCD", pd.Series([0.9871, 0.9874, 0.9871, None]))
    assert (least.who, least.text, least.among) == ("A and C", "0.9871", 3)


def test_too_few_samples_are_not_worded_as_raters_being_alike(store):
    sizes = {"A": [100, 100, 100], "B": [101, 102, 103], "C": [99, 98, 99], "D": [95, 20, 60]}
    text = Page(nested(store, sizes), "rankings", part="samples").text
    assert "and D the lowest" in text
    assert "3 samples are too few to show whether the lead over D" in text

    review = nested(store, {rater: own[:2] for rater, own in sizes.items()})
    assert "It takes three" in Page(review, "rankings", part="samples").text
    assert set(standings(review)["not_apart_from"]) == {""}


def test_perfect_agreement_singles_nobody_out(store):
    review = nested(store, {rater: [(100, 10), (150, 30), (170, 90)] for rater in "ABC"})
    said = {
        ("statistics", "pairs"): "No two raters differ on any event here",
        ("statistics", "panel"): "kappa is 1.000 for all 2 populations",
        ("statistics", "scores"): "is 1.000 for all 3 raters",
        ("rankings", "frequencies"): "all 3 pairs correlate at Pearson 1.000",
        ("rankings", "samples"): "all 3 raters have the same F1",
        ("mfi", "distances"): "No rater has a distance here",
    }
    for (page, part), sentence in said.items():
        assert sentence in Page(review, page, part=part).text


def test_everyone_in_a_tie_is_named(store):
    sizes = {"A": [100, 90, 50], "B": [100, 90, 50], "C": [60, 80, 20], "D": [120, 99, 70]}
    review = nested(store, sizes)
    assert "A and B have the same distance" in Page(review, "mfi").text
    review = nested(store, {rater: sizes[rater] for rater in "ABC"})
    assert "for A with C and B with C." in Page(review, "statistics", part="pairs").text
    assert "for A with C and B with C." in Page(review, "rankings", part="frequencies").text


def test_too_few_samples_do_not_deny_a_pattern(store):
    sizes = {"A": [100, 90], "B": [104, 99], "C": [50, 20], "robot": [90, 30]}
    review = nested(store, sizes, algorithms=["robot"])
    assert "2 samples are too few to tell" in Page(review, "statistics", part="ranks").text
    text = Page(review, "rankings", part="hardness").text
    assert "It needs four samples" in text and "no clear link" not in text


def test_difficult_events_blames_the_gate_above_only_for_its_own_share(store):
    sizes = {"A": [(200, 50), (200, 200)], "B": [(200, 80), (170, 150)], "C": [200, 200]}
    review = nested(store, sizes)
    page = Page(review, "difficult", sample="s0", population="p|q")
    assert "Of the 30 disputed events, the panel already disputes none at" in page.text
    assert page.legend == ["Tied"]
    page.choose("colour", "C")
    assert "no gate by C" in page.text and page.legend == ["Not gated by C"]
    page.choose("sample", "s1.fcs")
    assert "Of the 50 disputed events, the panel already disputes 30 at" in page.text


@pytest.fixture
def tubes(store):
    """CD4 is on PE, then on APC with the channels in another order, then not stained."""
    stains = [
        {"FITC": "CD3", "PE": "CD4"},
        {"APC": "CD4", "PE": "CD8"},
        {"FITC": "CD3", "PE": "CD19"},
    ]
    samples = []
    for at, stain in enumerate(stains):
        path = store.folder / f"{at}.fcs"
        channels = [Channel("FSC-A"), *(Channel(*pair) for pair in stain.items())]
        write_fcs(path, RAMP.astype(np.float32), channels)
        display = choose_display(read_events(path).header)
        samples.append(Sample(f"s{at}", f"s{at}.fcs", EVENTS, store.files.put(path), 0, display))
    return nested(store, {"A": [100] * 3, "B": [120] * 3}, samples)


def test_a_chosen_axis_keeps_its_marker_from_sample_to_sample(tubes):
    def x_axis():
        return page.figures[0]["layout"]["xaxis"]["title"]["text"]

    page = Page(tubes, "difficult", sample="s0", x="c2")
    assert x_axis() == "CD4 (PE)"
    page.choose("sample", "s1.fcs")
    assert x_axis() == "CD4 (APC)"
    page.choose("sample", "s2.fcs")
    assert "not found in this sample" in page.text and not page.figures
    page.choose("x", "CD19 (PE)")
    assert x_axis() == "CD19 (PE)"


def test_tiles_do_not_put_another_marker_under_one_axis_title(tubes):
    page = Page(tubes, "gates", sample="s0", show="all", x="PE|CD4", y="FSC-A|")
    assert [alt.partition(". ")[0] for alt in page.pictures] == ["FSC-A against CD4 (PE)"]
    assert "s1.fcs and s2.fcs" in page.text


def test_downloaded_events_name_their_sample_population_and_markers(tubes):
    page = Page(tubes, "difficult", sample="s1")
    events = page.download("events")
    assert events["event"].tolist() == list(range(101, 121))
    assert events["CD4 (APC)"].tolist() == pytest.approx(RAMP[100:120, 1])
    for rows in (events, page.download("who-called-what")):
        assert rows[["sample", "population"]].drop_duplicates().to_numpy().tolist() == [
            ["s1.fcs", "p"]
        ]


@pytest.fixture
def overruled(store):
    """C alone draws q widely, and the lead takes C's gate."""
    sizes = {"A": [(300, 20)], "B": [(300, 20)], "C": [(290, 200)], "D": [(300, 20)]}
    return adjudicated(nested(store, sizes), "C", "p|q")


def test_the_rater_whose_gate_is_the_standard_keeps_that_population_in_the_standings(overruled):
    rows = standings(overruled).set_index("rater")
    assert rows["f1"]["A"] == pytest.approx((1 + 40 / 220) / 2)
    assert rows["f1"]["C"] == pytest.approx((580 / 590 + 1) / 2)
    text = Page(overruled, "rankings", part="samples").text
    assert "Against the adjudicated result" in text and "C has the highest F1" in text
    page = Page(overruled, "gates", population="p|q", rater="A")
    assert "which is outside limits" in page.text and "A leaves out (180)" in page.legend
    assert "result includes 180." in Page(overruled, "difficult", population="p|q").text


@pytest.mark.parametrize("standard", ["adjudicated", "reference", "unanimous"])
def test_calibration_scores_a_gate_as_the_run_would(store, standard):
    sizes = {"A": [20], "B": [30], "C": [200], "empty": [0]}
    settings = Settings(rule=standard, reference="C" if standard == "reference" else None)
    review = nested(store, sizes, algorithms=["empty"], settings=settings)
    review = adjudicated(review, "C", "p") if standard == "adjudicated" else review
    strict = calibration(review, sample="s0", population="p").query("kind == 'strict'")
    assert strict["match_ratio"].iloc[-1] == pytest.approx(scores(review)["match_ratio"].iloc[-1])
    events = 20 if standard == "unanimous" else 200
    assert f"which has {events} events here" in Page(review, "calibration").text


def test_gates_marks_what_a_unanimous_panel_misses_of_the_reference(store):
    settings = Settings(frozenset("R"), "reference", reference="R")
    review = nested(store, {"A": [20], "B": [20], "R": [200]}, settings=settings)
    assert "Disputed at this gate (180)" in Page(review, "gates").legend
    assert "from the reference (R), is 50% (limits 42.9% to 57.1%)" in Page(review, "gates").text
    assert "against the reference (R)" in Page(review, "statistics", part="scores").text


def test_the_pooling_headline_keeps_the_populations_that_controls_cannot_train(store):
    rows = pd.DataFrame(
        {
            "population": ["p"] * 3 + ["p/q"] * 3,
            "training": ["one file", "pooled files", "controls only"] * 2,
            "f1": [0.99, 0.99, 0.98, 0.51, 0.91, np.nan],
            "why": "",
            "population_id": ["p"] * 3 + ["p|q"] * 3,
        }
    )
    results = {experiment_name("pooling"): store.files.put(rows.to_parquet())}
    review = nested(store, {"A": [(9, 1)]}, results=results)
    text = Page(review, "algorithms", part="experiments", experiment="pooling").text
    assert "over 2 populations, by training samples. one file: 0.750; pooled files: 0.950." in text
    assert "“controls only”, nothing could be trained on q." in text


def test_only_people_are_gaters_and_nobody_responds_on_a_scatter_gate(store):
    samples = [
        make_sample(store, f"s{at}", 10_000, subject=f"d{at // 2}", control=str(at % 2 < 1).lower())
        for at in range(6)
    ]

    def gates(at, response):
        cells = 8000 + at if at % 2 else 3000
        return [
            Call(("Scatter",), cells, 10_000, channels=("FSC-A", "SSC-A")),
            Call(("Beads",), cells // 8, 10_000, channels=("FSC-A", "SSC-A")),
            Call(("Scatter", "IFNg+"), response + at if at % 2 else 3, cells, channels=("PE",)),
        ]

    responses = {"A": 200, "B": 210, "robot": 0}
    calls = {r: {s.id: gates(at, n) for at, s in enumerate(samples)} for r, n in responses.items()}
    review = make_review(store, samples, calls, ["robot"])
    assert set(responders(review)["population"]) == {"Scatter/IFNg+"}
    assert dependence(review).empty
    assert "0 of 3 responder calls" in Page(review, "cohort", view="raters").text


def test_responders_follow_the_leads_rule_and_endpoints(store):
    samples = [
        make_sample(store, name, 10_000, subject="d", control=str(name == "control").lower())
        for name in ("control", "peptide")
    ]
    counts = {"control": (2, 2, 10), "peptide": (12, 10, 900)}
    own = {
        sample: [Call((name,), n, 10_000) for name, n in zip("abc", sizes, strict=True)]
        for sample, sizes in counts.items()
    }

    def run(**rule):
        settings = Settings(
            sums=(Sum("ab", "Total", ("a", "b")),),
            net=frozenset({"ab"}),
            positivity=Positivity(**rule),
        )
        return make_review(store, samples, {"A": own, "B": own}, settings=settings)

    rows = responders(run(), rater="A")
    assert rows[["population", "percent_stimulated", "call"]].to_numpy().tolist() == [
        ["Total", pytest.approx(0.22), "responder"]
    ]
    for rule in ({"fold": 6}, {"points": 0.19}, {"events": 23}, {"p": 1e-5}):
        assert set(responders(run(**rule))["call"]) == {"non-responder"}
    review = run(fold=5.5, points=0.18, events=22, p=1)
    assert set(responders(review)["call"]) == {"responder"}
    text = Page(review, "cohort", view="raters", population="ab", comparison="calls").text
    assert "at least 5.5 times" in text and "at least 22 events" in text and "p at most" not in text


def test_a_failing_trainee_does_not_stretch_the_experts_range(store):
    sizes = {"A": [200], "B": [203], "C": [198], "D": [201], "trainee": [60], "robot": [120]}
    review = nested(store, sizes, algorithms=["robot"])
    [row] = algorithms(review).itertuples()
    assert (row.verdict, row.experts, row.outside) == (BELOW, "A, B, C and D", 1)
    assert "robot: review" in Page(review, "algorithms").text


def test_calls_that_an_algorithm_did_not_make_are_not_hidden(store):
    sizes = {rater: [(200 + at, 50), (200 - at, 60)] for at, rater in enumerate("ABC")}
    sizes |= {"never": [201, 199], "once": [(201, 50), 199]}
    text = Page(nested(store, sizes, algorithms=["never", "once"]), "algorithms").text
    assert "never: incomplete" in text and "once: incomplete" in text
    assert "It never called q." in text and "On some samples it did not call q." in text
    assert "every population" not in text


def test_an_algorithm_is_not_blamed_for_populations_of_another_antibody_panel(store, shared):
    flowqa.import_files(shared / "data" / "flowatlas-revisions", "atlas")
    flowqa.train("atlas")
    assert flowqa.table("atlas", "training")["note"].str.startswith("Missing channel").any()
    text = Page(flowqa.open_run("atlas"), "algorithms").text
    assert "within limits" in text and "could not call B," not in text


def test_an_algorithm_known_only_by_counts_meets_the_limits(store):
    counts = {"A": 200, "B": 203, "C": 198, "robot": 201}
    calls = {rater: {"s": [Call(P, n, EVENTS)]} for rater, n in counts.items()}
    review = make_review(store, [make_sample(store, "s", EVENTS)], calls, ["robot"])
    assert "robot: pass.** Against the panel: 1 of 1 within" in Page(review, "algorithms").text
