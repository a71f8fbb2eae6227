"""Settings: a run's standard, limits, endpoints, sample details and revisions."""

from typing import Any

import pandas as pd
import streamlit as st
from msgspec.structs import replace

from flowqa.api.runs import summaries
from flowqa.core.errors import InputError
from flowqa.core.model import Contents, Positivity
from flowqa.core.phrasing import counted, listed
from flowqa.dashboard import access, address, page, pick, show, work
from flowqa.dashboard.terms import TERMS
from flowqa.dashboard.text import plain
from flowqa.edits import criteria
from flowqa.edits.change import Unchanged
from flowqa.edits.sample_details import Sheet
from flowqa.edits.settings import RULES, change_settings
from flowqa.figures.plot import channel_label
from flowqa.review import Review
from flowqa.review.population_labels import short_labels
from flowqa.tables.counts import stored_counts
from flowqa.tables.limits import limit_changes
from flowqa.verdicts import limits as limit_text
from flowqa.verdicts.limits import positivity_rule

_PANEL, _ADJUDICATED = "panel", "adjudicated"
_VOTES = {
    "majority": "Half of the panel or more. In the overlap (F1), a tied event counts as half in.",
    "unanimous": "The whole panel.",
    "threshold": "At least the share below.",
    "staple": "Each vote is weighted by how reliable that voter seems. The method is STAPLE.",
}
_UNITS = {"%": "percent of the assigned value", " points": "percentage points"}
_DEFAULT = "default"
_USUAL_COLUMNS = ("subject", "condition", "class", "lab")


def form(review: Review, name: str, width: int = 640) -> Any:
    """A Streamlit form whose key holds the revision, so that entries never carry to another."""
    return st.form(
        f"{name} {review.revision.run} {review.revision.number}", border=False, width=width
    )


def _save_settings(review: Review, **values: Any) -> None:
    if st.form_submit_button("Save", type="primary"):
        work.publish(review, *change_settings(review, author=work.author(), **values))


def standard(review: Review) -> None:
    """Draw the form that chooses the standard and who votes."""
    if not review.raters:  # A next round has its reference before anyone has handed in.
        pick.need_gates(review)
    settings = review.settings
    show.answer(
        f"Every result, finding, score, plot, trend and report follows {review.standard_name}."
    )
    names = {
        _PANEL: "The panel: the voters' median",
        **{rater.id: f"The reference: {rater.name}" for rater in review.raters},
        _ADJUDICATED: "The adjudicated result: your decisions, and the panel elsewhere",
    }
    now = review.reference or (_ADJUDICATED if settings.rule == "adjudicated" else _PANEL)
    if review.reference and review.rater(review.reference).frozen:
        names = {now: f"{review.name(now)}, frozen"}
    experts = [person.id for person in review.people if person in review.experts]
    with form(review, "panel"):
        chosen = st.selectbox("The standard", names, list(names).index(now), names.__getitem__)
        voters = st.multiselect(
            "The panel",
            experts,
            [id_ for id_ in experts if id_ not in settings.off_panel],
            review.name,
            help="The people who vote. Everyone else, such as a trainee, is still graded.",
        )
        with st.expander("When the panel is the standard, which events are in"):
            votes = list(_VOTES)
            vote = st.radio(
                "An event is in by",
                votes,
                votes.index(settings.rule) if settings.rule in votes else 0,
                lambda rule: RULES[rule],
                captions=list(_VOTES.values()),
            )
            threshold = st.number_input("Share of the panel", 0.01, 1.0, settings.threshold, 0.05)
        _save_settings(
            review,
            panel=voters if experts else None,
            rule={_PANEL: vote, _ADJUDICATED: "adjudicated"}.get(chosen, "reference"),
            threshold=threshold,
            reference=None if chosen in (_PANEL, _ADJUDICATED) else chosen,
        )


def counts(review: Review) -> None:
    stored = stored_counts(review)
    if stored.empty:
        st.info("No gate file of this run has stored counts to check the recomputed ones against.")
        return
    held = [entry for entry in review.entries() if entry.count_mismatch]
    exact = (stored["status"] == "exact").sum()
    said = f"{exact:,} of {len(stored):,} stored counts were recomputed exactly."
    if held:
        said += (
            f" {len(held):,} differ by over 1% and over two events, and are held out of the "
            "consensus and scores until you accept them."
        )
    show.answer(said)
    order = stored["status"].map({"held": 0, "not recomputed": 1, "accepted": 2, "close": 3})
    stored = stored.loc[order.sort_values(kind="stable").index]
    choosing: dict[str, Any] = {"on_select": "rerun", "key": f"held {review.key}"} if held else {}
    drawn = show.table(stored, "stored-counts", **choosing)
    if held:
        ticked = stored.iloc[drawn.selection.rows][["sample_id", "population_id", "rater_id"]]
        places = set(ticked.itertuples(index=False, name=None))
        chosen = [e for e in held if not places or (e.sample, e.population, e.rater) in places]
        st.caption("A stored count is often just stale: the gate was moved after it was counted.")
        if st.button(f"Accept {len(chosen):,} recomputed counts", disabled=not chosen):
            work.publish(review, *change_settings(review, author=work.author(), accept=chosen))


def channels(review: Review) -> None:
    population = pick.population(review, width=640)
    sample = next((s for s, _ in review.places(None, population)), review.samples[0].id)
    header, settings = review.events(sample).header, review.settings
    with form(review, f"channels {population}"):
        chosen = st.multiselect(
            "Channels of its MFI pattern",
            header.names,
            [name for name in settings.channels.get(population, ()) if name in header.names],
            lambda name: channel_label(header, name),
            placeholder="Those gated along its path",
        )
        only = st.checkbox("Use difficult events only, not outliers", settings.difficult_only)
        every = {p: c for p, c in (settings.channels | {population: tuple(chosen)}).items() if c}
        _save_settings(review, channels=every, difficult_only=only)


def revisions(review: Review) -> None:
    history = access.store().runs.history(review.revision.run)
    columns = ["revision", "time", "author", "message", "raters", "samples"]
    show.table(summaries(history), "revisions", columns)
    address.choose(
        "Open revision", "rev", {str(s.number): str(s.number) for s in history}, width=200
    )
    if review.revision.number != history[0].number and st.button("Make this the latest again"):
        latest = access.open_review(review.revision.run)
        message = f"Went back to revision {review.revision.number}"
        contents = replace(review.contents, limit_changes=latest.contents.limit_changes)
        logged = criteria.change(latest, contents, work.author(), message)
        work.publish(latest, logged.contents if logged else contents, "changed", message)


def limits(review: Review) -> None:
    """Draw the form for the general limit, each endpoint's own, and which are reported."""
    settings = review.settings
    show.answer(
        f"A result is within limits if it is within {limit_text.described(settings.general_limit)}"
        ", or within counting uncertainty (2 × √events, and at least 5 events) if that is wider. "
        "No standard sets a pass mark for gating, so set yours before you look at the results."
    )
    with form(review, "limits", 860):
        general = _general_limit(review)
        own, reported = _each_endpoint(review) if review.endpoints else ({}, {})
        with st.container(horizontal=True):
            cv = st.number_input(
                "Largest acceptable CV, percent", 0.0, 1000.0, settings.cv_limit, help=TERMS["cv"]
            )
            icc = st.number_input(
                "Lowest acceptable ICC", 0.0, 1.0, settings.icc_limit, 0.05, help=TERMS["icc"]
            )
        _save_criteria(
            review, bias_limit=general, limits=own, reported=reported, cv_limit=cv, icc_limit=icc
        )
    _log(review)


def _general_limit(review: Review) -> str:
    limit = review.settings.general_limit
    kinds = {_DEFAULT: "FlowQA's default", **{unit: f"In {w}" for unit, w in _UNITS.items()}}
    now = 0 if limit is None else 2 if limit.in_points else 1
    with st.container(horizontal=True):
        unit = st.selectbox("Limit for all endpoints", kinds, now, kinds.__getitem__)
        size = st.number_input(
            "Its size", 0.0, 1000.0, limit.size if limit else None, format="%g",
            placeholder="Not needed for the default",
        )  # fmt: skip
    if unit == _DEFAULT:
        # A size beside the default, where there was none, can only mean a relative limit.
        return _DEFAULT if limit or size is None else f"{size:f}%"
    return unit if size is None else f"{size:f}{unit}"


def _each_endpoint(review: Review) -> tuple[dict[str, str], dict[str, bool]]:
    """By id, as edited: each endpoint's own limit, and whether it is reported."""
    settings, labels = review.settings, short_labels(review)
    own = [settings.limits.get(id_) for id_ in labels]
    grid = pd.DataFrame(
        {
            "endpoint": pd.array(list(labels.values()), "str"),
            "reported": [id_ not in settings.unreported for id_ in labels],
            "size": pd.array([limit.size if limit else None for limit in own], "float64"),
            "unit": [_UNITS[" points" if limit and limit.in_points else "%"] for limit in own],
        },
        index=list(labels),
    )
    columns = {
        "endpoint": st.column_config.Column("Endpoint", disabled=True),
        "reported": st.column_config.CheckboxColumn("Reported", help="Only these are graded."),
        "size": st.column_config.NumberColumn(
            "Its own limit", help="Leave it empty for the limit above.", min_value=0, step=0.001
        ),
        "unit": st.column_config.SelectboxColumn("In", options=_UNITS.values(), required=True),
    }
    grid = st.data_editor(grid, hide_index=True, column_config=columns, placeholder="")
    units = {words: unit for unit, words in _UNITS.items()}
    written = {
        id_: _DEFAULT if pd.isna(size) else f"{size:f}{units[unit]}"
        for id_, size, unit in grid[["size", "unit"]].itertuples()
        if id_ not in review.net_of or pd.notna(size)
    }
    return written, grid["reported"].to_dict()


def endpoints(review: Review) -> None:
    """Draw the form for sums, net responses and the rule for a response."""
    if not review.populations:  # A next round has them before anyone has handed in.
        pick.need_gates(review)
    settings, labels = review.settings, short_labels(review)
    for total in settings.sums:
        parts = listed(labels.get(part, "a population that is gone") for part in total.populations)
        show.answer(f"{total.name} is the sum of {parts}.")
    with form(review, "endpoints"):
        name = st.text_input("Add a sum named", placeholder="Total IFNg+")
        chosen = st.multiselect(
            "Of these populations",
            [p.id for p in review.populations],
            format_func=labels.__getitem__,
        )
        names = [total.name for total in settings.sums]
        removed = st.multiselect("Remove sums", names) if names else []
        plain_ids = [e.id for e in review.endpoints if e.id not in review.net_of]
        net = st.multiselect(
            "Also grade the net response of",
            plain_ids,
            [id_ for id_ in plain_ids if id_ in settings.net],
            labels.__getitem__,
            help="A sample less its subject's control. It takes the stimulated sample's limit.",
        )
        if not any(review.is_control(s.id) and s.metadata.get("subject") for s in review.samples):
            st.caption("Net responses need each sample's subject and control: see Samples, above.")
        rule = _positivity(settings.positivity)
        gone = {total.id for total in settings.sums if total.name in removed}
        sums: dict[str, list[str]] = {one: [] for one in removed}
        _save_criteria(
            review,
            sums=sums | ({name: chosen or [review.populations[0].id]} if name or chosen else {}),
            net={id_: id_ in net for id_ in plain_ids if id_ not in gone},
            positivity=rule,
        )
    _log(review)


def _positivity(rule: Positivity) -> Positivity:
    st.markdown(plain(f"A response is {positivity_rule(rule)}."))
    with st.container(horizontal=True):
        return Positivity(
            st.number_input("Times the control", 1.0, 1000.0, float(rule.fold), 0.5),
            st.number_input("Points above it", 0.0, 100.0, float(rule.points), 0.01, "%g"),
            st.number_input("Events", 0, 1_000_000, rule.events),
            st.number_input(
                "p at most", 0.0, 1.0, float(rule.p), 0.01, "%g", help="1 for no test."
            ),
        )


def _save_criteria(review: Review, **edits: Any) -> None:
    needs_reason = criteria.has_results(review)
    reason = ""
    if needs_reason:
        reason = st.text_input("Reason for the change", help="The record and the report show it.")
    if not st.form_submit_button("Save", type="primary"):
        return
    contents = replace(review.contents, settings=criteria.edited(review, **edits))
    change = criteria.change(review, contents, work.author(), reason)
    if change is None:
        raise Unchanged
    if needs_reason and not reason.strip():
        raise InputError(
            "Nothing was saved. There are results already, so give a reason for the change."
        )
    work.publish(review, *change)


def _log(review: Review) -> None:
    if len(log := limit_changes(review)):
        st.subheader("Changes made after there were results", anchor=False)
        show.table(log, "limit-changes")


def sample_details(review: Review) -> None:
    """A grid to type in or, once a sheet is uploaded, what that sheet would make of the grid."""
    upload = st.file_uploader(
        "Take the details from a sheet with a column named sample",
        key=f"sheet {review.key}",
        help="It sets only the columns that it has, on the samples that it lists.",
    )
    if upload:
        _from_sheet(review, Sheet.read(upload.getvalue(), upload.name))
    else:
        _by_hand(review)


def _from_sheet(review: Review, sheet: Sheet) -> None:
    applied, label = sheet.apply(review.contents), "Save"
    if not applied.rows:
        raise InputError(sheet.why_unmatched(applied))
    if applied.unmatched:
        st.warning(plain(sheet.why_unmatched(applied)), icon=":material/warning:")
        label = f"Save without {counted(len(applied.unmatched), 'row')}"
    grid = _grid(applied.contents)
    st.dataframe(grid, column_config={column: show.heading(column) for column in grid})
    if st.button(label, type="primary"):
        _save_details(review, applied.contents)


def _by_hand(review: Review) -> None:
    st.caption(
        "Or double-click a cell to fill it in. Controls are summarised apart, and intervals are "
        "taken over subjects where they are known."
    )
    grid = _grid(review.contents)
    headings = {column: show.heading(column) for column in grid}
    with st.form(f"samples {review.key}", border=False):
        edited = st.data_editor(grid, disabled=["_index"], column_config=headings)
        if st.form_submit_button("Save", type="primary"):
            samples = tuple(
                replace(sample, metadata=_typed(sample.metadata, row))
                for sample, row in zip(review.samples, edited.to_dict("records"), strict=True)
            )
            _save_details(review, replace(review.contents, samples=samples))
    show.download(grid.rename_axis("sample").reset_index(), "samples")


def _grid(contents: Contents) -> pd.DataFrame:
    samples = contents.samples
    details = pd.DataFrame([s.metadata for s in samples], [s.name for s in samples], dtype="str")
    grid = details.reindex(columns=list(dict.fromkeys((*_USUAL_COLUMNS, *details)))).astype("str")
    return grid.fillna("").assign(control=[sample.is_control for sample in samples])


def _typed(old: dict[str, str], row: dict) -> dict[str, str]:
    """One row of the grid as a sample's details. A box that was never ticked adds nothing."""
    ticked = row.pop("control")
    details = {key: text.strip() for key, text in row.items() if pd.notna(text) and text.strip()}
    return details | {"control": str(ticked).lower()} if ticked or "control" in old else details


def _save_details(review: Review, contents: Contents) -> None:
    changed = sum(new != old for new, old in zip(contents.samples, review.samples, strict=True))
    if not changed:
        raise InputError("The samples' details are the same as before, so nothing was changed.")
    work.publish(
        review, contents, "changed", f"Changed the details of {counted(changed, 'sample')}"
    )


review = page.open_run("Settings", "Each change is saved as a new revision; earlier ones stay.")
pick.part(
    review,
    {
        "panel": ("Standard and panel", standard),
        "limits": ("Limits", limits),
        "endpoints": ("Sums and responses", endpoints),
        "samples": ("Samples", sample_details),
        "counts": ("Stored counts", counts),
        "channels": ("MFI channels", channels),
        "revisions": ("Revisions", revisions),
    },
)
