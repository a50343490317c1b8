"""Rows for every sampler, statistic, response kind and option, through each interface and at three sizes.

The default rule also runs on a large table and on real ones, and through `effects` and the report.
"""

import contextlib
import io
import tempfile
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import product

import numpy as np
import pandas as pd
import real_tables

import knockoff_plugins as kp
from knockoff_plugins.cli.select import run as select

from .clock import Row, Timing, scaled, seconds_and_megabytes
from .data import Data
from .processes import write_table

SIZES = {"small": (200, 30), "tall": (2000, 40), "wide": (150, 300)}
LARGE = {"large": (20_000, 100)}
S_METHODS = ("mvr", "sdp", "asdp", "equi")
# The values that choose another algorithm. Options that only set an amount of work keep their defaults.
OPTIONS = {
    ("sampler", "gaussian"): [
        *({"method": method} for method in S_METHODS),
        *({"covariance": name} for name in ("ledoit_wolf", "graphical_lasso", "isee", "sample")),
        {"factors": 3},
    ],
    ("sampler", "fixed"): [{"method": "sdp"}],
    ("statistic", "lasso_coefdiff"): [{"engine": "glmnet"}, {"penalty": 0.05}, {"intercept": False}],
    ("statistic", "lasso_lambdasmax"): [{"engine": "glmnet"}, {"grid": 500}],
    ("statistic", "forward_selection"): [{"omp": True}],
    ("statistic", "random_forest"): [{"importance": "permutation"}],
    ("statistic", "mlr"): [{"transform": "rank"}],
    ("statistic", "deeppink"): [{"importance": "weights"}],
}
OF_DEFAULT_RULE = [
    {"clusters": "xsubject"},
    {"weights": "xweight"},
    {"exposure": "xweight"},
    {"composition": True},
    {"groups": "auto"},
    {"covariates": ["x0", "x1"]},
]
SETTINGS = [
    *OF_DEFAULT_RULE,
    {"rule": "crt_exact"},
    {"rule": "threshold"},
    {"offset": 0},
    {"copies": 3},
    {"draws": 10},
    {"pfer": 1},
    {"kfwer": (5, 0.1)},
    {"n_jobs": 1},
]
TABLES = {
    "": lambda X: X,
    "clusters": lambda X: X.assign(subject=np.arange(len(X)) // 4),
    "weights": lambda X: X.assign(weight=np.random.default_rng(0).uniform(0.2, 3, len(X))),
    "exposure": lambda X: TABLES["weights"](X),
    "composition": np.exp,
    "missing cells": lambda X: X.mask(np.random.default_rng(0).random(X.shape) < 0.1),
    "text columns": lambda X: X.assign(
        **{name: np.array(list("abc"))[np.digitize(X[name], [-0.5, 0.5])] for name in X.columns[::4]}
    ),
}


@dataclass(frozen=True)
class Job:
    """Settings of the filter, for a kind of response and of table."""

    settings: dict = field(default_factory=dict)
    kind: str = "continuous"
    table: str = ""

    def __str__(self):
        words = [f"{key}={value}" for key, value in self.settings.items() if not isinstance(value, dict)]
        words += [
            f"{k}={v}"
            for options in self.settings.values()
            if isinstance(options, dict)
            for k, v in options.items()
        ]
        return ", ".join(filter(None, [*(words or ["default"]), self.table, self.kind]))


def jobs():
    def built_in(specs):
        return [spec for spec in specs if spec.provider == "builtin" and not spec.unavailable]

    return [
        *(Job(kind=kind) for kind in kp.RESPONSE_KINDS),
        *(Job(table=table) for table in ("missing cells", "text columns")),
        *(
            Job(each, "count" if "exposure" in each else "continuous", next(iter(each.keys() & TABLES), ""))
            for each in SETTINGS
        ),
        *(Job({"sampler": spec.name}) for spec in built_in(kp.list_samplers())),
        *(
            Job({"statistic": spec.name}, kind)
            for spec in built_in(kp.list_statistics())
            for kind in kp.RESPONSES
            if kind in spec.responses
        ),
        *(
            Job({role: name, f"{role}_options": each})
            for (role, name), all_ in OPTIONS.items()
            for each in all_
        ),
    ]


@contextlib.contextmanager
def function(X, y, settings):
    yield partial(kp.knockoff_filter, X.add_prefix("x"), y, rng=0, **settings)


@contextlib.contextmanager
def selector(X, y, settings):
    yield partial(kp.KnockoffSelector(random_state=0, **settings).fit_transform, X.add_prefix("x"), y)


@contextlib.contextmanager
def command(X, y, settings):
    """`knockoffs select` within this process: reading and printing are timed, and start-up is not."""
    flags = [word for name, value in settings.items() for word in _flags(name, value)]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        yield partial(select, [*write_table(X, y, folder), "--seed", "0", *flags])


@contextlib.contextmanager
def effects(X, y, settings):
    yield lambda: kp.knockoff_filter(X.add_prefix("x"), y, rng=0, **settings).effects()


@contextlib.contextmanager
def report(X, y, settings):
    yield lambda: kp.knockoff_filter(X.add_prefix("x"), y, rng=0, **settings).to_html()


INTERFACES = (function, selector, command, effects, report)


def _flags(name, value):
    flag = "--" + name.replace("_", "-")
    if isinstance(value, dict):
        return [word for key, each in value.items() for word in (flag.removesuffix("s"), f"{key}={each}")]
    if value is True:
        return [flag]
    return [flag, *map(str, value if isinstance(value, list | tuple) else [value])]


@lru_cache(64)
def _table(size, kind, table):
    data = Data(*size, kind)
    return TABLES[table](pd.DataFrame(data.X).rename(columns=str)), data.y


def measure(load, settings, interface, warm_up):
    with interface(*load(), settings) as run:
        try:
            if warm_up:
                run()
            seconds, megabytes = seconds_and_megabytes(run)
        except kp.InputError as error:
            return Timing(refusal=str(error))
    return Timing(seconds, megabytes=megabytes)


def _job_rows(job, scale, full):
    """Unless `full`, the selector and the command run at all sizes only for the default rule."""
    default = not job.settings or job.settings in OF_DEFAULT_RULE
    sizes, interfaces = (SIZES | LARGE, INTERFACES) if default else (SIZES, INTERFACES[:3])
    for place, (size, interface) in enumerate(product(sizes, interfaces)):
        if full or default or interface is function or size == "small":
            load = partial(_table, scaled(*sizes[size], scale), job.kind, job.table)
            warm_up = place == 0 or (default and size == "small")
            run = partial(measure, load, {**job.settings, "response": job.kind}, interface, warm_up)
            yield Row("matrix", f"{job}; {size}; {interface.__name__}", run)


def rows(scale, full):
    return [
        *(row for job in jobs() for row in _job_rows(job, scale, full)),
        *(
            Row(
                "tables",
                f"{name}; ; {each.__name__}",
                partial(measure, table.load, table.settings, each, True),
            )
            for name, table in real_tables.TABLES.items()
            for each in INTERFACES
        ),
    ]
