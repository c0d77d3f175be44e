"""What a sheet's XML says that calamine would run out of memory on, or pass over in silence."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import partial
from xml.etree import ElementTree
from zipfile import ZipFile

from dynamop.files.io.stores import CHUNK_BYTES

_filled_cells = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"(?: t="\w+")?(?: s="([0-9]+)")?[^<>/]*>').findall
_has_no_value = re.compile(rb' t="e"[ >]|</f>(?:</c>|<v ?/>|<v></v>)').search
_is_code_format = re.compile(r"0[0 -]*0").fullmatch  # Such as a postcode's 00000-0000.


@dataclass
class Scan:
    cells: int = 0  # That it spans, blank or not.
    lacks_values: bool = False  # It has errors, or formulas with no result.
    # The format of each number that is shown as a code, by its column and line.
    codes: dict[int, dict[int, str]] = field(default_factory=dict)


def as_code(digits: str, pattern: str) -> str:
    """123 as 00123, or as 001-23."""
    if not digits.isdecimal():
        return digits
    places = pattern.count("0")
    digits = digits.zfill(places)
    return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _elements(archive: ZipFile, part: str, path: str) -> list[dict[str, str]]:
    if part not in archive.namelist():
        return []
    return [element.attrib for element in ElementTree.fromstring(archive.read(part)).iterfind(path)]


def _sheet_part(archive: ZipFile, name: str) -> str:
    relations = _elements(archive, "xl/_rels/workbook.xml.rels", "*")
    targets = {relation["Id"]: relation["Target"] for relation in relations}
    parts = {
        sheet["name"]: targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
        for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/*")
    }
    return posixpath.join("/xl", parts[name]).lstrip("/")


def _code_styles(archive: ZipFile) -> dict[bytes, str]:
    formats = _elements(archive, "xl/styles.xml", "{*}numFmts/*")
    patterns = {it["numFmtId"]: re.sub(r'[\\"]', "", it["formatCode"]) for it in formats}
    return {
        b"%d" % number: pattern
        for number, style in enumerate(_elements(archive, "xl/styles.xml", "{*}cellXfs/*"))
        if _is_code_format(pattern := patterns.get(style.get("numFmtId", ""), ""))
    }


def scan_sheet(archive: ZipFile, name: str, most_cells: int) -> Scan:
    """It stops early once the sheet spans more than `most_cells`."""
    scan, styles, width, tail = Scan(), _code_styles(archive), 0, b""
    with archive.open(_sheet_part(archive, name)) as sheet:
        for chunk in iter(partial(sheet.read, CHUNK_BYTES), b""):
            text, tail = tail + chunk, chunk[-100:]
            scan.lacks_values = scan.lacks_values or bool(_has_no_value(text))
            if cells := _filled_cells(text):
                columns = {letters: _column(letters) for letters in {cell[0] for cell in cells}}
                width = max(width, max(columns.values()) + 1)
                scan.cells = max(scan.cells, width * int(cells[-1][1]))
                for letters, line, style in cells if styles else ():
                    if style in styles:
                        scan.codes.setdefault(columns[letters], {})[int(line)] = styles[style]
            if scan.cells > most_cells:
                break
    return scan
