"""Keeps fitting on one thread.

numpy, scipy and scikit-learn each bring a pool of threads that spin while they wait. Fitting passes small
matrices between them, so the pools fight for the cores, and a fit takes several times as long as on one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding them takes milliseconds


@contextmanager
def one_thread() -> Iterator[None]:
    with _pools().limit(limits=1):
        yield
