"""How a replica's process gets and returns memory. Without glibc, only the collector is tuned."""

import ctypes
import gc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_PROCESS = ctypes.CDLL(None)
LARGE_EVENT_BYTES = 10_000


def tune_memory() -> None:
    """Call once, before any thread starts."""
    # Events die young and hold no cycles. At the default threshold, each batch would make the
    # collector walk the trainer's whole memory.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    _glibc("mallopt", _M_ARENA_MAX, 1)  # so that what one thread frees serves the others
    _glibc("mallopt", _M_TRIM_THRESHOLD, 64 << 20)
    expect_events(0)


def expect_events(size: float) -> None:
    """Choose which blocks of memory are used again, and which go straight back to the system.

    New pages for each fetch would cost a tenth of the CPU. Large events pay that, since the holes
    that their matrices leave in the heap would otherwise add 30 MB to the peak.
    """
    _glibc("mallopt", _M_MMAP_THRESHOLD, 1 << 20 if size > LARGE_EVENT_BYTES else 16 << 20)


def release_memory(*, cycles: bool) -> None:
    """glibc keeps what has been freed, so a refit's peak would otherwise stay for good.

    `cycles` also frees what the Kafka client leaves in them, at the price of a walk over all.
    """
    if cycles:
        gc.collect()
    _glibc("malloc_trim", 0)


def _glibc(name: str, *arguments: int) -> None:
    if function := getattr(_PROCESS, name, None):
        function(*arguments)
