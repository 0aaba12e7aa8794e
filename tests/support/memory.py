"""A memory limit for tests whose inputs may request very large allocations."""

import contextlib

import psutil
import pytest


@contextlib.contextmanager
def limit_address_space(allowance):
    """Make allocations raise MemoryError once the process has grown by `allowance` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + allowance, limits[1])
    )
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
