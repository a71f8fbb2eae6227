"""FlowJo 10 workspaces (.wsp): each sample's own tree of populations, with FlowJo's counts."""

import re

from lxml import etree
from msgspec.structs import replace

from flowqa.core.strategy import (
    Boolean,
    Gate,
    GateFile,
    Names,
    PlugInParameter,
    Reference,
    SampleHint,
    SampleStrategy,
    Strategy,
    Unsupported,
    axes_of,
)
from flowqa.formats.flowjo.axes import Axes, Matrix
from flowqa.formats.flowjo.gates import doubt_of, read_gate, share_out_quadrants
from flowqa.formats.xml_document import Document
from flowqa.formats.xml_tree import (
    Element,
    Hierarchy,
    NotAGateFile,
    attributes,
    child,
    children,
    count,
    tag,
)

_WEIGHTED = "FlowJo used weighted unmixing, and FlowQA has only ordinary least squares"
_BOOLEANS = ("AndNode", "OrNode", "NotNode")
_REPEATING = ("transforms:spilloverMatrix", "Transformations", "Graph")
_KEPT = 16
"""How many matrices and sets of scales are kept for later samples to share."""


def recognises(root: Element) -> bool:
    """Whether an XML document with this root is a FlowJo 10 workspace."""
    return tag(root) == "Workspace" and child(root, "SampleList") is not None


def read(document: Document, name: str) -> GateFile:
    """Each sample's gates and stored counts. `name` is what messages call the file.

    Raises NotAGateFile for a template, and for a workspace older than FlowJo 9.
    """
    written = document.root.get("flowJoVersion", "10").removeprefix("Version ")[:20]
    version = tuple(map(int, re.findall("[0-9]+", written))) or (10,)
    if version < (9,):
        raise NotAGateFile(
            f"{name} is a FlowJo {written} workspace, which does not save its scales as FlowQA "
            "needs. Open it in FlowJo 10 and save it again."
        )
    matrices: dict[bytes, Matrix] = {}
    known_axes: dict[tuple[bytes, bytes, str, frozenset[str]], Axes] = {}
    entries = []
    for sample in document.samples(_REPEATING):
        node = child(sample, "SampleNode")
        if node is None:
            continue
        keywords = keywords_of(sample)
        matrix, scales = child(sample, "spilloverMatrix"), child(sample, "Transformations")
        derived = list(children(sample, "DerivedParameters", "DerivedParameter"))
        if scales is not None:
            scales[:0] = [scale for one in derived for scale in children(one, "Transform", "*")]
        key = (
            _content(matrix),
            _content(scales),
            keywords.get("$TIMESTEP", ""),
            _amplified(keywords),
        )
        if len(known_axes) > _KEPT:
            known_axes.clear()
            matrices.clear()
        if key[0] not in matrices:
            matrices[key[0]] = Matrix(document.filled(matrix))
        if key not in known_axes:
            known_axes[key] = Axes(matrices[key[0]], document.filled(scales), *key[2:])
        uri = attributes(child(sample, "DataSet")).get("uri", "")
        events = count(node.get("count")) or count(keywords.get("$TOT"))
        hint = SampleHint(uri, node.get("name", ""), keywords, events)
        strategy = _strategy(node, known_axes[key], version, name)
        entries.append(SampleStrategy(replace(strategy, plug_ins=_plug_ins(derived)), hint))
    if not entries:
        raise NotAGateFile(
            f"{name} is a FlowJo template or an empty workspace: it lists no samples. "
            "Apply it to the samples in FlowJo and save it as a .wsp file."
        )
    return GateFile(f"FlowJo {written}", tuple(entries))


def keywords_of(sample: Element) -> dict[str, str]:
    """The FCS keywords that the workspace keeps for a sample, with their names in upper case."""
    return {
        keyword.get("name", "").strip().upper(): keyword.get("value", "").strip()
        for keyword in sample.iter("{*}Keyword")
    }


def _plug_ins(derived: list[Element]) -> tuple[PlugInParameter, ...]:
    return tuple(
        PlugInParameter(one.get("name", ""), file, count(one.get("columnIndex")) or 1)
        for one in derived
        if (file := one.get("importFile"))
    )


def _amplified(keywords: dict[str, str]) -> frozenset[str]:
    """The channels whose $PnG is not 1."""
    return frozenset(
        keywords.get(key[:-1] + "N", "")
        for key, value in keywords.items()
        if key[-1:] == "G" and key[:2] == "$P" and value.rstrip("0") not in ("1", "1.")
    )


def _content(element: Element | None) -> bytes:
    return b"" if element is None else etree.tostring(element)


def _strategy(root: Element, axes: Axes, version: tuple[int, ...], file: str) -> Strategy:
    tree = Hierarchy(file)
    booleans: dict[Names, Element] = {}
    joined: dict[str, list[Names]] = {}

    def descend(element: Element, parent: Names, written: str) -> None:
        for group in children(element, "Subpopulations"):
            for node in group:
                kind, name = tag(node), node.get("name", "")
                drawn = None if kind in _BOOLEANS else child(node, "Gate", "*")
                if kind == "ExternalPopNode" and drawn is None:
                    # A plug-in's own node selects no events. The populations below it do.
                    descend(node, parent, f"{written}{name}/")
                    continue
                if kind not in ("Population", "ExternalPopNode", *_BOOLEANS):
                    continue
                readings = read_gate(drawn, axes, version)
                stored = count(node.get("count"))
                doubt = doubt_of(readings[0], drawn)
                if axes.weighted and any(axis.compensation for axis in axes_of(readings[0])):
                    doubt = _WEIGHTED
                    if stored is None:
                        readings = (Unsupported(f"{_WEIGHTED}, with no count to check it by"),)
                path = tree.add(parent, name, readings, stored, doubt)
                joined.setdefault(written + name, []).append(path)
                if kind in _BOOLEANS:
                    booleans[path] = node
                descend(node, path, f"{written}{name}/")

    descend(root, (), "")
    share_out_quadrants(tree.nodes)
    while booleans:  # Emptied, so that the sample's XML can be freed.
        path, node = booleans.popitem()
        tree.nodes[path] = replace(tree.nodes[path], gate=_boolean(node, path, joined))
    return Strategy(tuple(tree.nodes.values()), axes.shown)


def _boolean(node: Element, path: Names, joined: dict[str, list[Names]]) -> Gate:
    """The gate of an AND, OR or NOT node.

    FlowJo names its inputs by paths joined with "/". Names may hold "/" themselves, so each is
    looked up in `joined` and never split.
    """
    inputs: list[Gate] = []
    for dependent in children(node, "Dependents", "Dependent"):
        name = dependent.get("name", "")
        sibling = "/".join((*path[:-1], name))
        paths = joined.get(name) or joined.get(name.lstrip("/")) or joined.get(sibling, [])
        if len(paths) != 1:
            return Unsupported(f'it is made from "{name}", which is not one population here')
        inputs.append(Reference(paths[0]))
    if not inputs:
        return Unsupported("the workspace does not say what it is made from")
    kind = tag(node)
    return Boolean("and" if kind == "AndNode" else "or", tuple(inputs), inverted=kind == "NotNode")
