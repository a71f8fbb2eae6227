"""Panels that must not get an all-clear, from upload in Chromium to the command line and report."""

import numpy as np
import pandas as pd
from click.testing import CliRunner
from lxml import html

from flowqa.cli import command_line
from tests.browser import browser, drawn, go, serve, tab, visit  # noqa: F401
from tests.verdicts.panels import around

SIX = np.array([1, 1.01, 0.99, 1.02, 0.98, 1])
SAID = ("E reports 50% fewer CD4 cells", "s3.fcs alone", "split on IFNg", "scatters on TNF")


def write_tables(folder):
    percent = {
        "CD4": around(58, SIX),
        "IFNg": around(4, SIX * [1, 0.56, 1, 0.56, 1, 0.56]),
        "TNF": around(2, np.geomspace(1, 3.4, 6)),
    }
    percent["CD4"][3, 4] = np.median(np.delete(percent["CD4"][3], 4)) / 2
    for at, rater in enumerate("ABCDEF"):
        counts = {
            f"{name} | Count": (1000 * own[:, at]).astype(int) for name, own in percent.items()
        }
        table = pd.DataFrame({"Count": 100_000, **counts}, [f"s{n}.fcs" for n in range(6)])
        table.to_csv(folder / f"{rater}.csv")
    return sorted(folder.glob("*.csv"))


def test_a_slip_a_split_and_a_scatter_show_everywhere(store, tmp_path, serve, tab):
    page = tab()
    visit(page, serve(store.folder).url + "/upload")
    page.get_by_label("Name of the run").fill("run")
    page.locator("input[type=file]:not([webkitdirectory])").set_input_files(write_tables(tmp_path))
    page.get_by_role("button", name="Read the files").click()
    page.get_by_role("button", name="Save the run").click()
    page.wait_for_url("**/overview?*")
    page.get_by_text("3 findings").wait_for()
    texts = [drawn(page)]
    assert "1 to review and 5 incomplete" in texts[0]

    # The last column is nobody's, and opens the population.
    grid = page.get_by_test_id("stPlotlyChart")
    grid.get_by_text("35 of 36").click(force=True)
    page.wait_for_url("**/percentages?*")
    assert "E on 1 of 6" in drawn(page)
    assert "3 findings" in go(page, "Overview")
    grid.get_by_text("(-50%)").click(force=True)
    page.wait_for_url("**/percentages?*")
    assert "E on 1 of 6" in drawn(page)

    run = CliRunner().invoke
    texts.append(run(command_line(), ["table", "run", "findings"]).output)
    run(command_line(), ["report", "run", "--out", str(tmp_path / "report.html")])
    texts.append(html.parse(tmp_path / "report.html").getroot().text_content())
    assert [one for one in SAID for text in texts if one not in text] == []
