"""The dashboard: its pages, grouped by the lead's questions, and who may open each."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from flowqa.dashboard import access, page, turns
from flowqa.dashboard.server import background, options
from flowqa.dashboard.server.guard import Guard
from flowqa.dashboard.server.visitors import Level

LINK, VIEWER, LEAD = Level.LINK, Level.VIEWER, Level.LEAD

# By the lead's question that they answer: each page's file in pages/, its title, its icon, and the
# least that a visitor must be. The first page is home. All must stay in view on a laptop.
PAGES = {
    "": (
        ("runs", "Runs", "folder_open", VIEWER),
        ("round", "Round", "assignment", LEAD),
        ("upload", "Upload", "upload", LEAD),
        ("matching", "Matching", "join_inner", LEAD),
        ("settings", "Settings", "tune", LEAD),
        ("people", "People and links", "key", LEAD),
    ),
    "Do we agree?": (
        ("overview", "Overview", "grid_view", LINK),
        ("percentages", "Percentages", "percent", LINK),
        ("rankings", "Rankings", "leaderboard", LINK),
        ("statistics", "Statistics", "functions", LINK),
        ("calibration", "Calibration", "straighten", LINK),
    ),
    "What should change?": (
        ("gates", "Gates", "pentagon", LINK),
        ("difficult", "Difficult events", "scatter_plot", LINK),
        ("mfi", "MFI patterns", "ssid_chart", LINK),
        ("raters", "Raters", "person_search", LINK),
        ("adjudication", "Adjudication", "gavel", LEAD),
        ("trends", "Trends", "trending_up", VIEWER),
    ),
    "Can we automate it?": (
        ("algorithms", "Algorithms", "smart_toy", LINK),
        ("cohort", "Cohort", "groups", LINK),
    ),
    "What do I file?": (
        ("report", "Report", "description", LINK),
        ("export", "Export to FlowJo", "download", LINK),
        ("record", "Record", "history", VIEWER),
    ),
}
# Drawn here because a browser would fetch a Material icon for the tab from Google.
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="#2f81d6">'
    '<path d="M12 2l10 8-4 12H5L2 9z" fill="none" stroke="#2f81d6" stroke-width="2"/>'
    '<circle cx="9" cy="11" r="2"/><circle cx="15" cy="12" r="2"/><circle cx="11" cy="17" r="2"/>'
    "</svg>"
)
LEVELS = {stem: level for pages in PAGES.values() for stem, _, _, level in pages}


@turns.turn()
def main() -> None:
    """Draw one view: check the visitor, build the navigation, and run the page that was chosen."""
    st.set_page_config(page_icon=ICON, layout="wide", initial_sidebar_state=220)
    visitor = access.admit(LEVELS)
    background.wait_for_imports()
    sections = {
        question: [
            st.Page(
                Path(__file__).parent / "pages" / f"{stem}.py",
                title=title,
                icon=f":material/{icon}:",
                url_path=stem,
                visibility="visible" if visitor.level >= level else "hidden",
            )
            for stem, title, icon, level in pages
        ]
        for question, pages in PAGES.items()
    }
    chosen = st.navigation(sections, expanded=True)
    stem = chosen.url_path or next(iter(LEVELS))
    st.set_page_config(page_title=f"{chosen.title} · FlowQA")
    access.enter(stem)
    page.run(chosen)


options.apply()
app = st.App(main, middleware=[Middleware(Guard, pages=LEVELS)], on_script_error=page.crashed)
