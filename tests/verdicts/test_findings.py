from dataclasses import replace as change

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowqa
from flowqa.api.demo import load_study
from flowqa.api.importing import import_files
from flowqa.core import bits
from flowqa.core.model import Call, Settings
from flowqa.core.strategy import Axis, Rectangle, Reference
from flowqa.review import Review
from flowqa.simulation.cells import simulate_sample
from flowqa.simulation.design import Design, Fault
from flowqa.simulation.protocol import CD3, CD4, CD8
from flowqa.simulation.study import gate_sample, write_study
from flowqa.tables.attribution import attribution
from flowqa.tables.findings import findings
from tests.runs import call, make_review, make_sample

IFNG = (*CD4, "IFNg+")
LOW_EDGE = Fault("C", IFNG, size=0.07, angle=270)
EVENT = np.arange(10_000)


def latest(store):
    return Review(store, store.runs.get(store.runs.all()[0].run))


def from_files(store, tmp_path, *faults, **design):
    sizes = {"events": 8000, "samples": 3, "algorithm": False} | design
    import_files(write_study(tmp_path / "study", faults=faults, **sizes).folder, "run")
    return latest(store)


def from_calls(store, *faults, keep=lambda call: call, raters=6, **fields):
    design = Design(events=8000, samples=3, raters=raters, faults=faults)
    work = [gate_sample(design, simulate_sample(design, n), n) for n in range(3)]
    calls = {r: {str(n): list(map(keep, work[n][r])) for n in range(3)} for r in work[0]}
    return make_review(store, [make_sample(store, str(n), 8000) for n in range(3)], calls, **fields)


def from_masks(store, calls):
    """`calls[rater]` maps paths to masks, or lists calls, on one sample."""

    def listed(masks):
        if isinstance(masks, list):
            return masks
        return [call(path, mask, parent=masks.get(path[:-1])) for path, mask in masks.items()]

    by_sample = {rater: {"s": listed(masks)} for rater, masks in calls.items()}
    return make_review(store, [make_sample(store, "s", len(EVENT))], by_sample)


def named(review):
    return [(row.rater, tuple(row.population.split("/"))) for row in findings(review).itertuples()]


def test_the_demo_names_each_planted_fault_and_says_what_to_do(store):
    review = Review(store, load_study(store))
    assert review.contents.simulated
    rows = findings(review)
    people = rows[rows["rater_id"].isin([rater.id for rater in review.experts])]
    kinds = people.groupby("kind").agg({"rater": "".join, "population": "first", "text": "first"})
    assert kinds["rater"].map(sorted).map("".join).to_dict() == {
        "gate": "C", "slip": "E", "erratic": "F", "split": "ABCDEF",
    }  # fmt: skip
    assert kinds.at["gate", "population"] == "/".join(IFNG)
    assert "tighten the gate on its low-IFNg side" in kinds.at["gate", "text"]
    assert "donor2_peptide.fcs alone" in kinds.at["slip", "text"]
    assert " side" not in kinds.at["erratic", "text"]


def test_a_consistent_panel_has_no_rows(store):
    found = findings(from_calls(store))
    assert found.empty and list(found)[:3] == ["rater", "population", "text"]


@pytest.mark.parametrize("path", [CD3[:1], CD4, IFNG])
def test_an_inverted_gate_is_one_finding_at_any_depth(store, path):
    review = from_calls(store, Fault("B", path, "invert"))
    assert named(review) == [("B", path)]
    assert "looks inverted" in findings(review)["text"][0]


def test_separate_faults_of_one_rater_are_separate_findings(store):
    review = from_calls(store, LOW_EDGE, Fault("C", CD8, size=0.25))
    assert set(named(review)) == {("C", IFNG), ("C", CD8)}


def test_a_gate_that_keeps_its_own_percentage_is_still_where_it_starts(store):
    def masks(parent):
        children = {("P", "X"): EVENT < 1000, ("P", "Y"): (EVENT > 500) & (EVENT < 1500)}
        return {("P",): parent} | {path: mask & parent for path, mask in children.items()}

    moved = masks((EVENT >= 700) & (EVENT < 5700))
    review = from_masks(store, {"A": moved} | dict.fromkeys("BCD", masks(EVENT < 5000)))
    assert named(review) == [("A", ("P",))]
    traced = attribution(review, population="P|X", rater="A")
    assert traced[["gate", "extra", "missing", "share"]].values.tolist() == [
        ["P", 0, 700, 1], ["P/X", 0, 0, 0],
    ]  # fmt: skip


def test_one_boundary_between_two_populations_is_one_finding(store):
    def masks(cut):
        return {("Low",): cut > EVENT, ("High",): cut <= EVENT}

    assert (
        len(named(from_masks(store, {"A": masks(3000)} | dict.fromkeys("BCD", masks(5000))))) == 1
    )


def test_a_boolean_is_charged_to_the_gate_that_it_is_made_of(store):
    def calls(cut):
        both = call(("Both",), (cut > EVENT) & (EVENT > 4000), gate=Reference(("X",)))
        return [both, call(("X",), cut > EVENT)]

    review = from_masks(store, {"A": calls(3000)} | dict.fromkeys("BCD", calls(5000)))
    assert named(review) == [("A", ("X",))]


def test_two_raters_get_a_difference_and_no_blame(store):
    review = from_calls(store, Fault("B", IFNG, size=0.07, angle=270), raters=2)
    row, other = findings(review).itertuples()
    assert (row.rater, row.other, row.kind, row.population) == (*"AB", "difference", "/".join(IFNG))
    assert (other.rater, other.other, other.finding) == ("B", "A", row.finding)
    assert "cannot show which is right" in row.text and "To match" not in row.text


def test_a_named_reference_can_outvote_the_majority(store):
    review = from_calls(
        store, LOW_EDGE, raters=3, settings=Settings(rule="reference", reference="C")
    )
    assert set(named(review)) == {("A", IFNG), ("B", IFNG)}
    assert findings(review)["text"].str.contains(r"A and B report .* the reference \(C\)").all()


def test_the_leads_limit_decides(store):
    lenient = Settings(bias_limit=10, bias_limit_in_points=True)
    assert set(findings(from_calls(store, LOW_EDGE))["kind"]) == {"gate"}
    assert "gate" not in set(findings(from_calls(store, LOW_EDGE, settings=lenient))["kind"])


def test_a_call_that_misses_its_stored_count_is_not_judged(store):
    def stale(call):
        return change(call, stored_count=0) if call.path == IFNG else call

    assert named(from_calls(store, LOW_EDGE, keep=stale)) == []


@pytest.mark.parametrize(
    "keep",
    [
        lambda c: Call(c.path, c.count, c.parent_count),
        lambda c: Call(c.path, None, None, stored_percent=100 * c.count / c.parent_count),
    ],
    ids=["counts", "percentages"],
)
def test_runs_without_events_get_findings_on_percentages(store, keep):
    review = from_calls(store, Fault("B", CD3, "invert"), keep=keep)
    assert named(review) == [("B", CD3)]
    assert findings(review)["kind"][0] == "percentage"


def test_events_that_a_rater_never_saw_are_no_difference(store):
    seen, wanted = EVENT % 2 == 0, EVENT < 4000
    half = Call(("P",), 2000, 5000, bits.pack(wanted & seen), bits.pack(seen))
    review = from_masks(store, {"A": [half]} | {r: {("P",): wanted} for r in "BCD"})
    assert named(review) == []
    assert not attribution(review)[["extra", "missing"]].to_numpy().any()


def test_another_matrix_is_a_finding_of_its_own(store, tmp_path):
    faults = Fault("D", kind="compensate", size=0.15), Fault("D", CD8, size=0.25)
    found = findings(from_files(store, tmp_path, *faults, own_names=True))
    assert sorted(zip(found["kind"], found["rater"], strict=True)) == [
        ("compensation", "D"),
        ("gate", "D"),
    ]
    text = found.set_index("kind")["text"]
    assert "IFNg" in text["compensation"] and "As a result" in text["compensation"]
    assert "CD8" in text["gate"]


def test_the_differences_under_cd4_in_flowatlas_start_at_the_cd4_gate(store, shared):
    import_files(shared / "data" / "flowatlas-revisions", "atlas")
    review = latest(store)
    [cd4] = [p for p in review.populations if p.path == ("CD3", "CD4")]
    under = [p.id for p in review.populations if cd4 in review.ancestors(p.id)]
    found = findings(review, rater="revision-3").query("kind != 'difference'")
    assert list(found["population_id"]) == [cd4.id]
    assert "other channels: CD4 and CD8, not CD45 and CD8" in found["text"][0]
    traced = attribution(review, rater="revision-3")
    traced = traced[traced["population_id"].isin(under)]
    events = (traced["extra"] + traced["missing"]).groupby(traced["gate_id"]).sum()
    assert events[cd4.id] > 0.9 * events.sum()
    flowqa.configure("atlas", reference="revision-3")
    texts = findings(latest(store), rater="revision-2").query("kind == 'gate'")["text"]
    assert len(texts) == 2 and all("channels: CD45 and CD8, not CD4 and CD8" in t for t in texts)


def test_a_missing_gate_above_is_named(store):
    live, marked = EVENT < 6000, EVENT % 4 == 0
    usual = {("Live",): live, ("Live", "X"): live & marked}
    box = Rectangle((Axis("CD3"),), ((0.0, None),))
    calls = {
        r: [call(p, m, parent=usual.get(p[:-1]), gate=box) for p, m in usual.items()] for r in "ABC"
    }
    calls["D"] = [call(("X",), marked, gate=box)]
    by_sample = {rater: {"s": own} for rater, own in calls.items()}
    sample = make_sample(store, "s", len(EVENT))
    review = make_review(store, [sample], by_sample, rename={("X",): ("Live", "X")})
    [text] = findings(review)["text"]
    assert "25% of all events against 15%" in text and "D has no Live gate above it" in text


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.booleans())
@settings(max_examples=20)
def test_ragged_panels_get_sound_findings(store, seed, raters, reference):
    """Skipped samples and gates, empty gates and unseen events, with an algorithm among them."""
    rng, values = np.random.default_rng(seed), np.random.default_rng(0).random((400, 3)) * 1000
    samples = [make_sample(store, "s", values), make_sample(store, "t", 400)]

    def work():
        masks, seen = (
            {(): np.ones(400, bool)},
            rng.random(400) < 0.8 if rng.random() < 0.2 else None,
        )
        for path in (("P",), ("P", "X"), ("P", "Y"), ("P", "X", "Z")):
            if path[:-1] in masks and rng.random() < 0.9:
                cut = rng.choice([0, 300, 700, 700, 700, 1000])
                masks[path] = masks[path[:-1]] & (values[:, len(masks) % 2] < cut)
        return [call(p, m, seen, masks[p[:-1]]) for p, m in masks.items() if p]

    calls = {r: {s.id: work() for s in samples if rng.random() < 0.8} for r in "ABCDE"[:raters]}
    chosen = Settings(rule="reference", reference="A") if reference else Settings()
    review = make_review(store, samples, calls, algorithms=["C"], settings=chosen)
    found = findings(review)
    assert not found.duplicated(["rater_id", "finding"]).any()
    assert not found["text"].str.contains(r"\b(?:nan|inf|None)\b").any()
    for row in found.dropna(subset="rater_id").itertuples():
        assert review.entry(row.sample_id, row.population_id, row.rater_id)


def test_label_columns_without_paths_are_traced_by_how_they_nest(store):
    def flat(call):
        return Call((" ".join(call.path[-2:]),), call.count, 8000, call.inside)

    review = from_calls(store, Fault("B", CD3, size=0.12, angle=0), LOW_EDGE, keep=flat)
    assert set(named(review)) == {("B", ("Lymphocytes CD3+",)), ("C", ("CD4+ IFNg+",))}
