"""Read a sheet of a workbook."""

import zipfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from .layout import find_table
from .table import Table, TableError, check_size


def read_workbook(path: Path, wanted: Sequence[str]) -> Table:
    """The first visible sheet that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    problems = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(part.file_size for part in archive.infolist()), "unpacked, it")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for sheet in book.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    continue
                content = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                grid = content.to_python(skip_empty_area=False)
                try:
                    table = find_table(enumerate(map(_as_text, grid), 1), wanted)
                    for name in wanted:
                        table.index(name)
                    return table
                except TableError as problem:
                    problems.append((len(grid), f"sheet {sheet.name!r}: {problem}"))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(f"not a readable workbook ({error})") from error
    raise TableError(max(problems, default=(0, "no visible sheet"))[1])


def _as_text(cells: Sequence[object]) -> list[str]:
    return [_cell_text(cell) for cell in cells]


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, float):
        return f"{cell}0" if str(cell)[-4:-3] == "." else str(cell)  # 1.234 could be thousands
    return str(cell)
