"""CPU time of the audit's diagnosis on 1,000 nodes x 10,000 steps with 36 lags, gaps included.

Run `OPENBLAS_NUM_THREADS=1 .venv/bin/python benchmarks/audit_speed.py`. The exit status says whether the target is met.
"""

import sys
import time

import numpy as np
from scipy.signal import lfilter

from gtb_platform.audit.diagnosis import diagnose
from gtb_platform.audit.verdict import verdict
from gtb_platform.quality.differencing import differencing

NODES, STEPS, LAGS, NEIGHBOURS, TARGET_SECONDS = 1_000, 10_000, 36, 8, 10


def main() -> int:
    random = np.random.default_rng(0)
    values = lfilter([1], [1, -0.9], random.standard_normal((STEPS, NODES)), axis=0).astype(np.float32)
    values += 3 * np.sin(2 * np.pi * np.arange(STEPS) / 288)[:, None]
    values[random.random(values.shape) < 0.02] = np.nan
    targets = np.repeat(np.arange(NODES), NEIGHBOURS)
    edges = np.stack([(targets + random.integers(1, NODES, len(targets))) % NODES, targets])
    started = time.process_time()
    found = diagnose(values, np.timedelta64(300, "s"), edges, np.ones(len(targets)), LAGS // 3, LAGS)
    paragraphs, test = verdict(found), differencing(values)
    seconds = time.process_time() - started
    print(*paragraphs, test, f"{seconds:.1f} CPU s; the target is {TARGET_SECONDS}.", sep="\n")
    return int(seconds > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
