"""One sheet of an Excel workbook."""

import datetime
import itertools
import zlib
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from dynamop.files.tabular.cells import may_be_thousands
from dynamop.files.tabular.grid import ROWS_SEARCHED, GridReader, Rows, find_header
from dynamop.files.tabular.xlsx_scan import Scan, as_code, scan_sheet
from dynamop.model.errors import import_extra
from dynamop.model.text import did_you_mean

# calamine holds a sheet in memory, blank cells and all.
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
_BATCH_CELLS = 50_000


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
        self._has_unsure_text: set[int] = set()  # Columns with text such as 1.200.
        try:
            with ZipFile(self.input.rewound()) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    cause = f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes"
                    raise self.input.error(cause, "Save the sheet as CSV")
                book = calamine.CalamineWorkbook.from_filelike(self.input.rewound())
                shown = [
                    s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible
                ]
                self._sheet, scan = self._choose_sheet(archive, book, shown)
        except (calamine.CalamineError, BadZipFile, zlib.error, ParseError, KeyError) as error:
            cause = "it is not an xlsx workbook, or it is damaged or has a password"
            raise self.input.error(cause, "Save it again as .xlsx, or check --input-format") from error
        self._codes = scan.codes
        if scan.lacks_values:
            self.warn(f"{self.name} has errors or formulas with no result. They count as blank.")

    def close(self) -> None:
        self._sheet = None
        super().close()

    def _choose_sheet(self, archive: ZipFile, book: Any, shown: list[str]) -> tuple[Any, Scan]:
        asked, names = self._typing.options.sheet, book.sheet_names
        if asked and asked not in names:
            next_step = did_you_mean(asked, names, f"Choose from {', '.join(names)}")
            raise self.input.error(f"it has no sheet named {asked}", next_step)
        filled = []
        for name in [asked] if asked else shown:
            if (scan := scan_sheet(archive, name, MAX_CELLS)).cells > MAX_CELLS:
                raise self.input.error(f"the sheet {name} spans over {MAX_CELLS:,} cells", "Save it as CSV")
            if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
                filled.append((sheet, scan))
        if len(filled) > 1:
            filled = [(sheet, scan) for sheet, scan in filled if self._has_keys(sheet)]
            if len(filled) != 1:
                raise self.input.error(
                    f"it has several sheets: {', '.join(shown)}", "Choose one with --sheet"
                )
            self.warn(f"Only the sheet {filled[0][0].name} has the keys, and only it is read.")
        return filled[0] if filled else (None, Scan())

    def _has_keys(self, sheet: Any) -> bool:
        first = enumerate(itertools.islice(sheet.iter_rows(), ROWS_SEARCHED), 1)
        return find_header([(line, list(map(_text, cells))) for line, cells in first], self._typing)[1]

    def rows(self) -> Iterator[Rows]:
        if (sheet := self._sheet) is None:
            return
        # calamine's rows begin at the first line, but their cells at the first column that is used.
        codes = [(column - sheet.start[1], patterns) for column, patterns in self._codes.items()]
        numbered = enumerate(sheet.iter_rows(), 1)
        while part := list(itertools.islice(numbered, max(1, min(4000, _BATCH_CELLS // sheet.width)))):
            lines, rows = [], []
            for line, cells in part:
                for at, patterns in codes:
                    if line in patterns and 0 <= at < len(cells) and type(cells[at]) in (int, float):
                        cells[at] = as_code(_text(cells[at]), patterns[line])
                for at, cell in enumerate(cells):
                    if type(cell) is not str:
                        cells[at], self._last_native[at] = _text(cell), line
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
