"""The work of `flowqa import`."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from flowqa.api.importing import publish, with_mapping
from flowqa.cli.progress import progress_bar
from flowqa.intake import summary
from flowqa.intake.choices import Choices
from flowqa.intake.plan import check_ready, discard, prepare
from flowqa.runtime.progress import part
from flowqa.store import Store
from flowqa.store.people import account


def import_files(
    paths: Sequence[Path],
    run: str,
    algorithms: Iterable[str],
    mapping: Path | None,
    fields: dict[str, Any],
    *,
    dry_run: bool,
) -> None:
    """Import with those `fields` of `Choices`, and print what was taken in and what was not."""
    store, choices = Store(), with_mapping(Choices(**fields), algorithms, mapping)
    store.database.linger = math.inf  # Each step would open it again.
    with progress_bar() as progress:
        plan = prepare(store, run, paths, choices, part(progress, 0.0, 0.8))
        click.get_current_context().call_on_close(lambda: discard(store, plan))
        check_ready(plan)
        saved = None if dry_run else publish(store, plan, account(), part(progress, 0.8, 1.0))
    for notice in summary.notices(plan):
        click.echo(f"{'Note' if notice.level == 'note' else 'Left out'}: {notice.text}", err=True)
    if saved is None:
        click.echo(f"Nothing was saved. {run} would have {summary.headline(plan)}.")
    elif plan.changes:
        click.echo(f"{saved.name}, revision {saved.number}: {summary.headline(plan)}.")
    else:
        click.echo(f"{saved.name} already has all of this, and stays at revision {saved.number}.")
    for line in summary.lines(store, plan):
        click.echo(line)
