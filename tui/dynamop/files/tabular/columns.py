"""Which type each column gets, and why."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from dynamop.files.options import ReadOptions
from dynamop.files.records import COLUMN_TYPES, Column
from dynamop.files.tabular.cells import (
    Parser,
    is_boolean,
    is_comma_number,
    is_point_number,
    may_be_thousands,
    one_of_each_shape,
    parser,
)
from dynamop.model.errors import DynamopError, UsageError
from dynamop.model.schema import Schema
from dynamop.model.text import did_you_mean, shorten

_SAMPLES = 3


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if cell and not cell.isspace()]


def _is_either_number(cell: str) -> object:
    return is_comma_number(cell) or is_point_number(cell)


@dataclass
class Survey:
    """The types that fit all the cells seen so far in a column."""

    samples: list[str] = field(default_factory=list)
    fits_point: bool = True
    fits_comma: bool = True
    fits_boolean: bool = True
    spoiler: str | None = None  # The first cell that is no number, in a column where many are.
    fits_either: bool = True  # Each cell is a number, by one decimal mark or the other.
    is_saved_as_text: bool = False  # The workbook stores every cell as text.
    sure_marks: set[str] = field(default_factory=set)  # Decimal marks that cannot be thousands separators.
    unsure: dict[str, str] = field(default_factory=dict)  # For each mark, a cell such as 1.234.

    def observe(self, cells: Iterable[str], notes_marks: bool) -> None:
        if not (self.fits_either or self.fits_boolean or notes_marks) and self.samples[2:]:
            return
        cells = list(cells)
        kinds = _filled(one_of_each_shape(cells))
        if self.fits_point and not all(map(is_point_number, kinds)):
            self.fits_point = False
            self._blame(is_point_number, cells)
        if self.fits_either and not self.fits_point and not all(map(_is_either_number, kinds)):
            self.fits_either = False
            self._blame(_is_either_number, cells)
        if not self.samples[2:]:
            self.samples = _filled([*self.samples, *cells])[:_SAMPLES]
        self.fits_comma = self.fits_comma and all(map(is_comma_number, kinds))
        self.fits_boolean = self.fits_boolean and all(map(is_boolean, kinds))
        for mark, is_number in ((".", is_point_number), (",", is_comma_number)) if notes_marks else ():
            for cell in (cell for cell in kinds if mark in cell and is_number(cell)):
                if not may_be_thousands(cell):
                    self.sure_marks.add(mark)
                    break
                self.unsure.setdefault(mark, cell)

    def _blame(self, is_number: Callable[[str], object], every: list[str]) -> None:
        cells = _filled(every)
        others = [cell for cell in cells if not is_number(cell)]
        self.spoiler = others[0] if self.samples or len(others) <= 2 * (len(cells) - len(others)) else None


def _asked_types(texts: Sequence[str]) -> dict[str, str]:
    asked = {}
    for text in texts:
        name, _, kind = text.rpartition("=")
        if not name or kind.strip().upper() not in COLUMN_TYPES:
            next_step = f"Write COLUMN=TYPE, with one of {', '.join(COLUMN_TYPES)}"
            raise UsageError(f"Cannot use --type {text}", "it does not name a column and a type", next_step)
        asked[name] = kind.strip().upper()
    return asked


class ColumnTyping:
    """Decides each column's type. The files of a folder share one, so that their columns agree."""

    def __init__(
        self,
        options: ReadOptions,
        schema: Schema | None,
        renames: Sequence[str] = (),
        needs_keys: bool = True,
    ) -> None:
        """`needs_keys` is false when a later step may make the keys."""
        self.options, self.schema, self._renames, self._needs_keys = options, schema, renames, needs_keys
        self.stored: dict[str, str] = {}  # The types that the table's items have.
        self.delimiter = ","
        self.is_shared = self.is_surveyed = False
        self.total_lines: dict[tuple[str, str | None], int] = {}  # Each file's row of totals, if it has one.
        self.surveys: dict[str, Survey] = defaultdict(Survey)
        self._asked = _asked_types(options.type)
        indexes = (*schema.indexes, schema.primary) if schema else ()
        self._key_types = {key.name: key.type for index in indexes for key in index.keys}

    def attribute(self, name: str) -> str:
        """What a column is called once it has been renamed."""
        for rename in self._renames:
            if rename.startswith((f"{name}:", f"{name}=")):
                name = rename[len(name) + 1 :]
        return name

    def respelt(self, names: list[str]) -> list[str]:
        """The names, with a key in another letter case respelt unless another column has it exactly."""
        present = set(map(self.attribute, names))
        missing = {key.casefold(): key for key in self._key_types if key not in present}
        return [missing.pop(n.casefold(), n) if self.attribute(n) == n else n for n in names]

    def missing_keys(self, names: Iterable[str]) -> list[str]:
        present = set(map(self.attribute, names))
        return [key for key in (self.schema.key_names if self.schema else ()) if key not in present]

    def key_positions(self, names: Sequence[str]) -> list[int]:
        """The columns that a row must fill, or be rejected."""
        keys = self.schema.key_names if self.schema and self._needs_keys else ()
        return [at for at, name in enumerate(names) if self.attribute(name) in keys]

    def check_names(self, file: str, names: Sequence[str]) -> None:
        listed = shorten(", ".join(names), 200)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise DynamopError(f"Cannot read {file}", f"two columns are named {twice[0]}", "Rename one")
        if self._needs_keys and (missing := self.missing_keys(names)):
            cause = f"it has no column for the key {missing[0]}, only {listed}"
            raise DynamopError(f"Cannot read {file}", cause, f"Name one with --rename COLUMN={missing[0]}")
        if not self.is_shared:
            self.check_asked(names)

    def check_asked(self, names: Sequence[str]) -> None:
        for name in self._asked.keys() - {*names, *map(self.attribute, names)}:
            next_step = did_you_mean(name, names, f"Choose from {shorten(', '.join(names), 200)}")
            raise UsageError(f"Cannot use --type for {name}", "there is no such column", next_step)

    def named_type(self, name: str, declared: str | None) -> tuple[str, str] | None:
        """The type that a flag, the header or the table gives a column, and which of them gave it."""
        attribute = self.attribute(name)
        sources = (
            (self._asked.get(name) or self._asked.get(attribute), "from --type"),
            (declared, "from the header"),
            (self._key_types.get(attribute), "a key"),
            (self.stored.get(attribute), "as in the table"),
        )
        return next(((kind, why) for kind, why in sources if kind), None)

    def observe(self, name: str, declared: str | None, cells: Iterable[str]) -> None:
        survey, named = self.surveys[name], self.named_type(name, declared)
        may_be_number = named[0] == "N" if named else survey.fits_point or survey.fits_comma
        survey.observe(cells, notes_marks=may_be_number and self.delimiter != ",")

    def decide(self, headers: Sequence[tuple[str, str | None]]) -> list[tuple[Column, Parser]]:
        """Each header is a name and the type that it declares, if it does."""
        commas = self._reads_commas(headers)
        decided = []
        for name, declared in headers:
            survey = self.surveys[name]
            is_number = survey.fits_point or (commas and survey.fits_comma)
            seen = "N" if is_number else "BOOL" if survey.fits_boolean else "S"
            seen = "S" if survey.is_saved_as_text or not survey.samples else seen
            kind, why = self.named_type(name, declared) or (seen, "from its cells")
            column = Column(name, kind, why, tuple(survey.samples))
            decided.append(
                (
                    column,
                    parser(
                        kind, "comma" if commas else self.options.decimal, is_guarded=declared is not None
                    ),
                )
            )
        return decided

    def doubts(self, columns: Sequence[Column]) -> list[str]:
        """Warnings of columns that are nearly an attribute's name, or that a stray cell has made text.

        Codes such as 01234 are meant to be text.
        """
        names = [self.attribute(column.name) for column in columns]
        absent = {name.casefold(): name for name in self.stored.keys() - names}
        respellings = [
            f"The column {name} would be a new attribute beside the table's {known}. "
            f"If they are one, add --rename {shlex.quote(f'{name}={known}')}."
            for name in names
            if name not in self.stored and (known := absent.get(name.casefold()))
        ]
        spoilers = {
            c.name: self.surveys[c.name].spoiler for c in columns if c[1:3] == ("S", "from its cells")
        }
        return (
            respellings[:5]
            + [
                f"{name} is read as text because of {shorten(cell)!r}. For numbers, give --type {name}=N."
                for name, cell in spoilers.items()
                if cell and not cell.strip().removeprefix("+").isdigit()
            ][:5]
        )

    def _reads_commas(self, headers: Sequence[tuple[str, str | None]]) -> bool:
        if self.options.decimal:
            return self.options.decimal == "comma"
        numeric = {}
        for name, declared in headers:
            survey, named = self.surveys[name], self.named_type(name, declared)
            if named[0] == "N" if named else survey.fits_point or survey.fits_comma:
                numeric[name] = survey
        sure = {mark for survey in numeric.values() for mark in survey.sure_marks}
        commas = "," in sure or (self.delimiter == ";" and "." not in sure)
        for name, survey in numeric.items() if commas else ():
            if "." in survey.unsure and survey.sure_marks != {","}:
                cause = f"the point in {survey.unsure['.'].strip()} may mark thousands or decimals"
                next_step = "Say which mark the decimals have, with --decimal point or --decimal comma"
                raise DynamopError(f"Cannot read the column {name}", cause, next_step)
        return commas
