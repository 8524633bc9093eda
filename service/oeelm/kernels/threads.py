"""Shares a large query's rows among the processor's cores. Kernels release the GIL."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import numpy as np

_WORK_A_THREAD = 10_000_000  # multiplications, a few milliseconds: less is not worth a thread
_MOST_THREADS = 4

# Another thread sets this flag's one element once nobody waits for the query. A kernel that may run
# for long then returns early, and leaves its answer unfinished.
abandoned = ContextVar("abandoned", default=np.zeros(1, np.bool_))  # noqa: B039, never set itself


def share_rows(run: Callable[[slice], None], rows: int, work: int) -> None:
    """Call `run` on slices that cover the rows, which take about `work` multiplications in all.

    Only the main thread takes more cores. Whoever asks from another thread, as the server does,
    is already sharing them out.
    """
    threads = min(work // _WORK_A_THREAD, rows, os.cpu_count() or 1, _MOST_THREADS)
    if threads < 2 or threading.current_thread() is not threading.main_thread():
        run(slice(rows))
        return
    own, *others = (slice(i * rows // threads, (i + 1) * rows // threads) for i in range(threads))
    with ThreadPoolExecutor(len(others)) as pool:
        done = pool.map(run, others)
        run(own)
        list(done)
