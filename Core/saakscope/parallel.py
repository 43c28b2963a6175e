"""Spread work that releases the GIL (numpy, scipy, scikit-learn trees) over the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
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
        # Threads inside BLAS would only fight with ours.
        with _native_pools().limit(limits=1, user_api="blas"):
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()
