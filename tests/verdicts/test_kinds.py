"""Each kind of finding, on a panel made to have it."""

import numpy as np
import pytest

import flowqa
from flowqa.api.runs import publish
from flowqa.core.model import Settings
from flowqa.edits import adjudication
from flowqa.tables.findings import findings
from flowqa.tables.percentages import percentages
from tests.runs import call, make_review, make_sample
from tests.verdicts.panels import around, named, panel, results_of

SIX = np.array([1, 1.01, 0.99, 1.02, 0.98, 1])
EVENT = np.arange(10_000)


def test_one_tube_is_a_slip_and_costs_the_pass(store):
    percent = around(58, SIX)
    percent[3, 4] /= 2
    review = panel(store, CD4=percent)
    assert named(review) == [("slip", "CD4", "E")]
    assert findings(review)["samples"][0] == "s3.fcs"
    assert results_of(review) == dict.fromkeys("ABCDF", "pass") | {"E": "review"}


@pytest.mark.parametrize("level", [0.6, 4, 40])
def test_half_the_panel_is_a_split_even_if_every_result_is_within(store, level):
    review = panel(store, IFNg=around(level, SIX * [1, 0.56, 1, 0.56, 1, 0.56]))
    assert named(review) == [("split", "IFNg", "ABCDEF")]
    assert findings(review).groupby("camp")["rater"].sum().tolist() == ["BDF", "ACE"]
    assert set(results_of(review).values()) == {"pass" if level < 1 else "not graded"}


def test_an_even_spread_is_a_scatter_and_only_someone_far_from_all_is_named(store):
    habits = np.geomspace(1, 3.4, 6)
    assert named(panel(store, IFNg=around(2, habits))) == [("scatter", "IFNg", "")]
    review = panel(store, IFNg=around(2, [*habits, 15]))
    assert sorted(named(review)) == [("percentage", "IFNg", "G"), ("scatter", "IFNg", "")]


def test_two_with_one_habit_are_named_together_and_both_directions_are_erratic(store):
    erratic = around(20, SIX)
    erratic[:, 0] *= [1.3, 0.7, 1, 1.2, 0.8, 1.05]
    review = panel(store, P=around(40, SIX * [1, 1.3, 1, 1.35, 1, 1]), Q=erratic)
    assert sorted(named(review)) == [("erratic", "Q", "A"), ("percentage", "P", "BD")]


def test_the_quoted_size_is_that_of_the_samples_that_are_counted(store):
    percent = np.full((6, 4), 50.0)
    percent[:4, 0] = 40
    [text] = findings(panel(store, P=percent))["text"]
    assert (
        "20% fewer P cells than the panel, on 4 of 6 samples: 40% of all events against 50%" in text
    )


def test_equal_gates_are_a_copy_unless_they_are_the_standard_s_or_a_template(store):
    percent = around(40, SIX)
    percent[:, 4] = percent[:, 1]
    assert named(panel(store, P=percent)) == [("copy", "P", "BE")]
    assert "on the panel" in findings(panel(store, P=percent))["text"][0]
    text = findings(panel(store, P=percent, settings=Settings(off_panel=frozenset("E"))))["text"][0]
    assert "one person's" in text and "vote" not in text and "panel" not in text
    assert named(panel(store, P=percent, settings=Settings(rule="reference", reference="B"))) == []
    percent[:, [0, 2]] = percent[:, [1]]
    assert named(panel(store, P=percent)) == []


def test_without_counts_a_small_difference_waits_for_counts_or_an_absolute_limit(store):
    percent = [[0.1, 0.1, 0.11, 0.3, 0.9]]
    rows = percentages(panel(store, counted=False, P=percent))
    assert rows["result"].tolist() == ["within"] * 3 + ["not graded", "outside"]
    absolute = Settings(bias_limit=0.1, bias_limit_in_points=True)
    rows = percentages(panel(store, counted=False, P=[percent[0][:4]], settings=absolute))
    assert rows["result"].tolist() == ["within"] * 3 + ["outside"]


def masks(store, by_rater, **fields):
    calls = {
        rater: {"s": [call(path, mask, parent=own.get(path[:-1])) for path, mask in own.items()]}
        for rater, own in by_rater.items()
    }
    return make_review(store, [make_sample(store, "s", len(EVENT))], calls, name="run", **fields)


@pytest.mark.parametrize("others", ["BC", "BCDEF"])
def test_the_right_number_of_other_cells_is_reviewed_and_nobody_else_is(store, others):
    usual = {("P",): EVENT < 1000}
    review = masks(store, {"A": {("P",): EVENT >= 9000}} | dict.fromkeys(others, usual))
    assert named(review) == [("cells", "P", "A")]
    assert results_of(review) == dict.fromkeys(others, "pass") | {"A": "review"}


def test_a_moved_crosshair_is_one_finding(store):
    def quadrants(cut):
        x, y = cut > EVENT, EVENT % 3 == 0
        return {("Q1",): ~x & y, ("Q2",): x & y, ("Q3",): x & ~y, ("Q4",): ~x & ~y}

    review = masks(store, {"A": quadrants(3000)} | dict.fromkeys("BCD", quadrants(5000)))
    assert len(findings(review)) == 1 and findings(review)["endpoints"][0] == "Q1; Q2; Q3; Q4"


def test_after_adjudication_for_one_rater_the_overruled_are_named_and_they_are_not(store):
    def gates(cut):
        parent = cut > EVENT
        return {("P",): parent, ("P", "X"): parent & (EVENT % 3000 > 1800), ("Y",): EVENT > 9000}

    review = masks(store, dict.fromkeys("ABD", gates(2000)) | {"C": gates(6000)})
    assert named(review) == [("gate", "P", "C")]
    publish(
        store, review, adjudication.pick_gate(review, "C", "P", author="lead", comment="C is right")
    )
    flowqa.configure("run", rule="adjudicated")
    review = flowqa.open_run("run")
    assert named(review) == [("gate", "P", "ABD")]
    assert results_of(review) == dict.fromkeys("ABD", "review") | {"C": "pass"}
    assert percentages(review, rater="C")["difference"].abs().max() < 1e-9


def test_a_harmless_decision_above_a_split_does_not_settle_it(store):
    def gates(cut):
        return {("P",): EVENT < 6000, ("P", "X"): cut > EVENT}

    review = masks(store, dict.fromkeys("AB", gates(1000)) | dict.fromkeys("CD", gates(2000)))
    publish(store, review, adjudication.pick_gate(review, "C", "P", author="lead", comment="Tidy"))
    flowqa.configure("run", rule="adjudicated")
    assert named(flowqa.open_run("run")) == [("split", "P/X", "ABCD")]


def test_four_real_experts_are_split_on_debris_and_agree_on_singlets(store, shared):
    for name in ("debris-groupwise", "debris-samplewise", "doublets-groupwise"):
        flowqa.import_files(shared / "data" / "flowmop-experts" / name, name)
        listed = named(flowqa.open_run(name))
        if "debris" in name:
            assert listed == [("split", "Cells", "ABCD")]
        else:
            assert "Singlets" not in [population for _, population, _ in listed]


def test_against_a_reference_missing_its_events_costs_match_ratio(store):
    calls = {rater: {("P",): EVENT < 32} for rater in "AB"} | {"C": {("P",): EVENT < 725}}
    masks(store, calls, settings=Settings(rule="reference", reference="C"))
    assert flowqa.table("run", "scores")["match_ratio"][0] == pytest.approx(1 - 693 / 10_000)


def test_a_slip_inside_a_split_and_two_faults_on_one_gate_are_each_named(store):
    split = around(40, SIX * [1, 0.7, 1, 0.7, 1, 0.7])
    split[2, 1] /= 2
    both = around(40, SIX * [1.3, 1, 1, 1, 1, 1])
    both[4, 3] /= 2
    assert sorted(named(panel(store, P=split, Q=both))) == [
        ("percentage", "Q", "A"),
        ("slip", "P", "B"),
        ("slip", "Q", "D"),
        ("split", "P", "ABCDEF"),
    ]


def test_three_pairs_in_a_spread_are_not_three_camps(store):
    review = panel(store, P=around(40, np.array([0.62, 0.71, 0.94, 1.05, 1.25, 1.36])))
    assert named(review) == [("scatter", "P", "")]


def test_one_result_just_past_the_limit_is_not_a_slip(store):
    percent = around(40, np.ones(6))
    percent[1, 2] *= 1.12
    assert named(panel(store, P=percent)) == []
