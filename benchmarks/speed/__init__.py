"""The contenders of benchmarks/run.py, one group a module."""

import time


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
