"""Rows on the default call: beside IPSS, across responses, beside the least possible work, and growing."""

from functools import partial

import designs
import numpy as np
import pandas as pd
import peers

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import gram

from .clock import Row, Timing, scaled, seconds
from .data import Data

SHAPES = ((2000, 50), (300, 2000), (50_000, 40))
FLOOR_SHAPES = ((3000, 1000), (1000, 10_000), (200_000, 100))


def beside_ipss(name):
    X, y, _ = designs.YARDSTICKS[name].draw(np.random.default_rng(0))
    return Timing(seconds(kp.knockoff_filter, X, y), "IPSS", seconds(peers.ipss_lasso, X, y), goal=10)


def beside_continuous(size, kind):
    def timed(data):
        return seconds(kp.knockoff_filter, data.X, data.y, response=data.kind)

    return Timing(timed(Data(*size, kind)), "a continuous y", timed(Data(*size)), goal=1 / 3)


def many_classes(size, count=10):
    data = Data(*size)
    classes = pd.qcut(data.y, count, labels=False)
    ours = seconds(kp.knockoff_filter, data.X, classes, response="multiclass")
    return Timing(ours, "a continuous y", seconds(kp.knockoff_filter, data.X, data.y), goal=1 / 3)


def beside_floor(size):
    """Any model of X needs the columns' inner products."""
    data = Data(*size)
    return Timing(seconds(kp.knockoff_filter, data.X, data.y), "one Gram product", seconds(gram, data.X))


def _study(rows=4000, columns=100, signals=5, levels=0, clusters=0):
    data, rng = (
        kp.datasets.simulate(rows, columns, signals=signals, amplitude=8, rng=0),
        np.random.default_rng(1),
    )
    X, settings = pd.DataFrame(data.X), {"clusters": np.arange(rows) % clusters} if clusters else {}
    if levels:
        X["site"] = pd.Categorical(rng.integers(levels, size=rows))
    return seconds(kp.knockoff_filter, X, data.y, **settings)


def growth(part, small):
    """Ten times as many should cost at most twelve times the time."""
    return Timing(_study(**{part: 10 * small}), "a tenth as many", _study(**{part: small}), goal=1 / 12)


def rows(scale):
    def named(part, label, size, run):
        size = scaled(*size, scale)
        return Row(part, "{}, {:,} × {:,}".format(label, *size), partial(run, size))

    kinds = [kind for kind in kp.RESPONSE_KINDS if kind != "continuous"]
    starts = {"rows": 20_000, "columns": 200, "signals": 8, "levels": 15, "clusters": 100}
    return [
        *(Row("default", f"Design {name}", partial(beside_ipss, name)) for name in ("i", "ii", "iii", "iv")),
        *(
            named("default", kind, size, partial(beside_continuous, kind=kind))
            for kind in kinds
            for size in SHAPES
        ),
        *(named("default", "ten classes", size, many_classes) for size in SHAPES),
        *(named("default", "The floor", size, beside_floor) for size in FLOOR_SHAPES),
        *(
            Row("growth", f"From {small:,} {part}", partial(growth, part, small))
            for part, small in starts.items()
        ),
    ]
