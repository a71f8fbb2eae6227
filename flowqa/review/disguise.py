"""Take hidden raters' names, and the words that only one of them used, out of a run's own text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

GAP = "…"
_WORD = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]{3,}")
_MARKER_FAMILIES = ("cd", "il", "fl", "ccr")
_INSIDE_WORDS = 4
"""A name this long is also found inside a word. A shorter one would be found everywhere."""


class Scrubber:
    def __init__(self, names: Iterable[str], people: Iterable[str]) -> None:
        """`people` are those of the names whose parts, such as a surname, give them away too."""
        parts = {part for person in people for part in _LETTERS.findall(person)}
        patterns = []
        for name in sorted({*names, *parts}, key=len, reverse=True):
            # "Ann Lee" is also "ann_lee" and "AnnLee".
            pattern = r"[\W_]*".join(map(re.escape, _WORD.findall(name) or [name]))
            if len(name) < _INSIDE_WORDS:
                pattern = rf"(?<![^\W\d_]){pattern}(?![^\W\d_])"
            if len(name) == 1:  # Rater "A" is not in "FSC-A" or the well "A1".
                pattern = rf"(?<![\d-]){pattern}(?!\d)"
            if name.casefold() in _MARKER_FAMILIES:  # A gap in "CD8" would spell out the name.
                pattern += r"(?!-?\d)"
            patterns.append(pattern)
        self._names = re.compile("|".join(filter(None, patterns)) or "(?!)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._names.sub(GAP, text)


def words(text: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(text)}


def without(text: str, private: set[str]) -> str:
    return _WORD.sub(lambda word: GAP if word[0].casefold() in private else word[0], text)


def distinct(names: Sequence[str], kind: str) -> list[str]:
    """Number the names of which nothing is left, and those that have become the same."""
    counts = Counter(names)
    return [
        f"{kind} {at}" if not words(name) else f"{name} ({at})" if counts[name] > 1 else name
        for at, name in enumerate(names, 1)
    ]
