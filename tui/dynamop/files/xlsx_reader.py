"""One sheet of an Excel workbook."""

import datetime
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from dynamop.files.columns import may_be_thousands
from dynamop.files.grid import ROWS_SEARCHED, GridReader, Rows, find_header
from dynamop.files.stores import CHUNK_BYTES
from dynamop.model.errors import import_extra
from dynamop.model.text import did_you_mean

# calamine holds a sheet in memory, blank cells and all.
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
_BATCH_CELLS = 50_000
_filled_cells = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>').findall
_has_no_value = re.compile(rb' t="e"[ >]|</f>(?:</c>|<v ?/>|<v></v>)').search


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _text(cell: Any) -> str:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).lower() if type(cell) is bool else str(cell)


class XlsxReader(GridReader):
    _sheet: Any = None

    def prepare(self) -> None:
        calamine = import_extra("python_calamine", "xlsx")
        self._last_native: dict[int, int] = {}  # For each column, the last line with a cell that is not text.
        self._last_number: dict[int, int] = {}
        self._has_unsure_text: set[int] = set()  # Columns with text such as 1.200.
        try:
            self._look_over()
            book = calamine.CalamineWorkbook.from_filelike(self.input.rewound())
            self._sheet = self._choose_sheet(book, calamine)
        except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
            cause = "it is not an xlsx workbook, or it is damaged or has a password"
            raise self.input.error(cause, "Save it again as .xlsx, or check --input-format") from error

    def _look_over(self) -> None:
        """Find what calamine would run out of memory on, or pass over in silence."""
        with zipfile.ZipFile(self.input.rewound()) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise self.input.error(
                    f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes", "Save the sheet as CSV"
                )
            for name in (name for name in archive.namelist() if "worksheets/" in name):
                width, tail = 0, b""
                with archive.open(name) as sheet:
                    for chunk in iter(partial(sheet.read, CHUNK_BYTES), b""):
                        text, tail = tail + chunk, chunk[-100:]
                        if _has_no_value(text):
                            self.warnings = [
                                f"{self.name} has errors or formulas with no result. They count as blank."
                            ]
                        cells = _filled_cells(text)
                        width = max([width, *map(_column_number, {letters for letters, _ in cells})])
                        if cells and width * int(cells[-1][1]) > MAX_CELLS:
                            raise self.input.error(
                                f"a sheet spans over {MAX_CELLS:,} cells", "Save it as CSV"
                            )

    def close(self) -> None:
        self._sheet = None
        super().close()

    def _choose_sheet(self, book: Any, calamine: Any) -> Any:
        asked, names = self._typing.options.sheet, book.sheet_names
        if asked and asked not in names:
            next_step = did_you_mean(asked, names, f"Choose from {', '.join(names)}")
            raise self.input.error(f"it has no sheet named {asked}", next_step)
        shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in ([asked] if asked else shown)
        )
        filled = [sheet for sheet in sheets if sheet.height]
        if len(filled) > 1:
            filled = [sheet for sheet in filled if self._has_keys(sheet)]
            if len(filled) != 1:
                raise self.input.error(
                    f"it has several sheets: {', '.join(shown)}", "Choose one with --sheet"
                )
            self.warnings = [
                *self.warnings,
                f"Only the sheet {filled[0].name} has the keys, and only it is read.",
            ]
        return filled[0] if filled else None

    def _has_keys(self, sheet: Any) -> bool:
        first = enumerate(itertools.islice(sheet.iter_rows(), ROWS_SEARCHED), 1)
        return find_header([(line, list(map(_text, cells))) for line, cells in first], self._typing)[1]

    def rows(self) -> Iterator[Rows]:
        if (sheet := self._sheet) is None:
            return
        numbered = enumerate(sheet.iter_rows(), 1)
        while part := list(itertools.islice(numbered, max(1, min(4000, _BATCH_CELLS // sheet.width)))):
            lines, rows = [], []
            for line, cells in part:
                for at, cell in enumerate(cells):
                    if type(cell) is not str:
                        cells[at], self._last_native[at] = _text(cell), line
                        if type(cell) in (float, int):
                            self._last_number[at] = line
                    elif may_be_thousands(cell):
                        self._has_unsure_text.add(at)
                if "".join(cells).strip():
                    lines.append(line)
                    rows.append(cells)
            yield lines, rows, part[-1][0] / (sheet.end[0] + 1)

    def surveyed(self, names: list[str]) -> None:
        for at, name in enumerate(names):
            is_text = self._last_native.get(at, 0) <= self._header[0]
            survey = self._typing.surveys[name]
            survey.is_saved_as_text |= (is_text and bool(survey.samples)) or at in self._has_unsure_text
            is_text_key = self._typing.named_type(name, None) == ("S", "a key")
            if is_text_key and self._last_number.get(at, 0) > self._header[0]:
                self.warnings = [
                    *self.warnings,
                    f"{name} is a text key, but has number cells. Their format is not read, so one shown "
                    "as 00123 becomes 123. To keep such zeros, save the sheet as CSV.",
                ]
