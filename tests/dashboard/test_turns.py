"""Views take turns, and a change of access is read once however many tabs are open."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from flowqa.dashboard import turns
from flowqa.dashboard.server import visitors
from flowqa.store import Store, access_stamp
from flowqa.store.links import Links


def test_short_views_are_drawn_one_at_a_time_though_some_fail(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_TURN", 600)
    steps = []

    @turns.turn()
    def view(number):
        steps.append(number)
        time.sleep(0.005)
        steps.append(number)
        return 1 / (number % 3)

    with ThreadPoolExecutor(8) as pool:
        drawn = [pool.submit(view, number) for number in range(24)]
    assert [bool(one.exception()) for one in drawn] == [True, False, False] * 8
    assert steps[::2] == steps[1::2] and len(set(steps)) == 24


def test_a_long_view_holds_up_no_other():
    all_started = threading.Barrier(3, timeout=60)
    with ThreadPoolExecutor(3) as pool:
        drawn = [pool.submit(turns.turn()(all_started.wait)) for _ in range(3)]
    assert {one.result() for one in drawn} == {0, 1, 2}


def test_open_tabs_share_one_reading_of_who_has_access(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWQA_STORE", str(tmp_path))
    monkeypatch.setattr(access_stamp, "_REREAD_SECONDS", 1e12)
    readings = []
    monkeypatch.setattr(Links, "all", lambda _: readings.append(time.sleep(0.05)) or [])
    for at in range(2):
        Store().people.invite(f"Viewer {at}", "viewer", author="Lead")
        with ThreadPoolExecutor(8) as pool:
            assert not any(pool.map(visitors.find, ["link:unknown"] * 8))
    assert len(readings) == 2
