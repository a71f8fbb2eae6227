"""Adding to a run an algorithm whose calls FlowQA made: a trained model, or a cohort's clusters."""

from collections.abc import Iterable, Mapping

from flowqa.errors import InputError
from flowqa.intake.ready_made import add_rater, rater_id
from flowqa.model import Contents, Rater, new_id
from flowqa.store import Store
from flowqa.store.calls import Packed


def free_name(contents: Contents, name: str) -> str:
    """An algorithm of FlowQA's own is replaced, but never a person's or an upload's work."""
    if not (name := name.strip()):
        raise InputError("The algorithm needs a name.")
    for rater in contents.raters:
        if rater.name.casefold() == name.casefold() and not rater.details:
            raise InputError(f'This run already has a rater "{rater.name}". Choose another name.')
    return name


def store_gatings(store: Store, made: Iterable[tuple[str, Packed]]) -> dict[str, str]:
    """Store each sample's calls. Gives the gatings' ids, by the samples'."""
    called = {sample: packed for sample, packed in made if packed.infos}
    ids = {sample: new_id() for sample in called}
    store.calls.put({ids[sample]: packed for sample, packed in called.items()})
    return ids


def with_algorithm(
    store: Store,
    contents: Contents,
    name: str,
    details: dict[str, str],
    gatings: Mapping[str, str],
    model: str | None = None,
) -> Contents:
    """The run may have changed while the calls were made, so name and samples are checked anew."""
    name, present = free_name(contents, name), {sample.id for sample in contents.samples}
    rater = Rater(rater_id(store, contents, name), name, "algorithm", details, model)
    return add_rater(store, contents, rater, {s: g for s, g in gatings.items() if s in present})
