"""What a user can say about a table file when it does not speak for itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from neurules.kb.figures import DecimalMark


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


@dataclass(frozen=True)
class TableOptions:
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    sheet: str | None = None
    header: bool | None = None
    missing: Sequence[str] | None = None  # codes for unknown, each `CODE` or `COLUMN=CODE`
