"""Making glibc reuse the memory of a model's activations.

By default it gives large blocks back to the system at once, and the next layer then waits for fresh pages.
That took a tenth of an encoder's time. Other C libraries are left alone.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 512 << 20
LARGEST_BLOCK_BYTES = 32 << 20  # glibc's own limit. Batches on a CPU should stay below it.
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    if _HAS_GLIBC:
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, LARGEST_BLOCK_BYTES)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)


def return_freed_memory() -> None:
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
