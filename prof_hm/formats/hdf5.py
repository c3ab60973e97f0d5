"""Read an HDF5 file in a child process, since the library can hang or crash on a corrupt one."""

import faulthandler
import os
import pickle
import signal
import sys
from collections.abc import Callable
from typing import TypeVar

from prof_hm.formats.files import PathLike

Found = TypeVar("Found")

FAULTS = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError)
"""What h5py raises for a file that is not as expected."""

_STUCK_SECONDS = 10.0  # of CPU, within one call of the library
_BYTES_A_SECOND = 1e7  # at the very least; a large file gets so much longer


def isolated(read: Callable[[], Found], file: PathLike) -> Found:
    """Return what ``read`` returns, or raise what it raises; `OSError` if it never comes back.

    Forking is safe on Linux only, so elsewhere it is simply called.
    """
    if sys.platform != "linux":
        return read()
    seconds = _STUCK_SECONDS + os.path.getsize(file) / _BYTES_A_SECOND
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(ours)
            with open(theirs, "wb") as pipe:
                pickle.dump(_outcome(read, seconds), pipe, pickle.HIGHEST_PROTOCOL)
        finally:
            os._exit(0)
    os.close(theirs)
    try:
        with open(ours, "rb") as pipe:
            found: Found | Exception = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise OSError("the HDF5 library hangs or crashes on it") from None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(found, Exception):
        raise found
    return found


def _outcome(read: Callable[[], Found], seconds: float) -> Found | Exception:
    """Read under a timer that ends the process. Python winds it up again whenever it runs."""

    def wind_up(*_: object) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)

    faulthandler.disable()
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, wind_up)
    signal.setitimer(signal.ITIMER_PROF, seconds / 4, seconds / 4)
    wind_up()
    try:
        return read()
    except Exception as error:
        return error
