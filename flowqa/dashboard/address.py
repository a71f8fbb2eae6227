"""The address bar holds the view. Widgets read their value from it and write it back.

Options are ids, never labels, and an id that does not exist is "not found", never the default.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import streamlit as st

from flowqa.core.errors import NotFound
from flowqa.core.resources import PAGES
from flowqa.dashboard import access
from flowqa.dashboard.text import plain

CARRIED = ("run", "rev", "sample", "population", "rater")
"""Parameters that follow the visitor from page to page while they stay in one run."""
Default = str | Callable[[], str | None] | None
"""An option's id, or a function that is called only if the address names none."""
_REMEMBERED, _PENDING = "address.remembered", "address.pending"


def _remembered() -> dict[str, str]:
    remembered: dict[str, str] = st.session_state.setdefault(_REMEMBERED, {})
    return remembered


def begin() -> None:
    """Call before a page runs. It forgets what was carried from other pages if the run changed."""
    st.session_state[_PENDING] = {}
    if "run" in st.query_params:
        if st.query_params["run"] != _remembered().get("run"):
            _remembered().clear()
        _remembered().pop("rev", None)


def finish() -> None:
    """After a page ran: complete the address, in one step of the browser's history."""
    pending = st.session_state.get(_PENDING, {})
    if missing := {k: v for k, v in pending.items() if st.query_params.get(k) != v}:
        st.query_params.update(missing)


def get(name: str) -> str | None:
    """The value in the address or, for a carried parameter, the one from an earlier page."""
    return st.query_params.get(name, _remembered().get(name))


def keep(name: str, value: str) -> None:
    """Have the address hold this parameter once the page has run, and remember it if carried."""
    st.session_state.setdefault(_PENDING, {})[name] = value
    if name in CARRIED:
        _remembered()[name] = value


def kept(name: str) -> str | None:
    """The value that this page has passed to `keep` so far; None if it has passed none.

    `get` may instead give one that is left over from another page.
    """
    value: str | None = st.session_state.get(_PENDING, {}).get(name)
    return value


def put(**values: str | None) -> None:
    """Change the address now, from a callback or before `st.rerun()`. None removes a parameter."""
    for name, value in values.items():
        st.session_state.get(_PENDING, {}).pop(name, None)
        _remembered().pop(name, None)
        if value is None:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = value


def _bound(name: str, value: str | bool) -> dict[str, Any]:
    """Arguments that make a widget show `value` and write its changes to the address."""
    # During a move between pages, a toggle can still be sent after another kind has taken its key.
    is_flag = isinstance(value, bool)
    key = f"address.{name}{'.flag' * is_flag}"
    st.session_state[key] = value

    def changed() -> None:
        new = st.session_state[key]
        st.query_params[name] = str(int(new) if is_flag else new)

    return {"key": key, "on_change": changed}


def _current(label: str, name: str, options: Mapping[str, str], default: Default) -> str:
    """The id that the address names among `options`, or the default where it names none."""
    value = get(name)
    if value not in options:
        if name in st.query_params or not options:
            raise NotFound(f"The {label.lower()} that this address names was not found.")
        first = default() if callable(default) else default
        value = first if first in options else next(iter(options))
    assert value is not None
    keep(name, value)
    return value


def choose(
    label: str, name: str, options: Mapping[str, str], default: Default = None, **widget: Any
) -> str:
    """A drop-down over `options` (id to label), held in the parameter `name`."""
    value = _current(label, name, options, default)
    st.selectbox(
        label, list(options), format_func=options.__getitem__, **_bound(name, value), **widget
    )
    return value


def switch(
    label: str, name: str, options: Mapping[str, str], default: str | None = None, **widget: Any
) -> str:
    """Like `choose`, as a row of buttons. Use it in place of tabs, which no address can hold."""
    value = _current(label, name, options, default)
    st.segmented_control(
        label,
        list(options),
        format_func=lambda option: plain(options[option]),
        required=True,
        **_bound(name, value),
        **widget,
    )
    return value


def flag(label: str, name: str) -> bool:
    """An on-or-off switch, held in the parameter `name`. It starts off."""
    value = _current(label, name, {"0": "", "1": ""}, "0") == "1"
    st.toggle(label, **_bound(name, value))
    return value


def _parameters(given: Mapping[str, str | None]) -> dict[str, str]:
    """`given` without its Nones, and with this page's run and revision unless it names a run."""
    here = {} if "run" in given else {name: get(name) for name in ("run", "rev")}
    return {name: value for name, value in {**here, **given}.items() if value is not None}


def link(page: str, label: str, icon: str = "", **parameters: str | None) -> None:
    """A link to the page with that file stem, in this run and revision. `label` is plain text."""
    if access.may_open(page):
        target = PAGES / f"{page}.py"
        st.page_link(target, label=plain(label), icon=icon, query_params=_parameters(parameters))


def go(page: str, **parameters: str | None) -> NoReturn:
    """Stop this page and open the one with that file stem, in this run and revision."""
    target = _parameters(parameters)
    st.session_state[_PENDING] = {}
    st.switch_page(PAGES / f"{page}.py", query_params=target)
