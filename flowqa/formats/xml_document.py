"""Safe XML parsing: entities are refused, and nothing outside the file is ever read."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from lxml import etree

from flowqa.core.errors import InputError
from flowqa.formats.xml_tree import Element, tag

_WIDE = {b"\xff\xfe": "UTF-16LE", b"\xfe\xff": "UTF-16BE"}
"""By byte-order mark, which outranks the declaration: editors leave that as it was."""
_CONTROL = bytes(set(range(32)) - set(b"\t\n\r"))
_CONTROL_REFERENCE = re.compile(
    rb"&#(?:[0-8]|1[124-9]|2[0-9]|3[01]|x0?[0-8bcef]|x1[0-9a-f]);", re.I
)
_COPY = "flowqa-copy"


class Document:
    """An XML file that is parsed only as far as it is read.

    A whole tree takes twenty times the memory of its file, so workspaces are read one sample at a
    time. Raises InputError for a file that is damaged or defines entities.
    """

    def __init__(self, data: bytes, name: str) -> None:
        if not data:
            raise InputError(f"{name} is empty. Save or export it again.")
        if data[:2] not in _WIDE:
            # FlowJo copies FCS keywords as they are, with control characters that XML forbids.
            data = _CONTROL_REFERENCE.sub(b"", data.translate(None, _CONTROL)).lstrip()
        self._data, self._name = data, name
        self._copied: dict[str, bytes] = {}
        parts = _parts(data, name)
        first = next(parts)
        self._parts: Iterator[Element] = chain([first], parts)
        self.root: Element = first.getroottree().getroot()
        """With its content up to a workspace's first sample."""
        definitions: Any = first.getroottree().docinfo.internalDTD
        if definitions is not None and definitions.entities():
            raise InputError(
                f"{name} defines XML entities, which no gating program writes. Export it again."
            )

    def whole(self) -> Element:
        """Parse the rest of the file, and give its root."""
        *_, root = self._parts
        return root

    def samples(self, repeating: Sequence[str] = ()) -> Iterator[Element]:
        """A workspace's samples. Each is emptied once the next has been read.

        Over half of a workspace can be the same few elements, written again for each sample.
        `repeating` gives their tags as the file writes them. An exact copy of an earlier one is
        not parsed, and stays empty unless it is given to `filled`.
        """
        if repeating:
            self._parts = _parts(self._without_copies(repeating), self._name)
        # By then the caller's variables have moved on. lxml frees elements that nothing refers to
        # much sooner than it detaches those that something does.
        previous = None
        for part in self._parts:
            if part.getparent() is not None:
                yield part
                if previous is not None:
                    previous.clear()
                previous = part

    def filled(self, element: Element | None) -> Element | None:
        """The element, with its attributes and children back if `samples` left it empty."""
        if element is not None and (text := self._copied.get(element.get(_COPY, ""))):
            spaces: Any = element.nsmap
            scope = etree.tostring(etree.Element("scope", nsmap=spaces))
            [copy] = Document(b"%s>%s</scope>" % (scope[:-2], text), self._name).whole()
            element.attrib.update(copy.items())
            element.extend(copy)
        return element

    def _without_copies(self, tags: Sequence[str]) -> bytes:
        """The file with an empty, numbered element for each copy of one with such a tag."""
        start_tag = re.compile(rf"<({'|'.join(tags)})(?:\s[^<>]*)?(?<!/)>".encode())
        data, view = self._data, memoryview(self._data)
        stand_ins: dict[bytes, bytes] = {}
        pieces: list[bytes | memoryview] = []
        kept = end = 0
        while found := start_tag.search(data, end):
            start, end_tag = found.start(), b"</%s>" % found[1]
            end = data.find(end_tag, found.end()) + len(end_tag)
            if end < found.end() + len(end_tag):
                break
            text = data[start:end]
            if stand_in := stand_ins.get(text):
                pieces += view[kept:start], stand_in
                kept = end
            # `filled` knows no encoding, and of nested elements this is not the whole.
            elif text.isascii() and not start_tag.search(text, 1):
                number = str(len(self._copied))
                self._copied[number] = text
                lines = "\n" * text.count(b"\n")  # An error still names the right line.
                stand_ins[text] = f'<{found[1].decode()} {_COPY}="{number}"{lines}/>'.encode()
        return b"".join([*pieces, view[kept:]]) if pieces else data


def _parts(data: bytes, name: str) -> Iterator[Element]:
    """Each `Sample` of the root's `SampleList` as it ends, and then the root."""
    ends = etree.iterparse(
        io.BytesIO(data), tag="{*}Sample", resolve_entities=False, no_network=True,
        remove_comments=True, remove_pis=True, remove_blank_text=True, collect_ids=False,
        encoding=_WIDE.get(data[:2]),
    )  # fmt: skip
    try:
        for _, element in ends:
            if [tag(above) for above in element.iterancestors()][:-1] == ["SampleList"]:
                yield element
    except (etree.XMLSyntaxError, ValueError) as error:
        if getattr(error, "code", None) == etree.ErrorTypes.NS_ERR_UNDEFINED_NAMESPACE:
            raise InputError(
                f"{name} has lost its XML namespaces, as text does that is copied from a browser. "
                "Send the file itself as the program saved it: from FlowJo, the .wsp file."
            ) from error
        raise InputError(
            f"{name} is damaged, cut short or nested too deeply ({str(error)[:150]}). "
            "Save or export it again."
        ) from error
    yield ends.root
