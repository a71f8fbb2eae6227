"""The things that every page needs and Streamlit has no setting for."""

# Its margins take an eighth of a laptop's screen, and its links look like plain text. Its
# message for a crash is about its own cloud, so `ui.page.crashed` gives another.
STYLE = """
.stMainBlockContainer { padding: 1.5rem 3.5rem 3rem 2rem; }
.stSidebar[aria-expanded=false] ~ * .stMainBlockContainer { padding-left: 3.5rem; }
.stAppHeader { background: none; }
.stAppHeader, .stAppToolbar { pointer-events: none; }
.stAppHeader button { pointer-events: auto; }
.stPageLink p { text-decoration: underline; text-underline-offset: 0.2em; }
.stException { display: none; }
"""

# A page completes its address after it opens. Without this, that would be a second step in the
# browser's history, and Back would seem to do nothing.
SCRIPT = """
history.pushState = (state, title, url) => {
    const next = new URL(url, location), here = [...new URLSearchParams(location.search)];
    const completes = next.pathname === location.pathname
        && here.every(([name, value]) => next.searchParams.getAll(name).includes(value));
    History.prototype[completes ? "replaceState" : "pushState"].call(history, state, title, url);
};
""".strip()
