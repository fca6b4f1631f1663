"""A benchmark's results, and their forms: Markdown tables, JSON files and regions of docs/internals/performance.md."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bar:
    """A bar of the chart. Bars with the same `panel`, which is its title, share a scale."""

    panel: str
    label: str
    value: float
    text: str  # The value as it is printed.


@dataclass(frozen=True)
class Row:
    """One measurement. `met` is None if it has no target."""

    what: str
    measured: str
    peer: str = ""
    target: str = ""
    met: bool | None = None
    bars: Sequence[Bar] = ()


def table(rows: Sequence[Row], *, with_targets: bool) -> str:
    """A Markdown table, without the columns that no row fills."""
    columns = {
        "What": [row.what for row in rows],
        "Measured": [row.measured for row in rows],
        "Peer": [row.peer for row in rows],
    }
    if with_targets:
        verdicts = {True: "met", False: "**missed**", None: ""}
        columns["Target"] = [row.target for row in rows]
        columns["Result"] = [verdicts[row.met] for row in rows]
    filled = [[heading, "---", *cells] for heading, cells in columns.items() if any(cells)]
    lines = (" | ".join(cell.replace("|", r"\|") for cell in line) for line in zip(*filled, strict=True))
    return "".join(f"| {line} |\n" for line in lines)


def save(path: Path, rows: Sequence[Row], machine: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "rows": [asdict(row) for row in rows]}, indent=2) + "\n")


def load(path: Path) -> tuple[list[Row], str]:
    """Returns what save() was given."""
    saved = json.loads(path.read_text())
    return [Row(**{**row, "bars": [Bar(**bar) for bar in row["bars"]]}) for row in saved["rows"]], saved["machine"]


def replace_region(document: str, name: str, text: str) -> str:
    """Puts `text` between the lines <!-- bench:NAME --> and <!-- /bench:NAME -->."""
    start, end = f"<!-- bench:{name} -->\n", f"<!-- /bench:{name} -->"
    pattern = f"{re.escape(start)}.*?{re.escape(end)}"
    replaced, count = re.subn(pattern, lambda _: f"{start}{text}\n{end}", document, flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"expected one region from {start.strip()} to {end}, found {count}")
    return replaced
