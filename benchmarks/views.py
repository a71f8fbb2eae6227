"""Click to redraw in Chromium, over every page, with no view drawn twice.

Clicks follow each other too closely for the server to work ahead, so each is a first look.
"""

import shutil
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from playwright.sync_api import Locator, Page

import flowqa
from benchmarks.harness import Row, duration, main
from flowqa.output import catalog
from flowqa.simulation.design import Fault
from flowqa.simulation.study import write_study
from flowqa.store import Store
from tests.browser import Server, chromium, drawn, entry, new_tab, visit
from tests.dashboard.server.lab import PAGES

WITH_OPTIONS = ("Overview", "Gates", "Difficult events", "MFI patterns", "Raters")
"""The pages whose drop-downs and switches are tried too, and not only their parts."""
FAULT = Fault("C", ("Lymphocytes", "CD3+", "CD4+", "IFNg+"), "move", 0.08, 270)
SCHEME = {"events": 10_000, "samples": 20, "raters": 120, "populations": 30}
TARGET, LONGEST = 0.4, 2.0
_SETTLE_SECONDS = 0.1

# From the click to the frame after the page's last change, as the browser itself times them.
# Tables are timed as they are painted, not by the unseen copy that screen readers get later.
# Streamlit paints each again 100 ms on, which counts only if a text or its place has changed.
_WATCH = """() => {
    addEventListener('pointerup', event => {
        [window.clicked, window.progressed] = [event.timeStamp, false];
    }, true);
    const changed = () => requestAnimationFrame(() => {
        window.painted = performance.now();
        window.progressed ||= !!document.querySelector('[data-testid=stProgress]');
    });
    const write = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (...given) {
        if (!this.written) queueMicrotask(() => {
            if (this.written !== this.before) changed();
            [this.before, this.written] = [this.written, ''];
        });
        this.written = [this.written, this.canvas.width, this.canvas.height, given].join();
        return write.apply(this, given);
    };
    const seen = record => !record.target.parentElement?.closest('canvas')
        && record.target.nodeName !== 'CANVAS';
    const observer = new MutationObserver(records => records.some(seen) && changed());
    observer.observe(document.querySelector('[data-testid=stMain]'),
        {subtree: true, childList: true, characterData: true,
         attributeFilter: ['d', 'href', 'src']});
    observer.observe(document.querySelector('[data-testid=stApp]'),
        {attributeFilter: ['data-test-script-state']});
}"""
_STILL = "settle => performance.now() - window.painted > settle"
_LOADED = "performance.getEntriesByType('navigation')[0].loadEventEnd / 1000"


class View(NamedTuple):
    seconds: float
    progressed: bool
    """Whether it showed a progress bar. Work that goes on in the background is not waited for."""
    name: str


class Run(NamedTuple):
    id: str
    hand_ins: list[str]
    """The tokens of a few gaters' own pages."""


def imported(work: Path, name: str, **design: Any) -> Run:
    """A practice round, in which each gater's page has their feedback with its pictures."""
    files = write_study(work / name, seed=8, faults=(FAULT,), **design)
    folder = work / "store"
    flowqa.import_files(files.folder, name, algorithms="Thresholds", simulated=True, store=folder)
    shutil.rmtree(files.folder)
    flowqa.set_up(
        name, voters=[path.stem for path in files.workspaces[:3]], practice=True, store=folder
    )
    store, review = Store(folder), flowqa.open_run(name, store=folder)
    catalog.prepare(review)
    links = [
        store.links.add_hand_in(review.revision, person, author="Lead")
        for person in review.contents.setup.people[:3]
    ]
    store.database.release()
    return Run(review.revision.run, [link.token for link in links])


def timed(page: Page, name: str, target: Locator) -> View:
    target.click()
    return after_click(page, name)


def after_click(page: Page, name: str) -> View:
    drawn(page, _SETTLE_SECONDS)
    page.wait_for_function(_STILL, arg=_SETTLE_SECONDS * 1000)
    seconds = page.evaluate("window.painted - window.clicked") / 1000
    assert seconds > 0, f"{name} changed nothing"
    return View(seconds, page.evaluate("window.progressed"), name)


def changes(page: Page) -> Iterator[View]:
    """Each page and each of its parts, with another choice in a drop-down on some."""
    turns = count()
    for title in PAGES.values():
        yield timed(page, title, entry(page, title))
        parts = _controls(page, "stButtonGroup").first.locator("button")
        for at, name in enumerate(parts.all_inner_texts() or [""]):
            if at:
                yield timed(page, f"{title}, {name}", parts.nth(at))
            if title in WITH_OPTIONS:
                # On the Gates page the third drop-down, the rater, changes the work most.
                yield from _choice(page, f"{title}, {name}", next(turns), 2 * (title == "Gates"))
            if title == "MFI patterns":
                robust = "Spread (MAD)" if at else "Median"  # The first part's choice stays.
                medians = _controls(page, "stButtonGroup").get_by_text(robust, exact=True)
                medians = medians.or_(_controls(page, "stCheckbox").get_by_text("By median"))
                yield timed(page, f"{title}, {name}, medians", medians)


def _choice(page: Page, view: str, turn: int, box: int) -> Iterator[View]:
    boxes = _controls(page, "stSelectbox").locator("input:enabled")
    if boxes.count():
        # A page that follows work in the background redraws itself, which closes a drop-down.
        page.get_by_test_id("stProgress").first.wait_for(state="hidden")
        field = boxes.nth(min(box, boxes.count() - 1))
        field.scroll_into_view_if_needed()  # So does scrolling.
        drawn(page, _SETTLE_SECONDS)
        field.click()
        others = page.locator("[role=option][aria-selected=false]")
        others.first.wait_for()
        choice = others.nth(3 * turn % min(others.count(), 7))
        yield timed(page, f"{view}, {choice.inner_text().strip()}", choice)
        page.keyboard.press("Escape")


def redrawing(page: Page) -> Iterator[View]:
    """Drag a vertex in the gate editor, and save the gate."""
    entry(page, "Adjudication").click()
    handle = page.locator(".handle").first
    handle.hover()
    box = handle.bounding_box()
    assert box
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] + 20, steps=2)
    page.mouse.up()
    page.get_by_text("Not saved yet").wait_for()
    yield after_click(page, "Drag a vertex")
    page.get_by_label("Why").fill("debris")
    yield timed(page, "Save the gate", page.get_by_role("button", name="Save the gate"))


def _controls(page: Page, kind: str) -> Locator:
    """Those that choose a view, and so are held in the address."""
    return page.locator(
        f"[data-testid=stMain] [class*=st-key-address] [data-testid={kind}]:visible"
    )


def walk(page: Page, server: Server, run: Run) -> list[View]:
    """Every view of the run, the quickest first."""
    found = []
    for token in run.hand_ins:
        page.goto(f"{server.url}/s/{token}")
        found.append(View(page.evaluate(_LOADED), False, "A gater's own page"))
    visit(page, f"{server.url}/report?run={run.id}")
    page.evaluate(_WATCH)
    found += [*changes(page), *redrawing(page)]
    assert run.id in page.url
    return sorted(found)


def row(work: str, views: list[View]) -> Row:
    print(
        work, *(f"{v.name}: {duration(v.seconds)}" for v in views[-15:]), sep="\n", file=sys.stderr
    )
    seconds = [view.seconds for view in views]
    slow, median = float(np.percentile(seconds, 95)), statistics.median(seconds)
    with_progress = sum(view.progressed for view in views)
    silent = max(view.seconds for view in views if not view.progressed)
    return Row(
        work,
        f"{duration(slow)} ({len(views)} views: median {duration(median)})",
        "",
        f"{with_progress} with progress; slowest without, {duration(silent)}",
        f"under {TARGET:g} s; none over {LONGEST:g} s without progress",
        slow < TARGET and silent <= LONGEST,
    )


def rows(work: Path, quick: bool) -> Iterator[Row]:
    events = 30_000 if quick else 300_000
    designs = {
        f"Change of view, 95th percentile: 9 samples x {events:,} events x 7 raters": {
            "events": events
        }
    }
    if not quick:
        designs["The same at ten times the events"] = {"events": 10 * events}
        designs["The same for 120 raters x 20 samples x 10,000 events x 30 populations"] = SCHEME
    with ProcessPoolExecutor(2) as pool:
        making = {
            title: pool.submit(imported, work, f"run {at}", **design)
            for at, (title, design) in enumerate(reversed(designs.items()))
        }
        first = pool.submit(imported, work, "first", events=2_000, samples=3).result()
    with Server(work / "store") as server, chromium() as browser:
        page = new_tab(browser)
        # Another run first, so that the browser and the server have loaded their code.
        page.goto(f"{server.url}/s/{first.hand_ins[0]}")
        visit(page, f"{server.url}/report?run={first.id}")
        for title in PAGES.values():
            entry(page, title).click()
            drawn(page, _SETTLE_SECONDS)
        for title in designs:
            yield row(title, walk(page, server, making[title].result()))


if __name__ == "__main__":
    main(rows)
