"""How a replica's process gets and returns memory. Without glibc, only the collector is tuned."""

import ctypes
import gc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def tune_memory() -> None:
    """Call once, before any thread starts."""
    # Events die young and hold no cycles. At the default threshold, each batch would make the
    # collector walk the trainer's whole memory.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # so that what one thread frees serves the others
        # A fetch's buffers would otherwise be new pages each time, which costs a tenth of the CPU.
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def release_memory(*, cycles: bool) -> None:
    """glibc keeps what has been freed, so a refit's peak would otherwise stay for good.

    `cycles` also frees what the Kafka client leaves in them, at the price of a walk over all.
    """
    if cycles:
        gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
