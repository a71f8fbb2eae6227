"""The command that takes files in."""

import gc
from functools import partial
from pathlib import Path
from typing import Any

import click

from flowqa.cli import actions


def _renames(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("write it as OLD=NEW.")
    return dict(pair.split("=", 1) for pair in given)


def _raters(flag: str, about: str) -> Any:
    return click.option(flag, multiple=True, metavar="RATER", help=about)


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option("--run", required=True, metavar="NAME", help="A new run, or one to add to.")
@_raters("--algorithm", "This rater is an algorithm: scored, but with no vote.")
@_raters("--expert", "This rater votes, though an earlier run has them as an algorithm.")
@click.option(
    "--rater",
    "raters",
    multiple=True,
    metavar="OLD=NEW",
    callback=_renames,
    help="Name a rater, or say who a name in doubt is.",
)
@_raters("--replace", "These files replace all of this rater's earlier work.")
@_raters("--repeat", "These files are this rater's repeat gating.")
@click.option("--mapping", type=Path, metavar="FILE", help="A table of names and pairings.")
@click.option("--threshold", default=0.5, show_default=True, help="The probability that means in.")
@click.option(
    "--first-event",
    type=click.IntRange(0, 1),
    metavar="0|1",
    help="Where event numbers start, if they do not show it.",
)
@click.option(
    "--rater-columns", metavar="POPULATION", help="In-or-out columns are raters, all on this one."
)
@click.option("--simulated", is_flag=True, help="Label the run as simulated data.")
@click.option("--skip-broken", is_flag=True, help="Go on without files that cannot be used.")
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and save nothing.")
def import_(
    paths: tuple[Path, ...],
    run: str,
    algorithm: tuple[str, ...],
    expert: tuple[str, ...],
    replace: tuple[str, ...],
    repeat: tuple[str, ...],
    mapping: Path | None,
    dry_run: bool,
    **fields: Any,
) -> None:
    """Import files, folders or ZIPs: events, gates, labels and counts.

    Certain matches of samples and populations are taken, and the rest are listed.
    """
    fields["modes"] = dict.fromkeys(replace, "replace") | dict.fromkeys(repeat, "repeat")
    fields["kinds"] = dict.fromkeys(expert, "expert")
    if both := {name.casefold() for name in expert} & {name.casefold() for name in algorithm}:
        raise click.UsageError(f"{both.pop()} cannot be both --expert and --algorithm.")
    # An import keeps nearly all that it makes, so most searches of that for garbage are wasted.
    click.get_current_context().call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(10_000)
    actions.intake.import_files(paths, run, algorithm, mapping, fields, dry_run=dry_run)


COMMANDS = [import_]
