import hashlib
import shutil
from zipfile import ZipFile

import pandas as pd
import pytest
from lxml import html

import flowqa
from flowqa.api.runs import publish
from flowqa.core import bits
from flowqa.edits import adjudication

NAMES = {letter: f"Gater{letter}{letter}" for letter in "ABCDEF"}
NAMES["A"] = '=1+1<script>alert("GaterAA")</script>'


@pytest.fixture
def rounds(store, study):
    """Two rounds with the same raters. The first one's name gives one of them away."""
    for name in ("before GaterDD retrained", "second"):
        flowqa.import_files([*study.fcs[:6], *study.workspaces], name, raters=NAMES, simulated=True)
    return "second"


def report(run, folder, **options):
    path = flowqa.write_report(run, folder / "report.html", **options)
    return html.fromstring(path.read_bytes())


def test_the_panel_s_report_has_what_an_audit_needs(rounds, study, tmp_path):
    flowqa.sign_off(rounds, rater="GaterCC", action="Retrain on <b>CD4</b>")
    page = report(rounds, tmp_path, assessor="The assessor")
    text = page.text_content()
    wanted = ["The assessor", "Simulated data", "FlowQA 0.", "before GaterDD", "on <b>CD4</b>"]
    wanted += [hashlib.sha256(study.workspaces[0].read_bytes()).hexdigest(), *NAMES.values()]
    wanted += [*flowqa.table(rounds, "findings")["text"], "Outcome: review", "Outcome: pass"]
    assert [one for one in wanted if one not in text] == []
    assert not page.xpath("//script | //link | //*[@src][not(starts-with(@src, 'data:'))]")
    assert all(target.startswith("#") for target in page.xpath("//@href"))

    [row] = page.xpath("//section[h2[starts-with(., 'GaterCC')]]/table[1]//tr[td[1]='CD4+\n']")
    found = flowqa.table(rounds, "verdicts", rater="GaterCC", population="Lymphocytes/CD3+/CD4+")
    cells = [cell.text_content().strip() for cell in row]
    assert cells[1:3] == [str(found[f"samples_{side}"].item()) for side in ("within", "outside")]
    assert cells[-1] == "outside limits"


def test_a_sign_off_holds_until_something_other_than_a_sign_off_follows(store, study, tmp_path):
    def said():
        about = pd.read_excel(flowqa.write_report("run", tmp_path / "t.xlsx"), engine="openpyxl")
        rows = about.loc[about["sheet"] == "Sign-off", "content"]
        paragraphs = report("run", tmp_path).xpath("(//div[@class='sign'])[1]/p")
        lines = [*rows, *(paragraph.text_content() for paragraph in paragraphs)]
        return ["out of date" in line for line in lines]

    flowqa.import_files([study.fcs[0], *study.workspaces[:2]], "run", simulated=True)
    flowqa.sign_off("run")
    flowqa.sign_off("run")
    assert said() == [False, False] * 2
    flowqa.configure("run", cv_limit=5)
    flowqa.sign_off("run")
    assert said() == [True, True, False] * 2

    flowqa.export("run", tmp_path / "calls", revision=2)
    exports = [(e.revision, e.detail) for e in store.record.entries() if e.action == "exported"]
    assert exports[:3] == [
        (2, "raters as clr, to the folder calls"),
        (5, "report.html"),
        (5, "t.xlsx"),
    ]


@pytest.mark.parametrize(
    ("options", "named"), [({"anonymise": True}, []), ({"rater": "GaterCC"}, ["GaterCC"])]
)
def test_hidden_names_are_in_neither_report_nor_workbook(rounds, study, tmp_path, options, named):
    flowqa.sign_off(rounds, action="Ask GaterEE")
    flowqa.sign_off(rounds, rater="GaterBB", action="GaterBB to repeat")
    flowqa.sign_off(rounds, rater="GaterCC", action="Gate as GaterFF does")
    sent = shutil.copy(study.workspaces[0], tmp_path / "checked by GaterDD.wsp")
    flowqa.import_files(sent, rounds, raters={sent.stem: "GaterCC"}, modes={"GaterCC": "replace"})
    page = html.tostring(report(rounds, tmp_path, **options), encoding="unicode")
    with ZipFile(flowqa.write_report(rounds, tmp_path / "tables.xlsx", **options)) as book:
        sheets = "".join(book.read(name).decode() for name in book.namelist())
    for text in (page, sheets):
        assert [f"Gater{x}{x}" for x in "ABCDEF" if f"Gater{x}{x}" in text] == named
    assert "Round 2" in page and "B.wsp" not in page
    assert ("checked by ….wsp" in page and "Gate as … does" in page) == bool(named)


def test_a_report_without_names_tells_of_a_lasso(rounds, tmp_path):
    review = flowqa.open_run(rounds)
    place = review.samples[0].id, review.populations[0].id
    rows, who = bits.rows(review.disputed(*place))[:7], {"author": "GaterBB", "comment": "debris"}
    change = adjudication.rule_on(review.store, review, "exclude", *place, rows, **who)
    publish(review.store, review, change)
    text = report(rounds, tmp_path, anonymise=True).text_content()
    assert "Put 7 disputed events out of" in text and "Gater" not in text.replace("Gaters", "")


def test_the_workbook_holds_the_tables_and_no_formula(rounds, tmp_path):
    path = flowqa.write_report(rounds, tmp_path / "tables.xlsx")
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    names = "About outcomes findings outside_limits percentages verdicts endpoints"
    assert list(sheets) == names.split()
    results, keys = flowqa.table(rounds, "percentages"), ["sample", "population", "rater"]
    wide = sheets["percentages"].set_index(keys[:2])
    for row in results.itertuples():
        place = wide.loc[row.sample, row.population]
        assert place[row.rater] == pytest.approx(row.percent, nan_ok=True)
        assert (row.rater in str(place["outside"])) == row.outside
    outside = sorted(results.loc[results["outside"], keys].to_numpy().tolist())
    assert outside and sorted(sheets["outside_limits"][keys].to_numpy().tolist()) == outside
    assert sheets["outcomes"]["outcome"].tolist() == [*flowqa.table(rounds, "outcomes")["outcome"]]
    with ZipFile(path) as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())
