"""One sheet of an Excel workbook."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from dynamop.files.grid import GridReader, Rows
from dynamop.model.errors import import_extra
from dynamop.model.text import did_you_mean

# calamine holds a sheet in memory, blank cells and all.
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
_BATCH_CELLS = 50_000
_extent = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"').search


def _text(cell: Any) -> str:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).lower() if type(cell) is bool else str(cell)


class XlsxReader(GridReader):
    def prepare(self) -> None:
        calamine = import_extra("python_calamine", "xlsx")
        self._last_native: dict[int, int] = {}  # For each column, the last line with a cell that is not text.
        try:
            self._check_size()
            book = calamine.CalamineWorkbook.from_filelike(self.input.rewound())
            self._sheet = self._choose_sheet(book, calamine)
        except (calamine.CalamineError, zipfile.BadZipFile) as error:
            cause = "it is not an xlsx workbook, or it is damaged or has a password"
            raise self.input.error(cause, "Save it again as .xlsx, or check --input-format") from error

    def _check_size(self) -> None:
        with zipfile.ZipFile(self.input.rewound()) as archive:
            cells = 0
            for name in archive.namelist():
                if "worksheets/" in name and (extent := _extent(archive.open(name).read(4096))):
                    width = sum((letter - 64) * 26**at for at, letter in enumerate(extent[1][::-1]))
                    cells = max(cells, width * int(extent[2]))
            if cells > MAX_CELLS or sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                cause = f"it spans over {MAX_CELLS:,} cells, or unpacks to over {MAX_UNPACKED_BYTES:,} bytes"
                raise self.input.error(cause, "Save the sheet as CSV")

    def _choose_sheet(self, book: Any, calamine: Any) -> Any:
        asked, names = self._typing.options.sheet, book.sheet_names
        if asked and asked not in names:
            next_step = did_you_mean(asked, names, f"Choose from {', '.join(names)}")
            raise self.input.error(f"it has no sheet named {asked}", next_step)
        shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name) for name in ([asked] if asked else shown))
        filled = list(itertools.islice((sheet for sheet in sheets if sheet.height), 2))
        if len(filled) > 1:
            raise self.input.error(f"it has several sheets: {', '.join(shown)}", "Choose one with --sheet")
        return filled[0] if filled else None

    def rows(self) -> Iterator[Rows]:
        if self._sheet is None:
            return
        numbered = enumerate(self._sheet.iter_rows(), 1)
        while part := list(itertools.islice(numbered, max(1, min(4000, _BATCH_CELLS // self._sheet.width)))):
            lines, rows = [], []
            for line, cells in part:
                for at, cell in enumerate(cells):
                    if type(cell) is not str:
                        cells[at], self._last_native[at] = _text(cell), line
                if "".join(cells).strip():
                    lines.append(line)
                    rows.append(cells)
            yield lines, rows, part[-1][0] / (self._sheet.end[0] + 1)

    def surveyed(self, names: list[str]) -> None:
        for at, name in enumerate(names):
            self._typing.surveys[name].is_saved_as_text = self._last_native.get(at, 0) <= self._header[0]
