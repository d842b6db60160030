"""A section's result as plain data, and as a block of the manual's page."""

import fcntl
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from experiments.papers import markdown

Table = dict[str, Any]


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """A cell is text, a number, None or the result of `judged`."""
    return {"caption": caption, "header": list(header), "rows": [list(row) for row in rows]}


def judged(value: float, least: float | None = None, most: float | None = None) -> dict[str, Any]:
    """A figure with its target."""
    met = (least is None or value >= least) and (most is None or value <= most)
    return {"value": float(value), "least": least, "most": most, "met": bool(met)}


def _cell(cell: Any) -> str:
    if isinstance(cell, dict):
        least, most = (cell[end] is not None and _cell(cell[end]) for end in ("least", "most"))
        target = f"{least} to {most}" if least and most else f"≥ {least}" if least else f"≤ {most}"
        return f"{_cell(cell['value'])} ({target}: {'met' if cell['met'] else '**missed**'})"
    if cell is None or isinstance(cell, str):
        return cell or "–"
    return f"{cell:,.0f}" if math.isfinite(cell) and abs(cell) >= 999.5 else f"{cell:.3g}"


def block(result: dict[str, Any]) -> list[str]:
    """The paragraphs and tables that show a section's result."""
    cells = [cell for one in result["tables"] for row in one["rows"] for cell in row]
    verdicts = [cell["met"] for cell in cells if isinstance(cell, dict)]
    parts = [
        f"`{result['command']}` took {result['seconds']:.0f} s on {result['hardware']}, with "
        f"{result['versions']}."
        + (f" Targets met: {sum(verdicts)} of {len(verdicts)}." if verdicts else "")
    ]
    for one in result["tables"]:
        rows = [list(map(_cell, row)) for row in one["rows"]]
        parts += [one["caption"], markdown.table(one["header"], rows)]
    return parts


def rewrite(page: Path, section: str, result: dict[str, Any]) -> None:
    with page.open("r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # sections may run side by side
        text = markdown.with_block(file.read(), section, block(result))
        file.seek(0)
        file.write(text)
        file.truncate()
