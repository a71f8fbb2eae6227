"""Kills, a disk that refuses writes, closed tabs, and two leads at once, in real processes."""

import shutil
import subprocess
import sys
import time

import pytest

from flowqa.review import Review
from flowqa.simulation.study import write_study
from tests.browser import PATIENCE, serve
from tests.dashboard.server.client import Tab, signed_in
from tests.dashboard.server.lab import import_study
from tests.store.kills import STUDY, WORK, Trial, check_whole

__all__ = ["serve"]


@pytest.mark.slow
def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path):
    trial = Trial(tmp_path)
    for kind in WORK * 2:
        trial.kill(kind)
        trial.check()
    assert len(trial.acknowledged) >= len(WORK)


@pytest.mark.parametrize(
    ("room", "command"), [(10**5, "import"), (10**3, "import"), (10**5, "backup")]
)
def test_a_disk_that_refuses_writes_leaves_the_last_whole_revision(tmp_path, room, command):
    resource = pytest.importorskip("resource")
    trial = Trial(tmp_path)
    trial.store.database.release()
    # With little room the files fit and the database does not: they are the ones already stored.
    files = write_study(tmp_path / "new", seed=int(room > 10**3), **STUDY).folder
    arguments = {"import": [files, "--run", "new"], "backup": ["--out", tmp_path / "all.zip"]}
    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "flowqa",
            "--store",
            trial.store.folder,
            command,
            *arguments[command],
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "space" in done.stderr
    assert "Traceback" not in done.stderr
    assert [run.name for run in trial.store.runs.all()] == ["base"]
    assert not [*tmp_path.glob("all.zip*"), *tmp_path.rglob("*.draft")]
    check_whole(Review(trial.store, trial.store.runs.get("base")))


def test_the_second_of_two_leads_is_told_and_overwrites_nothing(store, serve):
    revision = import_study(store, "Round 1")
    server = serve(store.folder, public=True)

    def decide(tab):
        why = {"id": tab.all("text_area")[0].id, "string_value": "Closest to the protocol"}
        return tab.press("Decide", why)

    headers = [signed_in(server, store, name, "lead") for name in ("First", "Second")]
    with Tab(server.url, headers[0]) as first, Tab(server.url, headers[1]) as second:
        for tab in (first, second):
            tab.open("adjudication", run=revision.run, by="gate")
        assert "revision 2" in decide(first)
        assert "First changed this run first" in decide(second)
    assert [(s.number, s.author) for s in store.runs.history("Round 1")][:1] == [(2, "First")]


@pytest.mark.slow
def test_a_job_outlives_its_tab_and_says_so_when_a_restart_cuts_it_off(store, serve):
    revision = import_study(store, "Round 1")
    server = serve(store.folder)

    def start_training(method):
        with Tab(server.url) as tab:
            tab.open("algorithms", run=revision.run, part="train")
            [box] = (box for box in tab.all("selectbox") if box.label == "Method")
            chosen = {"id": box.id, "string_value": method}
            tab.change(chosen)
            assert "Training" in tab.press("Train", chosen)

    start_training("auto")  # The slowest, so that the restart falls inside it.
    server.restart()
    with Tab(server.url) as tab:
        assert "stopped before this finished" in tab.open("runs")
    assert store.runs.get("Round 1").number == 1

    start_training("pnn")
    deadline = time.monotonic() + 3 * PATIENCE
    while store.runs.get("Round 1").number == 1 and time.monotonic() < deadline:
        time.sleep(0.5)
    assert store.runs.get("Round 1").contents.raters[-1].model


@pytest.mark.skipif(sys.platform == "win32", reason="Windows deletes no file that is open")
def test_a_store_that_is_deleted_right_after_use_does_not_come_back(store):
    store.runs.all()
    shutil.rmtree(store.folder)
    time.sleep(0.3)
    assert not store.folder.exists()
