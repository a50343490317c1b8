"""Passes over all the genotypes, a window at a time. A missing call counts as the SNP's mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.jit import kernel

from .genotypes import Genotypes


def by_window(
    genotypes: Genotypes, work: Callable[[np.ndarray], np.ndarray], threads: int, label: str
) -> np.ndarray:
    """``work(calls)`` of each window, joined."""
    windows = genotypes.windows()
    parts = kp.toolkit.repeat(lambda k, _: work(genotypes.calls(windows[k])), len(windows), threads, label)
    return np.concatenate(parts)


def standardised(genotypes: Genotypes, snps: Any) -> np.ndarray:
    """A float32 row for each of these SNPs, of mean 0 and length 1; zeros for a constant SNP."""
    return standardise(genotypes.calls(snps))


def standardise(calls: np.ndarray) -> np.ndarray:
    """As `standardised`, from calls."""
    rows = np.empty(calls.shape, dtype=np.float32)
    _standardise(calls, tally(calls), rows)
    return rows


@kernel
def tally(calls: np.ndarray) -> np.ndarray:
    """For each SNP: the number of calls, their mean, and their sum of squares about it."""
    totals = np.zeros((len(calls), 3))
    for j in range(len(calls)):
        row = calls[j]
        ones, twos, missing = np.int32(0), np.int32(0), np.int32(0)
        for i in range(len(row)):
            ones = np.int32(ones + (row[i] == 1))
            twos = np.int32(twos + (row[i] == 2))
            missing = np.int32(missing + (row[i] < 0))
        seen = len(row) - int(missing)
        mean = (ones + 2.0 * twos) / max(seen, 1)
        totals[j, 0], totals[j, 1] = seen, mean
        totals[j, 2] = (seen - ones - twos) * mean**2 + ones * (1 - mean) ** 2 + twos * (2 - mean) ** 2
    return totals


@kernel
def _standardise(calls: np.ndarray, totals: np.ndarray, rows: np.ndarray) -> None:
    for j in range(len(calls)):
        mean, scale = np.float32(totals[j, 1]), np.float32(totals[j, 2] ** -0.5 if totals[j, 2] else 0)
        source, row = calls[j], rows[j]
        for i in range(len(row)):
            row[i] = (np.float32(source[i]) - mean) * scale * np.float32(source[i] >= 0)
