"""Prints one call's seconds, and the peak memory of this whole process, the table included.

It takes a folder with X.npy and y.npy, and a statistic. It uses only names that version 0.1.0 has too.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np

import knockoff_plugins as kp

# A smaller call first loads the compiled kernels. It is large enough to take the same ones.
WARM_UP_ROWS, WARM_UP_COLUMNS, WARM_UP_CELLS = 12_000, 2600, 2.2e6


def peak_bytes():
    """Linux carries ru_maxrss over from the parent process, so there the figure comes from /proc."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def main(folder, statistic):
    X, y = (np.load(Path(folder, name)) for name in ("X.npy", "y.npy"))
    columns = min(X.shape[1], WARM_UP_COLUMNS)
    rows = min(WARM_UP_ROWS, int(WARM_UP_CELLS / columns))
    kp.knockoff_filter(X[:rows, :columns], y[:rows], statistic=statistic, rng=0)
    start = time.perf_counter()
    kp.knockoff_filter(X, y, statistic=statistic, rng=0)
    print(json.dumps([time.perf_counter() - start, peak_bytes() / 1e6]))


if __name__ == "__main__":
    main(*sys.argv[1:])
