"""Results go to stdout; progress and messages go to stderr. Text is never read as markup."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from neurules.kb.errors import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

SECONDS_BETWEEN_LINES = 2.0


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(result: RenderableType = "") -> None:
    if isinstance(result, str):
        print(printable(result), flush=True)
        return
    from rich.console import Console

    Console(markup=False, emoji=False, highlight=False).print(result)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Gives `step(done, total)`. A terminal gets a bar, and a log a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(printable(description)), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    said = time.monotonic()

    def step(done: int, total: int) -> None:
        nonlocal said
        if time.monotonic() - said > SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            say(f"{description}: {done:,} of {total:,}")

    say(f"{description}...")
    yield step
