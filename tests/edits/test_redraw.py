"""A redrawn gate, checked against the raters' own hierarchies with that one gate swapped."""

import numpy as np
import pytest
from msgspec.structs import replace

import flowqa
from flowqa.api.runs import publish
from flowqa.core import bits
from flowqa.core.errors import InputError
from flowqa.core.strategy import Node, Strategy
from flowqa.dashboard.gate_editor import view
from flowqa.edits import adjudication, redraw
from flowqa.edits.settings import change_settings
from flowqa.fitting import Source, fit_population, fit_sample
from flowqa.gating.engine import Columns, evaluate
from flowqa.review import Review, adjudicated_calls
from flowqa.review.blinding.review import hide_names
from flowqa.store import Store
from flowqa.store.pack import pack_run, unpack_run
from flowqa.tables.decisions import decisions
from tests.fitting.test_fitting import CHANNELS, SIDES, cloud, gating, panel  # noqa: F401
from tests.pages.reader import Page
from tests.runs import make_review, make_sample

WHO = {"author": "lead", "comment": "as agreed"}
WIDER = [(0.01, 0.01), (0.99, 0.02), (0.98, 0.6), (0.02, 0.99)]


def saved(review, change):
    publish(review.store, review, change)
    return Review(review.store, review.store.runs.get(review.revision.run))


def dragged(review, population, points, source=Source()):  # noqa: B008
    start = fit_population(review, "s", population, source).sketches
    return {one: sketch.through(points) for one, sketch in start.items()}


def redrawn(review, population, points, samples=("s",), source=Source(), stand_in=None):  # noqa: B008
    sketches = dragged(review, population, points, source)
    change = redraw.redraw(review.store, review, samples, population, sketches, stand_in, **WHO)
    return saved(review, change)


def result(review, population, sample="s"):
    return bits.unpack(review.consensus(sample, population, "adjudicated").inside, 6000)


def with_swapped(review, sample, shift):
    """One gater's calls, had they drawn the lead's gates in place of their own."""
    nodes = tuple(
        Node(n.path, adjudicated_calls.redrawn_gate(review, sample, "|".join(n.path)) or n.gate)
        for n in gating(review.display(sample), shift).nodes
    )
    calls = evaluate(Strategy(nodes), Columns(review.events(sample)))
    return {"|".join(call.path): bits.unpack(call.inside, 6000) for call in calls}


def test_children_follow_a_redrawn_parent_into_events_that_nobody_had(panel):
    trial = redraw.try_out(panel, "s", dragged(panel, "cells", WIDER))
    review = redrawn(panel, "cells", WIDER, samples=("s", "t"))
    assert (result(review, "cells|range") & ~result(panel, "cells")).sum() > 500
    for sample in "st":
        gaters = [with_swapped(review, sample, shift) for shift in (-60, -45, 0, 50, 70)]
        for population in set(gaters[0]) - {"cells|right"}:
            wanted = sum(own[population] * 1 for own in gaters) >= 3
            assert (result(review, population, sample) == wanted).all(), population
    for population, size in trial.after.items():
        assert size.count == result(review, population).sum()
        assert trial.before[population].count == result(panel, population).sum()
    assert "Redrew the gate of cells on 2 samples. as agreed" in review.revision.message


def test_a_crosshair_moves_four_quadrants_and_the_boolean_made_from_them(panel):
    review = redrawn(panel, "cells|--", [(0.2, 0.7)])
    values, cells = review.values("s", CHANNELS[2:]), result(review, "cells")
    for name, above in SIDES.items():
        wanted = cells & ((values >= (0.2, 0.7)) == above).all(axis=1)
        assert (result(review, f"cells|{name}") == wanted).all()
    assert (result(review, "cells|right") == cells & (values[:, 0] >= 0.2)).all()
    assert (result(review, "cells|++", "t") == result(panel, "cells|++", "t")).all()


def test_the_latest_decision_on_a_gate_wins_and_each_can_be_undone(panel):
    lasso = adjudication.rule_on(panel.store, panel, "exclude", "s", "cells", np.arange(900), **WHO)
    review = redrawn(saved(panel, lasso), "cells", WIDER)
    whole = with_swapped(review, "s", 0)["cells"]
    assert (result(review, "cells") == whole).all()
    lasso = adjudication.rule_on(
        review.store, review, "exclude", "s", "cells", np.arange(90), **WHO
    )
    review = saved(review, lasso)
    assert result(review, "cells").sum() == whole[90:].sum()
    assert not result(review, "cells|range")[:90].any()
    review = saved(review, adjudication.pick_gate(review, "A", "cells", **WHO))
    assert adjudicated_calls.redrawn_gate(review, "s", "cells") is None
    for decision in reversed(review.contents.decisions):
        review = saved(review, adjudication.undo(review, decision.id))
    assert (result(review, "cells|range") == result(panel, "cells|range")).all()


def test_scores_links_and_packed_runs_have_the_redrawn_gate(panel, tmp_path):
    review = redrawn(panel, "cells", WIDER)
    review = saved(review, change_settings(review, author="lead", rule="adjudicated"))
    run, standard = review.revision.run, result(review, "cells")
    own = bits.unpack(review.bits([review.entry("s", "cells", "A")])[0][0], 6000)
    f1 = flowqa.table(run, "scores", sample="s", population="cells", rater="A")["f1"].item()
    assert f1 == pytest.approx(2 * (own & standard).sum() / (own.sum() + standard.sum()))
    graded = flowqa.table(run, "percentages", sample="s", population="cells")
    assert graded["assigned"].tolist() == pytest.approx([100 * standard.mean()] * 6)

    other = Store(tmp_path / "other")
    pack_run(review.store, run, tmp_path / "run.flowqa", author="lead")
    moved = Review(other, unpack_run(other, tmp_path / "run.flowqa", author="lead"))
    gate = adjudicated_calls.redrawn_gate(review, "s", "cells")
    for copy in (moved, hide_names(review, None, "seed")):
        assert (result(copy, "cells|oval") == result(review, "cells|oval")).all()
        assert fit_sample(copy, "s", Source()).gates["cells"].gate == gate


def test_one_redrawn_gate_leaves_the_rest_of_a_references_standard_as_it_was(panel):
    named = saved(panel, change_settings(panel, author="lead", reference="A"))
    theirs = with_swapped(named, "t", -60)
    assert (theirs["cells"] != result(panel, "cells", "t")).any()
    assert "starts from the gate of A" in Page(named, "adjudication", population="cells").text
    review = redrawn(named, "cells", WIDER)
    review = saved(review, change_settings(review, author="lead", rule="adjudicated"))
    assert [decision.kind for decision in review.contents.decisions] == ["reference", "redraw"]
    for one in (named, review):
        assert (result(one, "cells", "t") == theirs["cells"]).all()
    graded = flowqa.table(review.revision.run, "percentages", sample="t", population="cells")
    assert graded["assigned"].tolist() == pytest.approx([100 * theirs["cells"].mean()] * 5)
    for values in ({"reference": "A"}, {"rule": "adjudicated"}):
        review = saved(review, change_settings(review, author="lead", **values))
    assert len(review.contents.decisions) == 2


def test_a_models_gates_are_corrected_on_a_run_without_people(store):
    samples = [make_sample(store, name, cloud(at), CHANNELS) for at, name in enumerate("st")]
    empty = make_review(store, samples, {})
    calls = {s.id: evaluate(gating(s.display, 0), Columns(empty.events(s.id))) for s in samples}
    review = make_review(store, samples, {"auto": calls}, algorithms=["auto"])
    page = Page(review, "adjudication", sample="s", population="cells", by="draw", rater="auto")
    assert "the gate drawn by auto" in page.text
    review = redrawn(review, "cells", WIDER, source=Source(raters=("auto",)), stand_in="auto")
    for sample in "st":
        for population, wanted in with_swapped(review, sample, 0).items():
            assert (result(review, population, sample) == wanted).all()


@pytest.mark.parametrize("points", [WIDER[:2], [*WIDER, (np.nan, 0)], [*WIDER, (9, 0)], WIDER * 30])
def test_points_that_make_no_gate_are_refused(panel, points):
    with pytest.raises(InputError, match="do not make a gate"):
        redrawn(panel, "cells", points)


def test_another_stain_on_the_same_detector_is_left_out_of_all_samples(store, panel):
    from_elsewhere = make_sample(store, "t", cloud(1), ("FSC-A", "CD8", "FSC-H", "SSC-H"))
    contents = replace(panel.contents, samples=(panel.samples[0], from_elsewhere))
    review = Review(store, replace(panel.revision, contents=contents))
    assert redraw.samples_like(review, "s", "cells", CHANNELS[:2]) == ("s",)
    assert redraw.samples_like(review, "t", "cells|oval", CHANNELS[2:]) == ("t", "s")


def test_a_decision_outlives_its_population(store, panel):
    review = redrawn(panel, "cells|--", [(0.2, 0.7)])
    kept = tuple(one for one in review.populations if one.id != "cells|--")
    review = Review(
        store, replace(review.revision, contents=replace(review.contents, populations=kept))
    )
    assert "no longer in the run" in decisions(review)["decision"].item()
    assert result(review, "cells|++").sum() < result(panel, "cells|++").sum()


def test_the_page_explains_booleans_and_survives_a_broken_draft(panel):
    place = {"sample": "s", "by": "draw"}
    assert (
        "made from ++ and +-" in Page(panel, "adjudication", population="cells|right", **place).text
    )
    page = Page(panel, "adjudication", population="cells", draft="s~cells~result~0~1_", **place)
    assert "is incomplete" in page.text and "fitted to the consensus of 5 raters" in page.text
    assert "Say why" in page.press("Save the gate").text


def test_a_camp_is_offered_where_the_panel_is_split(store):
    samples = [make_sample(store, name, cloud(at), CHANNELS) for at, name in enumerate("stu")]
    empty = make_review(store, samples, {})
    calls = {
        rater: {
            s.id: evaluate(gating(s.display, shift), Columns(empty.events(s.id)))[:1]
            for s in samples
        }
        for rater, shift in zip("ABCDEF", (0, 2, 4, 300, 302, 304), strict=True)
    }
    page = Page(make_review(store, samples, calls), "adjudication", sample="s", population="cells")
    assert "consensus of 3 raters" in page.choose("start", "The camp of D, E and F").text


def test_a_large_run_is_redrawn_in_the_background(panel, monkeypatch):
    monkeypatch.setattr(view, "_EVENTS_WITHOUT_A_JOB", 6000)
    page = Page(panel, "adjudication", sample="s", population="cells|oval", by="draw", rater="E")
    page.app.radio[0].set_value("All 2 samples")
    page.app.text_area[0].set_value("as E has it")
    assert "the gate that was saved here" in page.press("Save the gate").finish().text
    [made] = flowqa.table(panel.revision.run, "decisions").itertuples()
    assert made.decision == "Redrew the gate of cells/oval on 2 samples"
