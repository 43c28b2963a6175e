"""Spread work that releases the GIL (numpy, scipy, scikit-learn trees) over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to every item on all cores, and return the results in order."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        # Threads inside BLAS would only fight with ours.
        with threadpool_limits(1, user_api="blas"):
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
