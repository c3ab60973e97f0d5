"""Spread independent jobs over the cores that this process was given."""

import math
import mmap
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import ProfHMError

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARED_MACHINE_JOBS = 4
_POINTS_AT_ONCE, _VALUES_AT_ONCE = 1024, 2**20
_NUMBERS_IN_CACHE, _NARROWEST, _WORTH_SLICES = 2**16, 8, 2
_WORTH_THREADS = 200  # runs
_MANY_RUNS, _MANY_BINS = 500, 4000
_WORTH_PROCESSES = 1.0  # seconds; starting them costs a tenth of that, and more
_ERRANDS = 256  # each costs the parent time, so more jobs than these are sent in bunches
_WORTH_SHARING, _ALIGNED = 2**18, 64  # bytes
_GRANTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "OMP_NUM_THREADS")
_allowed: ContextVar[int | None] = ContextVar("jobs", default=None)
_waited = ContextVar("waited", default=0.0)
_work: Callable[[int], Any]

shared = spared = 0.0
"""The CPU seconds so far in jobs that were shared out, and the same without each step's longest.

``benchmarks/scale.py`` makes a command's serial share of them.
"""


def default_jobs() -> int:
    """Return the cores a batch system granted, or at most four of a machine that may be shared."""
    if allowed := _allowed.get():
        return allowed
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    granted = [int(os.environ[key]) for key in _GRANTS if os.environ.get(key, "").isdecimal()]
    return max(1, min(cores, *(granted or [_SHARED_MACHINE_JOBS])))


@contextmanager
def using(jobs: int | None) -> Iterator[None]:
    """Let everything inside use this many cores, or as many as before, with one BLAS thread."""
    # Once it has freed an array this large, glibc reuses smaller ones, and does not page each in.
    np.empty(31 * 2**20, np.uint8)
    token = _allowed.set(jobs or _allowed.get())
    try:
        with threadpool_limits(1):
            yield
    finally:
        _allowed.reset(token)


def _threads(count: int, cores: int) -> ThreadPoolExecutor:
    """Return a pool whose threads may each use an equal part of some cores."""
    return ThreadPoolExecutor(count, initializer=_allowed.set, initargs=(cores // count,))


def _timed(function: Callable[[Item], Result], item: Item) -> tuple[Result, float, float]:
    """Also return a job's own CPU seconds, and those of the longest jobs that it waited for."""
    _waited.set(0.0)
    start = time.thread_time()
    return function(item), time.thread_time() - start, _waited.get()


def _counted(outcomes: Iterable[tuple[Result, float, float]]) -> Iterator[Result]:
    global shared, spared
    longest = 0.0
    for result, own, waited in outcomes:
        shared, spared = shared + own, spared + min(own + waited, longest)
        _waited.set(_waited.get() + max(own + waited - longest, 0.0))
        longest = max(own + waited, longest)
        yield result


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None = None
) -> list[Result]:
    """Return ``function(item)`` for each item, computed by threads."""
    cores = jobs or default_jobs()
    if (count := min(cores, len(items))) <= 1:
        return list(map(function, items))
    # Each thread helps itself. Handing the items out one by one would keep this one busy.
    waiting, outcomes, errors = deque(range(len(items))), {}, {}

    def work(_: int) -> None:
        with suppress(IndexError):
            while True:
                index = waiting.popleft()
                try:
                    outcomes[index] = _timed(function, items[index])
                except BaseException as error:
                    errors[index] = error
                    waiting.clear()

    with _threads(count, cores) as pool:
        try:
            list(pool.map(work, range(count)))
        finally:
            waiting.clear()
    if errors:
        raise errors[min(errors)]
    return list(_counted(outcomes[index] for index in range(len(items))))


def in_batches(function: Callable[[Floats], Floats], points: Floats, bins: int) -> Floats:
    """Share points out between threads, in batches whose predictions of ``bins`` fit in memory.

    The batches, and so the results, do not depend on the number of threads.
    """
    if len(points) < _POINTS_AT_ONCE // 16 or len(points) * bins < _VALUES_AT_ONCE // 2:
        return function(points)
    size = np.clip(_VALUES_AT_ONCE // bins, _POINTS_AT_ONCE // 16, _POINTS_AT_ONCE)
    batches = np.array_split(points, 2 * -(-len(points) // (2 * size)))
    parts, ends = thread_map(function, batches), np.cumsum([len(x) for x in batches])
    whole = np.empty((len(points), *parts[0].shape[1:]), parts[0].dtype)
    pairs = list(zip(np.split(whole, ends[:-1]), parts, strict=True))
    thread_map(lambda x: np.copyto(*x), pairs, None if whole.size > _VALUES_AT_ONCE else 1)
    return whole


def in_slices(function: Callable[[slice], NDArray[Any]], count: int, each: int) -> NDArray[Any]:
    """Share out ``count`` bins or runs, of so many numbers ``each``; join along the last axis.

    The slices fit in the cache, which makes even one thread quicker.
    """
    step = max(_NUMBERS_IN_CACHE // max(each, 1), _NARROWEST)
    if count <= _WORTH_SLICES * step:
        return function(slice(None))
    first = function(slice(0, step))
    whole = np.empty((*first.shape[:-1], count), first.dtype)

    def fill(start: int) -> None:
        at = slice(start, start + step)
        whole[..., at] = function(at) if start else first

    thread_map(fill, range(0, count, step))
    return whole


def by_bins(function: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Apply a function that treats each column of runs by bins by itself, `in_slices`."""
    return in_slices(lambda at: function(*(x[..., at] for x in arrays)), *arrays[0].shape[::-1])


def by_runs(function: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Apply a function that gives one number for each row of runs by bins, `in_slices`."""
    return in_slices(lambda at: function(*(x[at] for x in arrays)), *arrays[0].shape)


def threads_for(runs: int) -> int | None:
    """Return the ``jobs`` for work on blocks of so many runs: small ones are quicker in turn."""
    return None if runs > _WORTH_THREADS else 1


def predictors_for(runs: int, bins: int) -> int | None:
    """Return the ``jobs`` for predicting by a model of this size. A small one's time is mostly
    Python's own, so threads would wait for each other."""
    return None if runs > _MANY_RUNS or bins > _MANY_BINS else 1


def processes_for(seconds: float) -> int | None:
    """Return the ``jobs`` for about so much work. A moment's is not shared out unless asked."""
    return _allowed.get() or (None if seconds > _WORTH_PROCESSES else 1)


def shared_empty(*shape: int) -> Floats:
    """Return an array that the workers of `parallel_map` can fill, which spares sending it back.

    What is never written takes no memory.
    """
    size = math.prod(shape)
    return np.frombuffer(mmap.mmap(-1, 8 * size + 8), count=size).reshape(shape)


class _Parcel:
    """Carries a result back from a worker, with up to ``room`` bytes of arrays in shared memory.

    It does for any result what `shared_empty` does for a table whose shape is known.
    """

    def __init__(self, room: int) -> None:
        self.memory = memoryview(mmap.mmap(-1, room) if room > _WORTH_SHARING else b"")

    def pack(self, result: object) -> tuple[bytes, list[slice]]:
        places: list[slice] = []

        def is_left_over(array: pickle.PickleBuffer) -> bool:
            start = -(-places[-1].stop // _ALIGNED) * _ALIGNED if places else 0
            if (end := start + array.raw().nbytes) >= len(self.memory):
                return True
            self.memory[start:end] = array.raw()
            places.append(slice(start, end))
            return False

        return pickle.dumps(result, 5, buffer_callback=is_left_over), places

    def unpack(self, packed: tuple[bytes, list[slice]]) -> Any:
        return pickle.loads(packed[0], buffers=[self.memory[at] for at in packed[1]])


def _adopt(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    _allowed.set(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports Ctrl-C, once
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _is_worker() -> bool:
    import multiprocessing

    return multiprocessing.parent_process() is not None


def _call(index: int) -> Any:
    return _timed(_work, index)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None = None,
    room: Callable[[Item], int] = lambda _: 0,
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, each computed with one BLAS thread.

    Workers are forked, so they share the caller's arrays and a user's script needs no
    ``__main__`` guard. Forking is safe on Linux only; elsewhere the workers are threads.
    ``room`` gives about the most bytes of arrays in an item's result, if those are many.
    """
    jobs = min(jobs or default_jobs(), len(items))
    with threadpool_limits(1):
        if jobs <= 1 or _is_worker():
            yield from map(function, items)
            return
        import multiprocessing
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

        if sys.platform != "linux":
            with _threads(jobs, jobs) as threads:
                yield from _counted(threads.map(partial(_timed, function), items))
            return
        context, parcels = multiprocessing.get_context("fork"), [_Parcel(room(x)) for x in items]
        pool = ProcessPoolExecutor(
            jobs, context, _adopt, (lambda i: parcels[i].pack(function(items[i])),)
        )
        try:
            packed = pool.map(_call, range(len(items)), chunksize=1 + len(items) // _ERRANDS)
            yield from map(_Parcel.unpack, parcels, _counted(packed))
        except BrokenProcessPool as error:
            raise ProfHMError(
                "a worker process was killed, most often for lack of memory; try again with -j 1"
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)
