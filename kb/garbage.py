"""Keeps Python's cycle collector out of the way of loading, and of a screen."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

SELDOM = 200_000  # objects between collections; Python's 700 has it go through a large base every few keys


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading and explaining make many lasting objects. Searching them for garbage can double the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@contextmanager
def starting_up() -> Iterator[None]:
    """What is made inside, modules and a loaded base, lives to the end, and so is never looked at again."""
    with collector_paused():
        yield
        gc.freeze()
        gc.set_threshold(SELDOM)
