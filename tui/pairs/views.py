"""What the pairs screens show, and the inquirer that they get it from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from neurules.learners.clustering.profiles import Picture, Profile
from neurules.learners.clustering.space import Indices


@dataclass(frozen=True)
class Comparison:
    """One column of two cases. `gap` is in standard deviations; None if unknown or not clustered on."""

    name: str
    cells: tuple[str, ...]
    gap: float | None


@dataclass(frozen=True)
class Question:
    number: int
    budget: int
    rows: tuple[int, int]
    titles: tuple[str, str]
    comparisons: tuple[Comparison, ...]


@dataclass(frozen=True, eq=False)
class Clusters:
    labels: Indices
    profiles: list[Profile]
    picture: Picture
    overruled: int


class Inquirer(Protocol):
    """`answer` and `undo` only write to disk. The others compute, one at a time, in a thread."""

    def answer(self, question: Question, same: bool | None) -> None: ...

    def undo(self) -> bool:
        """Whether there was an answer to take back."""

    def question(self) -> Question | None: ...

    def clusters(self) -> Clusters: ...
