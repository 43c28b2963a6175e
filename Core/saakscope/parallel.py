"""Spread work that releases the GIL (numpy, scipy, scikit-learn trees) over the cores."""

import importlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "saakscope"
# Past this, threads mostly wait for the GIL, and each still needs its own scratch memory.
_MOST_THREADS = 16


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to every item on all cores, and return the results in order.

    Called from inside such work, it stays on its thread: the cores are busy already.
    """
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return list(map(work, items))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), _THREAD_NAME)
    try:
        with one_blas_thread():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads inside BLAS would fight with ours, and their number would sway the rounding."""
    with _native_pools().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def importing_meanwhile(module: str) -> Iterator[None]:
    """Load a slow library on another core.

    The block must not import another part of it first: two threads could wait for each other.
    """
    with one_blas_thread(), ThreadPoolExecutor(1) as pool:
        pool.submit(importlib.import_module, module)
        yield


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()
