"""Keep two processes from doing the same work, on file systems with and without locks."""

import errno
import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from prof_hm.core.errors import InputError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Hold a lock that ends with this process, however it ends. Raises BlockingIOError if taken.

    Yields False where the file system has no locks, as Lustre with ``noflock``.
    """
    with open(path, "a") as file:
        held = True
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except PermissionError as error:  # what some systems say of a lock that is taken
            raise BlockingIOError from error
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            held = False
        yield held


@contextmanager
def sole_driver(root: Path) -> Iterator[None]:
    """Refuse to go on if another driver is at work in a campaign's directory."""
    with ExitStack() as held:
        try:
            if not held.enter_context(locked(root / ".lock", wait=False)):
                held.enter_context(_claimed(root / ".driver"))
        except (BlockingIOError, FileExistsError) as error:
            raise InputError(
                f"{root}: another driver is at work here; wait, or stop it first"
            ) from error
        yield


@contextmanager
def _claimed(claim: Path) -> Iterator[None]:
    """Hold a link that names this process. A link is made in one step on any file system."""
    here = socket.gethostname()
    if claim.is_symlink():
        host, _, pid = os.readlink(claim).rpartition(":")
        if host != here or _alive(int(pid)):
            raise InputError(
                f"{claim.parent}: another driver is at work here, as process {pid} on {host}; "
                f"wait, or stop it first. If it has ended, delete {claim}"
            )
        claim.unlink(missing_ok=True)
    claim.symlink_to(f"{here}:{os.getpid()}")
    try:
        yield
    finally:
        claim.unlink(missing_ok=True)


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return error.errno != errno.ESRCH
    return True
