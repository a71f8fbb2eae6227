"""Runs: the list of runs, where a lead renames, moves or deletes one."""

import streamlit as st

from flowqa.api.runs import summaries
from flowqa.core.model import Revision
from flowqa.core.phrasing import counted
from flowqa.dashboard import access, address, downloads, error_messages, page, show, uploads, work
from flowqa.dashboard.server.ready_files import ScratchFile
from flowqa.dashboard.streamlit_internals import release_uploads
from flowqa.dashboard.text import plain
from flowqa.edits import next_round
from flowqa.output.export import file_names
from flowqa.review import Review
from flowqa.runtime.progress import Progress
from flowqa.store.erasing import delete_run
from flowqa.store.pack import SUFFIX, pack_run, unpack_run
from flowqa.store.runs import RevisionSummary

SHOWN = 20
STARTED = "runs.started"
STARTING, ADDING = "runs.starting", "runs.adding"
PACKED, RECEIVED = "runs.packed", "runs.received"


def start_next(run: RevisionSummary) -> None:
    """Start a run like this one, in the background: freezing a plate's standard takes a while."""
    last = st.session_state.get(STARTED)  # In the key, so that starting a round closes the form.
    panel = st.popover("Next round", key=f"next {run.run} {last and last.run}", on_change="rerun")
    if not panel.open:
        return
    store, author = access.store(), work.author()
    like = Review(store, store.runs.get(run.run))
    known = [person.name for person in like.people]
    with panel, st.form(f"next round {run.run}", border=False):
        st.caption("It takes over the standard, limits, instructions and paired gate names.")
        name = st.text_input("Name of the new round").strip()
        people = st.multiselect(
            "People", known, known, accept_new_options=True, help="Type a name to add a trainee."
        )
        same = st.checkbox(
            plain(f"On the same samples, against {like.standard_name} as it now stands"),
            help="That standard is frozen, so one person, such as a new hire, can be graded alone.",
        )
        if st.form_submit_button("Start", type="primary", disabled=work.is_running(STARTING)):
            with error_messages.shown():
                store.runs.check_free(name)
                asked = None if people == known else people
                work.start(
                    STARTING,
                    f"Starting {name}",
                    lambda progress: next_round.start(
                        store,
                        like,
                        name,
                        author,
                        same_samples=same,
                        people=asked,
                        progress=progress,
                    ),
                )
                st.rerun()


def pack(run: RevisionSummary) -> None:
    """Pack the run as one file in the background, and then offer that file."""
    store, author, key = access.store(), work.author(), f"pack {run.run} {run.number} {run.name}"

    def packed(progress: Progress) -> ScratchFile:
        out = ScratchFile(store)
        pack_run(store, run.run, out.path, author=author, progress=progress)
        return out

    if job := work.follow(key):
        st.session_state[PACKED], job.result = (key, job.result), None
    made_for, made = st.session_state.get(PACKED, (None, None))
    if made_for == key and made and made.size:
        label, name = f"Download the run ({downloads.size(made)})", file_names([run.name])[0]
        downloads.button(label, lambda: made, name + SUFFIX, recorded=True, type="primary")
    elif not work.is_running(key) and st.button(
        "Pack as one file",
        help="Every revision with its files and names, to open on another server.",
    ):
        work.start(key, "Packing", packed)
        st.rerun()


def manage(run: RevisionSummary) -> None:
    panel = st.popover("Manage", key=f"manage {run.run}", on_change="rerun")
    if not panel.open:
        return
    store, author = access.store(), work.author()
    with panel:
        name = st.text_input("Name", run.name, key=f"name {run.run}").strip()
        if st.button("Rename", disabled=name == run.name):
            with error_messages.shown():
                store.runs.rename(run.run, name, author=author)
                st.rerun()
        pack(run)
        st.divider()
        sure = st.checkbox(
            f"Delete {plain(run.name)} for good, with its files, revisions and links",
            key=f"sure {run.run}",
        )
        if st.button("Delete", type="primary", disabled=not sure):
            with error_messages.shown(), st.spinner("Deleting"):
                delete_run(store, run.run, author=author)
                st.session_state.pop(PACKED, None)
                st.session_state.pop(STARTED, None)
                st.rerun()


def receive() -> None:
    """Take in a run that was downloaded as one file."""
    with st.popover("Open a run from another server", type="tertiary"):
        turn = st.session_state.setdefault(RECEIVED, 0)
        file = st.file_uploader("The run's file", type=SUFFIX, key=f"run file {turn}")
        name = st.text_input("Name here", placeholder="Its own").strip()
        if st.button("Add the run", disabled=file is None) and file:
            store, author = access.store(), work.author()

            def added(progress: Progress) -> Revision:
                with store.files.scratch() as folder:
                    with file:
                        uploads.save(file_names([file.name])[0], file, folder)
                    [path] = folder.iterdir()
                    return unpack_run(
                        store, path, author=author, name=name or None, progress=progress
                    )

            work.start(ADDING, "Adding the run", added)
            release_uploads([file])
            st.session_state[RECEIVED] += 1
            st.rerun()


page.heading("Runs", "A run is one round of review: samples, and what each rater made of them.")
work.show_notice()
if started := work.follow(STARTING):
    st.session_state[STARTED] = started.result
if new := st.session_state.get(STARTED):
    label = f"{new.name} is started: set it up and hand it out"
    address.link("round", label, ":material/assignment:", run=new.run, rev=str(new.number))
if arrived := work.follow(ADDING):
    work.show(arrived.result, "overview")
work.list_jobs()
runs = access.runs()
show.answer(
    "FlowQA compares people who gated the same files: who differs, on which cells and why. "
    + ("Open a run to see." if runs else "There are no runs yet.")
)
with st.container(horizontal=True, vertical_alignment="center"):
    address.link(
        "upload",
        "Start a run: upload FCS files and gates",
        ":material/upload:",
        run=None,
        into="new",
    )
    if access.visitor().can_edit:
        receive()

wanted = ""
if len(runs) > SHOWN:
    wanted = st.text_input(f"The newest {SHOWN} are listed. Find any run by name").casefold()
for run in [run for run in runs if wanted in run.name.casefold()][:SHOWN]:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            address.link(
                "overview", run.name, ":material/grid_view:", run=run.run, rev=str(run.number)
            )
            st.caption(
                f"{counted(run.raters, 'rater')} · {counted(run.samples, 'sample')} · "
                f"{counted(run.populations, 'population')} · "
                f"revision {run.number} by {plain(run.author)}, {run.time:%d %b %Y %H:%M} UTC"
                + (" :orange-badge[Simulated data]" if run.simulated else "")
            )
        if access.visitor().can_edit:
            start_next(run)
            manage(run)
if runs:
    show.download(summaries(runs), "runs", "Download the list")
