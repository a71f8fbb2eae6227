"""Putting a sample sheet onto a run's samples."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from flowqa.errors import InputError
from flowqa.formats.sample_sheet import for_samples, read_sample_sheet
from flowqa.model import Contents, Sample
from flowqa.words import listed

_DESIGN = ("subject", "class", "control", "visit", "excluded")


def described(samples: Sequence[Sample], source: Path | bytes, name: str) -> list[Sample]:
    """The samples, with the sheet's columns as their metadata. The rest are marked as excluded."""
    sheet = read_sample_sheet(source, name)
    names = [sample.name for sample in samples]
    paired = for_samples({row: {"row": row} for row in sheet}, names)
    rows = {sample: found["row"] for sample, found in paired.items()}
    if unknown := sorted(sheet.keys() - rows.values()):
        raise InputError(
            f"{name} names {listed(unknown)}, but the run has no such sample, or several. Import "
            f"the file or correct the sheet. The run's samples are {listed(names)}."
        )
    if not sheet:
        raise InputError(f"{name} lists no samples. Give it a row for each.")
    if nameless := [row for row, columns in sheet.items() if not columns.get("subject")]:
        raise InputError(f'{name} gives no subject for {listed(nameless)}. Fill in "subject".')
    return [_described(s, sheet[rows[s.name]]) if s.name in rows else _excluded(s) for s in samples]


def _excluded(sample: Sample) -> Sample:
    """It keeps its subject from an earlier sheet, which training and intervals still need."""
    if "subject" not in sample.metadata:
        return sample
    return replace(sample, metadata=sample.metadata | {"excluded": "true"})


def _described(sample: Sample, columns: dict[str, str]) -> Sample:
    # An empty class asks for a prediction, so an earlier sheet's class must not show through.
    earlier = {key: value for key, value in sample.metadata.items() if key not in _DESIGN}
    return replace(sample, metadata=earlier | columns)


def with_metadata(contents: Contents, described: Sequence[Sample]) -> Contents:
    metadata = {sample.id: sample.metadata for sample in described}
    samples = (replace(s, metadata=metadata.get(s.id, s.metadata)) for s in contents.samples)
    return replace(contents, samples=tuple(samples))
