"""Every part of every result page, on each kind of run: an answer or advice, never a crash."""

import shutil

import pytest

import flowqa
from flowqa.simulation.study import write_study
from flowqa.store import Store
from tests.browser import Server
from tests.dashboard.server.client import Tab

PAGES = ["overview", "percentages", "gates", "difficult", "raters", "adjudication", "mfi"]
PAGES += ["rankings", "statistics", "trends", "report", "export", "settings", "algorithms"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory, study):
    folder = tmp_path_factory.mktemp("lab")
    store, few = folder / "store", study.fcs[:3]
    crowd = write_study(
        folder / "crowd", events=500, samples=2, raters=14, populations=4, stored_counts=True
    )
    runs = {
        "whole": [*few, *study.workspaces[:4], *study.labels[:3]],
        "one rater": [few[0], study.workspaces[0]],
        "no raters": few,
        "large panel": [crowd.folder],
        "counts only": crowd.workspaces[:3],
    }
    for name, paths in runs.items():
        kinds = ["Thresholds"] * (name in ("whole", "large panel"))
        flowqa.import_files(paths, name, algorithms=kinds, store=store)
    flowqa.import_files(runs["whole"], "tried again", algorithms="Thresholds", store=store)
    flowqa.release("tried again", store=store)
    again = shutil.copy(study.workspaces[4], folder / study.workspaces[0].name)
    flowqa.import_files(again, "tried again", store=store)
    assert flowqa.open_run("tried again", store=store).earlier_votes
    flowqa.export("whole", folder / "labels", store=store)
    shutil.rmtree(folder / "labels" / "Thresholds")
    flowqa.import_files(folder / "labels", "labels only", store=store)
    with Server(store) as server:
        yield server, Store(store)


@pytest.mark.parametrize(
    "kind",
    ["whole", "tried again", "no raters", "counts only"]
    + [
        pytest.param(k, marks=pytest.mark.slow) for k in ("one rater", "large panel", "labels only")
    ],
)
def test_every_view_draws_and_every_download_works(lab, kind):
    server, store = lab
    fetched = {page: set() for page in PAGES}
    # Drop-downs and switches are tried with the most and with the least that a run can hold.
    with_choices = kind in ("whole", "counts only")
    for page in PAGES:
        with Tab(server.url) as tab:
            for text in tab.views(page, with_choices, run=store.runs.get(kind).run):
                assert "Not found" not in text and " nan" not in text, (page, tab.query)
                assert all(response.content for response in tab.downloads(fetched[page]))
    assert any(fetched.values())


@pytest.mark.parametrize(
    "wrong",
    [
        {"run": "gone"},
        {"rev": "7"},
        {"rev": "x"},
        {"sample": "gone"},
        {"population": ""},
        {"x": "c99"},
    ],
)
def test_an_address_that_names_nothing_says_not_found(lab, wrong):
    server, store = lab
    with Tab(server.url) as tab:
        text = tab.open("difficult", **{"run": store.runs.get("whole").run, **wrong})
        assert "not found" in text and not tab.all("plotly_chart")
