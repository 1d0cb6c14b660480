"""The files from which a command takes cases and their members, and how it is to read them."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from neurules.engine.system import System
from neurules.kb.errors import listing
from neurules.kb.statements import Variable
from neurules.running.run import Run
from neurules.running.sheet import output_keys
from neurules.tables.files import TableFile, open_table
from neurules.tables.options import TableOptions
from neurules.tables.reading import words_of

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Sources:
    """`members` has texts like `person=people.csv`."""

    cases: Path
    options: TableOptions
    unknown: Collection[str]
    today: str | None
    members: Collection[str]
    key: str

    def __post_init__(self) -> None:
        if bool(self.members) != bool(self.key):
            raise typer.BadParameter("--members and --key go together.")

    @classmethod
    def if_given(
        cls,
        cases: Path | None,
        options: TableOptions,
        unknown: Collection[str] | None,
        today: str | None,
        members: Collection[str] | None,
        key: str | None,
    ) -> Sources | None:
        """For a command that can do without cases."""
        if not cases and (unknown or today or members or key):
            raise typer.BadParameter("--unknown, --today, --members and --key go with a table of cases.")
        return cls(cases, options, unknown or (), today, members or (), key or "") if cases else None

    def _of_members(self, system: System) -> dict[str, tuple[Path, str | None]]:
        return {home: self._file(text) for home, text in by_list(self.members, system.base.lists).items()}

    def _file(self, text: str) -> tuple[Path, str | None]:
        """A file and its sheet. A word that names no file is a sheet of the cases' own workbook."""
        cases, path, (file, _, sheet) = self.cases, Path(text).expanduser(), text.rpartition("#")
        if path.exists() or text == "-":
            return path, None
        if "#" in text:
            return Path(file).expanduser() if file else cases, sheet
        return (cases, text) if cases.suffix.lower() in WORKBOOKS and not path.suffix else (path, None)

    def paths(self, system: System) -> list[Path]:
        return [self.cases, *(path for path, _ in self._of_members(system).values())]

    @contextmanager
    def opened(self, *systems: System, labels: Mapping[str, Variable] = {}) -> Iterator[list[Run]]:
        """A run for each system. `labels` has other columns to expect in the table of cases."""

        def opened(path: Path, home: str, sheet: str | None) -> TableFile:
            keys = dict(labels)
            for system in systems:
                keys |= system.schema.lists.get(home, system.schema).keys | output_keys(system, home)
            names, options = [*keys, *filter(None, [self.key])], replace(self.options, sheet=sheet)
            table = stack.enter_context(open_table(path, options, names, words_of(keys.values())))
            table.blocks = list(table.blocks) if len(systems) > 1 else table.blocks
            return table

        def run(system: System) -> Run:
            others = {name for one in systems for name in one.base.declarations}
            unknown = [
                name for name in self.unknown if name in system.base.declarations or name not in others
            ]
            today = self.today or datetime.date.today().isoformat()
            return Run(system, file, self.options, unknown, today, tables, self.key)

        with ExitStack() as stack:
            file, members = opened(self.cases, "", self.options.sheet), self._of_members(systems[-1])
            tables = {home: opened(path, home, sheet) for home, (path, sheet) in members.items()}
            yield [run(system) for system in systems]


def by_list(given: Collection[str], lists: Collection[str]) -> dict[str, str]:
    found = {}
    for text in given:
        home, sign, file = text.partition("=")
        if not (sign and file) or home not in lists or home in found:
            choice = f"once for each of: {listing(lists)}" if lists else "but the rules have no such list"
            raise typer.BadParameter(f"'{text}' does not fit. Write LIST=FILE, {choice}.")
        found[home] = file
    return found
