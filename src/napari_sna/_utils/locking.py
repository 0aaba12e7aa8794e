"""Exclusive locks on paths, between threads and processes."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_LOCK_SUPPORT = (errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def lock_path(path: Path, timeout: float) -> Iterator[None]:
    """Lock the resolved `path`, which need not exist. Raise OSError after `timeout` seconds.

    The operating system releases the lock of a killed process, so the lock file that remains
    does not block a rerun.
    """
    import filelock  # Imported locally, since a job with a single output needs no lock.

    # A hash has a bounded length. Many file systems are case-insensitive.
    lock_file = path.with_name(f".sna-{zlib.crc32(os.fsencode(path.name.casefold())):08x}.lock")
    lock = filelock.FileLock(lock_file)
    try:
        lock.acquire(timeout)
    except filelock.Timeout:
        raise BlockingIOError(f"{path} is in use by another run") from None
    except OSError as error:
        if error.errno not in _NO_LOCK_SUPPORT:  # Some network file systems have no locks.
            raise
    try:
        yield
    finally:
        # Unlinked while it is held: filelock makes a waiter that has opened it try again.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
