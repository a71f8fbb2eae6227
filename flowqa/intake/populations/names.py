"""What a population's name says: which markers, with which sign, or nothing at all."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from flowqa.core.cache import cached

UNNAMED = "Selected"
"""For the one population of a file that does not name it."""

_LETTERS = str.maketrans("αβγδ−–—‐", "abgd----")
_GENERIC = re.compile(
    r"(p|r|g|q|c|pop|population|gate|region|subset|cluster|metacluster|mc|class|label|poly|polygon"
    r"|rect|rectangle|ellipse|new gate|gateset|id|)[ _.-]*\d+([ _.-]+\d+)*"
    r"|((and|or|not|[ ()&|])*[pr]\d+)+\)*"  # Diva's Booleans: "P4 AND NOT(P5)".
    r"|(gate_)?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"
)
# R's make.names turns both "CD4+" and "CD4-" into "CD4.", which then says nothing of the sign.
_MANGLED = re.compile(r"\w[\w.]*(\.\.[\w.]*|(?<=\w)\.)")
_LEVELS = {
    "+": "positive|pos|plus",
    "-": "negative|neg|minus",
    "^": "bright|high|hi",
    "~": "dim|low|lo",
}
# Symbols that change a name's meaning become words, since other symbols are passed over.
_RESPELT = {
    r"\+/-|-/\+|±": " either ",
    r"\|": " or ",
    r"<": " below ",
    r">": " above ",
    r"(?<![\w+-])[!~¬]": "not ",
    r"(?<=[-+])ve\b": "",
    r" ?[(\[]([-+]+|pos\w*|neg\w*|bright|hi|high|dim|lo|low)[)\]]": r" \1",
    r"\bhla[ .]dr": "hla-dr",
    r"\bpd-l(?=\d)": "pdl",
}
# A hyphen that belongs to a name (IL-2, IFN-g, HLA-DR, CD4-FITC, FSC-A) and is no minus sign.
_JOINING = re.compile(r"(?<=[a-z])-(?=\d|(?:[abdghw]|dr)(?![a-z\d]))")
_DYE = re.compile(r"(?<=\d)-(?=(?:fitc|pe|apc|percp|ecd|pc\d|bv\d+|buv\d+|af\d+)\b)")
# "T-cells", but not a marker and its minus sign, as in "IgD-memory".
_HYPHENATED = re.compile(
    r"(?<![^\W_])(?!(?:ig[adegm]|lin|dump|hladr|dr)-)([a-z]+)-(?=[a-z]+(?![-+^~\w]))"
)
_TERM = re.compile(r"([^\W_]+) ?([-+^~]*)")
_MARKER = re.compile(r"[a-z]+\d+[a-z]*|ifn[ag]?|tnfa?|hladr|ig[adegm]")
_SUBSET = re.compile(r"t[hcr]?\d+|[bm]\d")
"""Th1, T4 or M2 looks like a marker, and is another name for the cells that some marker picks."""
_FILLER = {
    "and",
    "cell",
    "cells",
    "gate",
    "gated",
    "population",
    "subset",
    "events",
    "total",
    "comp",
}
_SYNONYMS = {
    "lymph": "lymphocyte",
    "lympho": "lymphocyte",
    "lym": "lymphocyte",
    "mono": "monocyte",
    "gran": "granulocyte",
    "single": "singlet",
    "viable": "live",
    "alive": "live",
    "living": "live",
    "tcell": "t",
    "bcell": "b",
    "tnf": "tnfa",
    "ifny": "ifng",
}
_CLEANING = {"singlet", "live", "time", "clean", "doublet", "debri", "bead", "dump"}


Term = tuple[str, str]
_OTHER_SIDES = {"+": "-", "-": "+^", "^": "-~", "~": "^"}


@dataclass(frozen=True)
class Meaning:
    """What a population's name says, in a form that is equal for two spellings of it."""

    terms: frozenset[Term]
    """Words, each with "+", "-", "^" (high) or "~" (low). A bare word counts as "+"."""
    generic: bool
    """Whether a program made the name up (P4, cluster 7), so that it says nothing."""

    @property
    def markers(self) -> set[str]:
        """The words of the name that look like markers, such as "cd4"."""
        words = () if self.generic else (word for word, _ in self.terms)
        return {word for word in words if _MARKER.fullmatch(word) and not _SUBSET.fullmatch(word)}

    @property
    def cleaning(self) -> bool:
        """Whether the gate only drops doublets, dead cells and the like."""
        return any(word in _CLEANING for word, _ in self.terms)


@cached
def meaning(name: str) -> Meaning:
    """Read a name, whatever its case, accents, Greek letters and way of writing signs."""
    text = unicodedata.normalize("NFKD", name).casefold().translate(_LETTERS)
    text = "".join(c for c in text if not unicodedata.combining(c)).strip()
    if _GENERIC.fullmatch(text) or (_MARKER.search(text) and _MANGLED.fullmatch(text)):
        return Meaning(frozenset({(text, "+")}), generic=True)
    terms = _terms(text)
    if any(_MARKER.fullmatch(word) for word, _ in terms):
        terms -= {("t", "+")}  # "CD4 T cells" is "CD4+".
    return Meaning(frozenset(terms or {(text, "+")}), generic=False)


def path_meaning(path: tuple[str, ...]) -> tuple[Meaning, ...]:
    """Equal for two spellings of one path, such as Lymphs/CD4 and Lymphocytes/CD4+."""
    return tuple(map(meaning, path))


def bare_meaning(path: tuple[str, ...]) -> tuple[Meaning, ...]:
    """`path_meaning` without the cleaning steps above the population, such as Singlets."""
    *above, name = path_meaning(path)
    return *(step for step in above if not step.cleaning), name


def _terms(text: str) -> set[tuple[str, str]]:
    """The words of a case-folded name, each with its sign, without filler words."""
    text = re.sub(r"^q\d+(-\d+)?\s*:", "", text).replace("_", " ")
    for pattern, spelling in _RESPELT.items():
        text = re.sub(pattern, spelling, text)
    for greek in ("alpha", "beta", "gamma"):
        text = re.sub(rf"[ -]?{greek}", greek[0], text)
    text = re.sub(r"\b(cd|il) (?=\d)", r"\1", text)
    for sign, words in _LEVELS.items():
        text = re.sub(
            rf"(?:(?<=\d)|(?<=\d[a-z])|(?<=\dr[ao])|[ -])(?:{words})(?![a-z])", sign, text
        )
    text = re.sub(r"\bnon-", "non ", text)
    text = _DYE.sub(" ", _JOINING.sub("", text))
    text = _HYPHENATED.sub(r"\1 ", text).replace("comp-", "")
    # "not CD4+CD8+" need not mean CD4-CD8+, so there the word stays.
    if not (text.startswith("not ") and len(_MARKER.findall(text)) > 1):
        text = re.sub(r"\b(?:non|not)[ -]+([^\W_]+)\+?", r"\1-", text)
    terms = set()
    for word, signs in _TERM.findall(text):
        if word not in _FILLER or signs:
            word = re.sub(r"(?<=[a-z]{3})s$", "", word)
            # FlowJo names a NOT gate by adding a minus: "CD4+-", and "CD4--" for its opposite.
            sign = {"++": "^", "--": "+"}.get(signs[-2:], signs[-1:] or "+")
            terms.add((_SYNONYMS.get(word, word), sign))
    return terms


def opposite(a: Meaning, b: Meaning) -> bool:
    """Whether the names put one marker on different sides, as CD4+ and CD4- do."""
    return not opposing_terms(a.terms - b.terms).isdisjoint(b.terms - a.terms)


def opposing_terms(terms: Iterable[Term]) -> set[Term]:
    """The same words on the other side: "cd4" with "-" for "cd4" with "+"."""
    return {(word, other) for word, sign in terms for other in _OTHER_SIDES.get(sign, "")}


def other_markers(a: Meaning, b: Meaning) -> bool:
    """Whether both names give markers and share none, as CD4+ and CD8+ do."""
    return bool(a.markers and b.markers and not a.markers & b.markers)
