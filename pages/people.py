"""Who may sign in, and the share links that are out."""

import pandas as pd
import streamlit as st

from flowqa.errors import InputError
from flowqa.server import oidc, site
from flowqa.store.links import Link
from flowqa.store.people import LIFETIMES, Role
from flowqa.ui import access, page, share, show, work
from flowqa.ui.text import plain
from flowqa.words import counted

ROLES: dict[Role, str] = {
    "viewer": "Viewer: reads every run, with names",
    "lead": "Lead: also uploads, changes, shares and invites",
}
store, me = access.store(), work.author()


def people() -> None:
    with st.form("invite", clear_on_submit=True):
        with st.container(horizontal=True):
            name = st.text_input(
                "Name", max_chars=200, help="Inviting someone again gives a new link, or role."
            )
            email = st.text_input("Email at your institution") if oidc.configured() else None
        role = st.radio("Role", list(ROLES), format_func=ROLES.__getitem__)
        submitted = st.form_submit_button("Invite", type="primary")
    if submitted:
        try:
            invite(name, role, email)
        except InputError as error:
            st.error(plain(error))
    signed_in = {held.person.id for held in store.people.passes("session").values()}
    for person in store.people.all():
        with st.container(horizontal=True, vertical_alignment="center", key=f"person {person.id}"):
            state = "signed in" if person.id in signed_in else "not signed in"
            facts = " · ".join(filter(None, (person.role, person.email, state)))
            st.markdown(f"**{plain(person.name)}** &nbsp; :gray[{plain(facts)}]", width="stretch")
            if person.name == me:
                rename()
            elif st.button("Remove", key=f"remove {person.id}"):
                store.people.remove(person.name, author=me)
                st.rerun()


def rename() -> None:
    with st.popover("Change your name"), st.form("rename", border=False):
        name = st.text_input("Your name on the record", me, max_chars=200)
        if st.form_submit_button("Save"):
            store.people.rename(me, name)
            st.rerun()


def invite(name: str, role: Role, email: str | None) -> None:
    known = store.people.find(name)
    if known and known.name == me and role != "lead":
        raise InputError("You cannot change your own role. Another lead can.")
    token = store.people.invite(name, role, author=me, email=email)
    days = LIFETIMES["invitation"].days
    st.success(f"Send this to {plain(name)}. It signs in one browser, within {days} days.")
    st.code(site.invitation(access.address(), token), language=None, wrap_lines=True)


def links(made: list[Link]) -> None:
    runs = {summary.run: summary.name for summary in access.runs()}
    table = pd.DataFrame(
        {
            "link": link.id,
            "state": link.state,
            "for": link.note,
            "run": runs.get(link.run),
            "revision": link.revision,
            "page": link.page,
            "names": ("one shown" if link.shown else "hidden") if link.hides_names else "shown",
            "by": link.author,
            "made": f"{link.time:%Y-%m-%d}",
            "expires": f"{link.expires:%Y-%m-%d}" if link.expires else "never",
        }
        for link in made
    )
    working = {link.id: link for link in made if link.state == "open"}
    show.answer(f"{len(working)} of {counted(len(made), 'link')} can still be opened.")
    show.table(table, "links")
    if not working:
        return
    labels = {
        key: " · ".join(filter(None, (key, link.note, runs.get(link.run), link.page)))
        for key, link in working.items()
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("Copy or revoke a link", list(labels), None, labels.__getitem__)
        if st.button("Revoke", disabled=chosen is None) and chosen:
            store.links.revoke(chosen, author=me)
            st.rerun()
    if chosen:
        st.code(share.url(working[chosen]), language=None, wrap_lines=True)


page.heading("People and links", "Removing a person or revoking a link blanks their open tabs.")
st.subheader("People", anchor=False)
if site.current.public:
    people()
else:
    st.info(
        "This dashboard serves only this machine, so nobody signs in. To invite colleagues, "
        "start it with `flowqa serve --host`, or with `--url` behind a proxy."
    )
st.subheader("Share links", anchor=False)
if made := store.links.all():
    links(made)
else:
    st.info("No links yet. Press Share on any result to make one.")
