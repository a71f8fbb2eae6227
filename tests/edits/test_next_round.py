"""The next round, on new samples and on the same ones."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import flowqa
from flowqa.api.runs import publish
from flowqa.cli import command_line
from flowqa.edits.adjudication import pick_gate
from flowqa.edits.corrections import correct
from flowqa.figures.feedback import feedback
from flowqa.intake.choices import Choices
from flowqa.output import catalog
from flowqa.output.receipt import receipt
from flowqa.review.blinding.review import hide_names
from flowqa.simulation.design import Design, Fault
from flowqa.simulation.study import write_study
from flowqa.store.erasing import delete_run
from flowqa.store.pack import pack_run, unpack_run
from flowqa.tables.outcomes import Headline, headline
from tests.pages.reader import Page

CD4, CD8, IFNG = "Lymphocytes/CD3+/CD4+", "Lymphocytes/CD3+/CD8+", "Lymphocytes/CD3+/CD4+/IFNg+"
GRADING = ["sample", "population", "percent", "others", "low", "high", "result"]
DESIGN = Design(
    seed=3, events=3000, samples=3, raters=5, populations=5, spread=1, algorithm=False,
    stored_counts=True, faults=(Fault("E", tuple(CD4.split("/")), "move", 0.13),),
)  # fmt: skip


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("round"), DESIGN)


def first_round(files, events=True):
    """A to D vote, and E is graded against them without a vote."""
    sent = [*files.fcs, files.sheet] if events else []
    flowqa.import_files([*sent, *files.workspaces], "Round 1", simulated=True)
    flowqa.configure(
        "Round 1", panel=list("ABCD"), limits={CD4: "3 points"}, sums={"T subsets": [CD4, CD8]},
        net={IFNG: events}, reported={"Lymphocytes/CD3+": False},
    )  # fmt: skip


def grading(run, rater):
    rows = flowqa.table(run, "percentages", rater=rater)[GRADING]
    return rows.sort_values(GRADING[:2]).reset_index(drop=True)


def hand_in(files, tmp_path, run, like, name):
    flowqa.import_files(shutil.copy(files.folder / f"{like}.wsp", tmp_path / f"{name}.wsp"), run)


@pytest.mark.parametrize("standard", ["panel", "counts only", "reference", "adjudicated"])
def test_a_new_hire_alone_is_graded_as_the_same_work_was_then(store, files, tmp_path, standard):
    first_round(files, events=standard != "counts only")
    if standard == "reference":
        flowqa.configure("Round 1", reference="B")
    if standard == "adjudicated":
        review = flowqa.open_run("Round 1")
        publish(store, review, pick_gate(review, "B", "Lymphocytes", author="lead", comment="SOP"))
        flowqa.configure("Round 1", rule="adjudicated")
    then, outcomes = grading("Round 1", "E"), flowqa.table("Round 1", "outcomes")
    assert {"within", "outside"} <= set(then["result"])
    assert ("not graded" in set(then["result"])) == (standard != "reference")

    command = ["new", "Hire", "--like", "Round 1", "--same-samples", "--person", "Newcomer"]
    assert CliRunner().invoke(command_line(), command, catch_exceptions=False).exit_code == 0
    hand_in(files, tmp_path, "Hire", "E", "Newcomer")
    pd.testing.assert_frame_equal(grading("Hire", "Newcomer"), then)
    assert list(flowqa.table("Hire", "hand_ins")["rater"]) == ["Newcomer"]
    pd.testing.assert_frame_equal(flowqa.table("Round 1", "outcomes"), outcomes)

    # Neither further people's work, the old reference's among it, nor the old run's end moves it.
    for name in "ABC":
        hand_in(files, tmp_path, "Hire", "E", name)
    delete_run(store, "Round 1", author="lead")
    pack_run(store, "Hire", tmp_path / "packed", author="lead")
    unpack_run(store, tmp_path / "packed", author="lead", name="Moved")
    flowqa.new_run("Again", "Moved", same_samples=True)
    hand_in(files, tmp_path, "Again", "E", "Newcomer")
    for run in ("Hire", "Moved", "Again"):
        pd.testing.assert_frame_equal(grading(run, "Newcomer"), then)


def test_the_frozen_standard_is_nobody_and_follows_a_changed_sum(store, files, tmp_path):
    first_round(files)
    flowqa.new_run("Round 2", "Round 1", same_samples=True)
    with pytest.raises(flowqa.InputError, match="is the frozen standard"):
        flowqa.import_files(files.workspaces[0], "Round 2", raters={"A": "Panel of Round 1"})
    hand_in(files, tmp_path, "Round 2", "E", "E")
    review = flowqa.open_run("Round 2")
    assert sorted(person.name for person in review.people) == list("ABCDE")

    hidden = hide_names(review, review.rater("E").id, "seed")
    assert (hidden.revision.name, hidden.standard_name[-15:]) == ("Round 2", "(Earlier round)")
    seen, real = (catalog.get("percentages")(one, rater="E") for one in (hidden, review))
    pd.testing.assert_frame_equal(seen[GRADING], real[GRADING])

    cytokines = [IFNG, CD8]
    flowqa.configure("Round 2", sums={"T subsets": cytokines})
    own = flowqa.table("Round 2", "percentages", rater="Panel of Round 1", population="T subsets")
    assert own["percent"].tolist() == pytest.approx(own["others"].tolist())


def test_limits_and_names_wait_for_new_samples_gated_under_other_names(store, files, tmp_path):
    first_round(files)
    flowqa.set_up("Round 1", sop="4", due="2027-01-01")
    flowqa.configure("Round 1", reference="B")
    flowqa.new_run("Round 2", "Round 1")
    endpoints = flowqa.table("Round 1", "endpoints")
    pd.testing.assert_frame_equal(flowqa.table("Round 2", "endpoints"), endpoints)
    setup = flowqa.open_run("Round 2").contents.setup
    assert (setup.sop, setup.due, len(setup.people)) == ("4", None, 5)

    later = write_study(tmp_path / "later", DESIGN, seed=4, own_names=True)
    flowqa.import_files([*later.fcs, later.sheet], "Round 2")
    for workspace in later.workspaces[::-1]:
        flowqa.import_files(workspace, "Round 2")
    review = flowqa.open_run("Round 2")
    assert len({own for one in review.contents.submissions for own, _ in one.matches}) > 5
    pd.testing.assert_frame_equal(flowqa.table("Round 2", "endpoints"), endpoints)
    assert review.standard_name == "the reference (B)"
    assert sorted(map(review.name, review.voters)) == list("ABCD")
    limited = flowqa.table("Round 2", "percentages", population=CD4, rater="A")
    assert (limited["high"] - limited["others"]).min() >= 3 - 1e-9 and len(limited) == 3


def test_a_limit_that_finds_no_gate_is_named_and_can_be_paired(store, files, tmp_path):
    first_round(files)
    flowqa.new_run("Round 2", "Round 1")
    renamed = tmp_path / "A.wsp"
    renamed.write_text(files.workspaces[0].read_text().replace('"CD4+"', '"Helpers"'))
    command = ["import", *map(str, [*files.fcs, renamed]), "--run", "Round 2"]
    assert f"Nobody has gated {CD4}" in CliRunner().invoke(command_line(), command).output

    flowqa.import_files(renamed, "Round 2", populations={("A", "Helpers"): CD4})
    gated = set(flowqa.table("Round 2", "counts")["population"])
    assert {CD4, IFNG} <= gated and len(gated) == len(flowqa.open_run("Round 2").populations)


def test_a_choice_can_name_a_carried_population_as_the_lead_called_it(store, files, tmp_path):
    first_round(files)
    flowqa.import_files(files.workspaces[0], "Round 1", population_names={"Lymphocytes": "Cells"})
    flowqa.new_run("Round 2", "Round 1")
    renamed = tmp_path / "B.wsp"
    renamed.write_text(files.workspaces[1].read_text().replace('"Lymphocytes"', '"Mine"'))
    sent = [*files.fcs, files.workspaces[0], renamed]
    flowqa.import_files(sent, "Round 2", populations={("B", "Mine"): "Cells"})
    counts = flowqa.table("Round 2", "counts", population="Cells")
    assert set(counts["rater"]) == {"A", "B"}


def test_the_button_starts_a_round_and_every_page_opens_before_any_work(store, files):
    first_round(files)
    flowqa.configure("Round 1", reference="B")
    review = flowqa.open_run("Round 1")
    page, panel = Page(review, "runs"), f"next {review.revision.run} None"
    page.app.session_state[panel] = True
    page.app.run()
    page.app.text_input[-1].set_value("Round 2")
    page.app.checkbox[-1].check()
    page.app.session_state[panel] = True
    page.press("Start").finish()
    assert flowqa.open_run("Round 2").standard_name == "the reference (B in Round 1)"

    flowqa.new_run("Round 3", "Round 1")
    frozen, empty = map(flowqa.open_run, ("Round 2", "Round 3"))
    for name in ("overview", "percentages", "raters", "report"):
        assert "Nobody has handed in yet." in Page(frozen, name).text
    for name in ("overview", "gates", "export"):
        assert "This run has no samples yet." in Page(empty, name).text
    assert "B in Round 1 (standard)" in Page(frozen, "gates").legend
    assert "follows the reference (B)" in Page(empty, "settings").text
    assert "yet to hand in" in Page(frozen, "trends").text


def test_a_new_hire_is_shown_a_gate_for_the_frozen_panel_which_is_no_person(store, files, tmp_path):
    first_round(files)
    flowqa.new_run("Hire", "Round 1", same_samples=True)
    hand_in(files, tmp_path, "Hire", "E", "F")
    review = flowqa.open_run("Hire")
    [plot] = feedback(review, review.rater("F").id)[0].plots
    assert [one.name for one in plot.outlines] == ["F", "Panel of Round 1 (fitted)"]
    assert "**F**" in (text := Page(review, "overview").text) and "**Panel" not in text
    assert Page(review, "raters").app.selectbox("address.rater").options == ["F"]
    assert [run.raters for run in store.runs.all() if run.name == "Hire"] == [1]


def test_no_pairing_moves_the_frozen_standard(store, files, tmp_path):
    first_round(files)
    flowqa.new_run("Hire", "Round 1", same_samples=True)
    hand_in(files, tmp_path, "Hire", "E", "F")
    review = flowqa.open_run("Hire")
    assert "Raters made 5 populations, which line up as 5." in Page(review, "matching").text
    apart = correct(store, review.contents, Choices(populations={("", CD8): None})).contents
    assert apart.submissions[0] == review.contents.submissions[0]
    assert apart.submissions[1] != review.contents.submissions[1]


def test_a_frozen_standard_is_on_the_channels_of_the_gate_that_the_lead_took(store, shared):
    folder = shared / "data" / "flowatlas-revisions"
    flowqa.import_files(folder, "Spring")
    flowqa.configure("Spring", reference="revision-3")
    flowqa.configure("Spring", rule="adjudicated")
    flowqa.new_run("Autumn", "Spring", same_samples=True)
    flowqa.import_files(folder / "revision-1.wsp", "Autumn")
    [text] = flowqa.table("Autumn", "findings").query("kind == 'gate'")["text"]
    assert "CD45 and CD8, not CD4 and CD8" in text


def test_the_first_work_in_is_not_asked_for_another_antibody_panels_populations(store, shared):
    folder = shared / "data" / "flowatlas-revisions"
    flowqa.import_files(folder, "Spring")
    flowqa.new_run("Autumn", "Spring")
    flowqa.import_files([*folder.glob("*.fcs"), folder / "revision-3.wsp"], "Autumn")
    review = flowqa.open_run("Autumn")
    assert "complete and readable" in receipt(review, review.rater("revision-3").id).headline


def test_nothing_says_that_everyone_passed_while_someone_is_awaited(store, files, tmp_path):
    flowqa.import_files([*files.fcs, files.workspaces[0]], "Round", simulated=True)
    flowqa.configure("Round", reference="A")
    flowqa.set_up("Round", trainees=["P", "Q"])
    hand_in(files, tmp_path, "Round", "A", "P")
    assert headline(flowqa.open_run("Round")) == Headline(
        "People: 1 passed. Not handed in yet: 1.", all_clear=False
    )
    hand_in(files, tmp_path, "Round", "A", "Q")
    assert headline(flowqa.open_run("Round")).all_clear
