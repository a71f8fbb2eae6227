"""Run the timed benchmarks, or the named ones, and write their rows into docs/performance.md."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    "intake", "intake_shapes", "intake_large", "gating", "label_files", "agreement", "fitting",
    "commands", "tables", "views", "serving", "rounds", "classifiers", "cohort",
    "exporting", "attempts", "kills",
)  # fmt: skip
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEAD = "| Benchmark | Work | FlowQA | Peer | Result | Target | |\n|---|---|---|---|---|---|---|\n"


def write(name: str, rows: list[str]) -> None:
    """Replace one benchmark's rows, and keep the others'."""
    before, rest = PAGE.read_text(encoding="utf-8").split(HEAD)
    table, after = f"\n{rest}".split("\n\n", 1)
    kept = [row for row in table.splitlines() if row and not row.startswith(f"| {name} |")]
    ordered = sorted(kept + rows, key=lambda row: BENCHMARKS.index(row.split()[1]))
    PAGE.write_text(before + HEAD + "\n".join(ordered) + "\n\n" + after, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    for name in parser.parse_args().names or BENCHMARKS:
        rows = []
        with tempfile.TemporaryDirectory(prefix="flowqa-benchmark-") as work:
            for row in import_module(f"benchmarks.{name}").rows(Path(work), False):
                rows.append(f"| {name} {row}")
                print(rows[-1], flush=True)
        write(name, rows)


if __name__ == "__main__":
    main()
