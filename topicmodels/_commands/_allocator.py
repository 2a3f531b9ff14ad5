"""A setting of the whole process, which a command may change and a library may not."""

import numpy as np


def keep_freed_memory() -> None:
    # glibc hands freed memory back to the system, and each step then pays to fault its buffers in
    # again. Freeing one large block, never touched, raises that threshold (see mallopt(3)).
    np.empty(30 * 2**20, dtype=np.uint8)
