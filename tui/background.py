"""Slow work, done where it does not hold up the keys."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from textual.widget import Widget

T = TypeVar("T")


class Background:
    """Runs one job at a time, and shows only the outcome of the latest.

    Textual's own thread workers cannot be stopped, so they pile up under typing and delay quitting.
    """

    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._latest: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._running = False

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def run(self, work: Callable[[], T], show: Callable[[T], None]) -> None:
        """`work` starts once the screen has been drawn, and must touch no widget."""
        self._latest = work, show
        self._owner.call_after_refresh(self._start)

    def cancel(self) -> None:
        self._latest = None

    def _start(self) -> None:
        if self._latest and not self._running:
            self._running = True
            threading.Thread(target=self._work, args=(self._latest,), daemon=True).start()

    def _work(self, job: tuple[Callable[[], Any], Callable[[Any], None]]) -> None:
        try:
            outcome, failure = job[0](), None
        except Exception as error:
            outcome, failure = None, error
        self._owner.call_later(self._finish, job, outcome, failure)

    def _finish(self, job: object, outcome: Any, failure: Exception | None) -> None:
        self._running = False
        if failure:
            raise failure
        if self._latest and job is self._latest:
            show, self._latest = self._latest[1], None
            show(outcome)
        self._start()
