"""Who is asking, and how far they may go."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum

from flowqa.store import Store, access_stamp
from flowqa.store.links import Link
from flowqa.store.people import Pass, account

LOCAL, SESSION, LINK = "local", "session:", "link:"
"""A visitor's key is LOCAL, or one of the others followed by a fingerprint or a token."""

_last_read: tuple[object, dict[str, Pass], dict[str, Link]] = (None, {}, {})
"""The state of the store when its sessions and links were last read, and those by their keys."""
_reading = threading.Lock()


class Level(IntEnum):
    """How far a visitor may go. Each level can open all that those below it can."""

    HAND_IN = 1
    """A hand-in link, which opens one page of its own and none of the dashboard's."""
    LINK = 2
    VIEWER = 3
    LEAD = 4


@dataclass(frozen=True)
class Visitor:
    """Whoever is behind a request: the server's own account, a signed-in person or a link."""

    key: str
    name: str
    """For the record."""
    level: Level
    link: Link | None = None

    @property
    def role(self) -> str:
        return self.level.name.lower()

    @property
    def can_edit(self) -> bool:
        return self.level == Level.LEAD

    @property
    def hides_names(self) -> bool:
        return self.link is not None and self.link.hides_names


def find(key: str) -> Visitor | None:
    """The visitor with that key, unless it is unknown, expired or revoked."""
    if key == LOCAL:
        return Visitor(key, account(), Level.LEAD)
    sessions, links = _sessions_and_links(Store())
    if (session := sessions.get(key)) and session.expires > datetime.now(UTC):
        return Visitor(key, session.person.name, Level[session.person.role.upper()])
    if (link := links.get(key)) and link.state == "open":
        return Visitor(key, f"Link {link.id}", Level.HAND_IN if link.hands_in else Level.LINK, link)
    return None


def _sessions_and_links(store: Store) -> tuple[dict[str, Pass], dict[str, Link]]:
    """Both by visitor's key. When they may have changed, one tab reads them for all that ask."""
    global _last_read

    def state() -> object:
        return store.folder, access_stamp.state(store.database)

    if (read := _last_read)[0] == state():
        return read[1:]
    with _reading:
        if _last_read[0] != (now := state()):
            with store.database.read():
                sessions, links = store.people.passes("session"), store.links.all()
            _last_read = (
                now,
                {SESSION + key: one for key, one in sessions.items()},
                {LINK + link.token: link for link in links},
            )
        return _last_read[1:]
