"""Take people's names out of free text, however they are spelled, and keep a list of that text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

from flowqa.core.cache import cached

GAP = "…"
_WORD = re.compile(r"[^\W_]+")
_NAME_PART = re.compile(r"[^\W\d_]{2,}")
_MARKER_FAMILIES = ("cd", "il", "fl", "ccr")
_INSIDE_WORDS = 4
"""A name this long is also found inside a word. A shorter one would be found everywhere."""
_CAMEL_CASE = "(?-i:(?<=[a-z])(?=[A-Z]))"
# Letters that Unicode does not take apart into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øØłŁđĐðÐħĦ\N{LATIN SMALL LETTER DOTLESS I}", "oOlLdDdDhHi", strict=True))
    | {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)


class Scrubber:
    """Replaces names in a text by `GAP`, in any letter case and with or without their accents.

    `names` are sought whole. `people` are those of them whose parts, such as a surname, give them
    away too. `shown` are the reader's own names, which are not sought. Giving them lets the
    scrubbers of all readers share one search of each text.
    """

    def __init__(
        self, names: Iterable[str], people: Iterable[str], shown: Collection[str] = ()
    ) -> None:
        self._sought = _spellings(names, people)
        self._everyone = self._sought | _spellings(shown, shown)

    def _names_in(self, text: str) -> re.Pattern[str]:
        """One pattern for the names that occur in the text, the longest first.

        One for all names would have to be compiled anew for each person whose name is shown.
        """
        found = (_compiled(n).pattern for n in _among(self._everyone, text) if n in self._sought)
        return re.compile("|".join(found) or "(?!)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        if text.isascii():
            return self._names_in(text).sub(GAP, text)
        # Search the unaccented text, and cut the same stretch out of the text as it was written.
        origins = [at for at, letter in enumerate(text) for _ in _plain_letter(letter)]
        origins.append(len(text))
        kept, position, plain = [], 0, _unaccented(text)
        for match in self._names_in(plain).finditer(plain):
            kept.append(text[position : origins[match.start()]])
            position = origins[match.end()]
        return GAP.join([*kept, text[position:]])


def _spellings(names: Iterable[str], people: Iterable[str]) -> frozenset[str]:
    parts = (part for person in people for part in _NAME_PART.findall(_unaccented(person)))
    return frozenset({*map(_unaccented, names), *parts} - {""})


@cached
def _among(names: frozenset[str], text: str) -> tuple[str, ...]:
    """Those of the unaccented names that occur in the text, the longest first."""
    return tuple(name for name, pattern in _longest_first(names) if pattern.search(text))


@cached
def _longest_first(names: frozenset[str]) -> list[tuple[str, re.Pattern[str]]]:
    return [(name, _compiled(name)) for name in sorted(names, key=lambda n: (-len(n), n))]


@cache
def _plain_letter(letter: str) -> str:
    pieces = unicodedata.normalize("NFKD", letter).translate(_PLAIN_LETTERS)
    return "".join(piece for piece in pieces if not unicodedata.combining(piece))


def _unaccented(text: str) -> str:
    return "".join(map(_plain_letter, text))


@cached
def _compiled(name: str) -> re.Pattern[str]:
    """The regular expression for an unaccented name."""
    # "Ann Lee" is also "ann_lee" and "AnnLee".
    pattern = r"[\W_]*".join(map(re.escape, _WORD.findall(name) or [name]))
    if len(name) > 1:  # Müller is also written Mueller, and Åberg Aaberg.
        pattern = re.sub("(?i)a[ae]?", "a[ae]?", re.sub("(?i)([ou])e?", r"\1e?", pattern))
    # A script without capitals, such as Chinese, may not put spaces around a name either.
    if len(name) < _INSIDE_WORDS and (name.isascii() or name.lower() != name.upper()):
        letter = "[a-z]" if name.isascii() else r"[^\W\d_]"
        edge = _CAMEL_CASE if len(name) > 1 else "(?!)"
        pattern = f"(?:(?<!{letter})|{edge}){pattern}(?:(?!{letter})|{edge})"
        if len(name) == 1:  # Rater "A" is not in "FSC-A" or the well "A1".
            pattern = rf"(?<![\d-]){pattern}(?!\d)"
            pattern = f"(?!(?<= )(?-i:a [a-zA-Z])){pattern}"  # Nor in "draw a tighter gate".
    if name.casefold() in _MARKER_FAMILIES:  # A gap in "CD8" would spell out the name.
        pattern += r"(?!-?\d)"
    return re.compile(pattern, re.IGNORECASE)


@dataclass(frozen=True)
class FreeText:
    """One piece of typed text that a link or report carries."""

    kind: str
    """What it is, such as "Sample" or "Corrective action"."""
    original: str
    shown: str
    """What the reader gets."""


class Redactor:
    """The one way by which free text gets into a link or report that hides names.

    It scrubs each text, or blanks it if it is among `blanked`, and lists it for the sender to look
    over. Texts of one kind that differed still differ, so no two samples or subjects become one.
    """

    def __init__(self, scrub: Scrubber, blanked: Collection[str] = ()) -> None:
        self._scrub, self._blanked = scrub, blanked
        self._shown = defaultdict[str, dict[str, str]](dict)
        self._taken: set[tuple[str, str]] = set()

    def text(self, original: str, kind: str) -> str:
        """A sentence or file name as the reader gets it."""
        return self._redact(original, kind, (), numbered=False)

    def name(self, original: str, kind: str, private: Collection[str] = ()) -> str:
        """A thing's name, less the `private` words. If nothing is left: "Sample 3", for example."""
        return self._redact(original, kind, private, numbered=True)

    def scrub(self, text: str) -> str:
        """The text without hidden names. Unlike `text`, this neither lists nor numbers it."""
        return self._scrub(text)

    @property
    def carried(self) -> list[FreeText]:
        """Every text so far, kind by kind."""
        return [
            FreeText(kind, original, shown)
            for kind, texts in self._shown.items()
            for original, shown in texts.items()
        ]

    def _redact(self, original: str, kind: str, private: Collection[str], *, numbered: bool) -> str:
        known = self._shown[kind]
        if original and original not in known:
            shown = GAP if original in self._blanked else _without(self._scrub(original), private)
            if numbered and shown != original and not words(shown):
                shown = f"{kind} {len(known) + 1}"
            while (kind, shown) in self._taken:
                shown = f"{shown} ({len(known) + 1})"
            known[original] = shown
            self._taken.add((kind, shown))
        return known.get(original, "")


def words(text: str) -> set[str]:
    """The runs of letters and digits in a text, case-folded."""
    return {word.casefold() for word in _WORD.findall(text)}


def _without(text: str, private: Collection[str]) -> str:
    return _WORD.sub(lambda word: GAP if word[0].casefold() in private else word[0], text)
