"""Finding names in free text, and keeping them out of every field of a revision."""

import unicodedata

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from flowqa.core.model import Settings
from flowqa.review import Review
from flowqa.review.blinding.redact import Redactor, Scrubber
from flowqa.review.blinding.review import hide_names, preview
from tests.runs import call, make_review, make_sample

PEOPLE = ["Ann Lee", "JD", "A", "CD", "Wei Li", "Jörg Müller", "Schroeder", "Łukasz Weiß", "王芳"]
PEOPLE += ["Åsa Søgaard", "May Ng", "Zoe Nunez", "Ян Ли"]
SCRUB = Scrubber([*PEOPLE, "CD4 model"], PEOPLE)


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("tube_annlee.fcs", "tube_….fcs"),
        ("LEE 2", "… 2"),
        ("JD_03 adjd", "…_03 adjd"),
        ("gated by A, FSC-A, well A1, IgA", "gated by …, FSC-A, well A1, IgA"),
        ("CD8+/IL-2 by CD, JD2", "CD8+/IL-2 by …, …2"),
        ("Li_2, tubeLi, LiRedo, 由Li做", "…_2, tube…, …Redo, 由…做"),
        ("Muller, MUELLER, müller, joerg", "…, …, …, …"),
        (unicodedata.normalize("NFD", "é Müller é"), unicodedata.normalize("NFD", "é … é")),
        ("Schröder and schroder", "… and …"),
        ("lukasz, Aasa, WEISS, Soegaard, Sogard", "…, …, …, …, …"),
        ("Zoë Núñez's µl", "…'s µl"),
        ("王芳的样本", "…的样本"),
        ("Ли, Лимфоциты", "…, Лимфоциты"),
        ("fleet channel CD4+ Live Singlets IFNg", "fleet channel CD4+ Live Singlets IFNg"),
    ],
)
def test_names_are_found_as_people_write_them(text, scrubbed):
    assert SCRUB(text) == scrubbed


@given(st.text(min_size=1, max_size=12), st.text(max_size=12))
def test_any_name_and_text_can_be_scrubbed(name, text):
    assert Scrubber([], [])(text) == text
    scrubbed = Scrubber([name], [name])(f"{text} {name}")
    assert not name.isalpha() or scrubbed.endswith("…")


@given(st.sets(st.lists(st.sampled_from(["Li", "JD", "x", "(2)", "Sample", "2"])).map(" ".join)))
def test_names_that_differed_still_differ(names):
    redactor = Redactor(SCRUB, blanked={"x"})
    assert len({redactor.name(name, "Sample") for name in sorted(names)}) == len(names)


class Remark(msgspec.Struct, frozen=True):
    text: str
    about: str


class LaterSettings(Settings, frozen=True):
    remarks: dict[str, tuple[Remark, ...]] = msgspec.field(default_factory=dict)


def test_a_field_that_is_added_to_the_model_is_scrubbed_and_listed_unasked(store):
    work = {"s": [call(("cells",), [1, 0, 0])]}
    named = make_review(store, [make_sample(store, "s", 3)], {"Quillon": work, "Vexmoor": work})
    remarks = (Remark("Quillon asked", named.rater("Quillon").id), Remark("for Q", "s"))
    contents = replace(named.contents, settings=LaterSettings(remarks={"Quill": remarks}))
    review = Review(store, replace(named.revision, contents=contents))

    listed = {text.original: text.shown for text in preview(review, None).carried}
    assert listed.items() >= {"Quillon asked": "… asked", "Quill": "Quill"}.items()
    hidden = hide_names(review, None, "seed", blanked={"Quill", "for Q"})
    [(first, second)] = hidden.settings.remarks.values()
    assert (first.text, second) == ("… asked", Remark("…", "s"))
    assert first.about in hidden.voters
    assert b"Quill" not in msgspec.json.encode(hidden.revision)


def test_a_rater_named_by_a_letter_is_not_the_article():
    scrub = Scrubber(["A"], ["A"])
    assert (
        scrub("Draw a tighter gate, as A did in a.wsp") == "Draw a tighter gate, as … did in ….wsp"
    )


def test_readers_who_share_a_search_each_keep_only_their_own_name():
    everyone, text = {"Ann Lee", "Bo Lee", "Carl Ode"}, "Ann Lee, Bo and Carl"
    for reader in sorted(everyone):
        others = everyone - {reader}
        assert Scrubber(others, others, [reader])(text) == Scrubber(others, others)(text)
    others = {"Bo Lee", "Carl Ode"}
    assert Scrubber(others, others, ["Ann Lee"])(text) == "Ann …, … and …"
