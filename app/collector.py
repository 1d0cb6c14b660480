"""Keeps Python's cycle collector from stalling a screen."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Objects made between collections. Python's 700 has it go through a whole large base every few keys.
SELDOM = 200_000


@contextmanager
def starting_up() -> Iterator[None]:
    """What is made inside, modules and a loaded base, lives to the end, and so is never looked at again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(SELDOM)
        gc.enable()
