"""Designs of studies: clusters, sampling weights, ordinal responses, exposures and compositions.

What a design needs beside the features stands in the last columns of X, where `settings` names it. Each kind
has a relative of other sizes, which played no part in choosing the methods.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from knockoff_plugins.datasets.simulated import autoregressive, respond
from knockoff_plugins.numerics.linalg import standardise

Rng = np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Study:
    """AR(1) columns, of which k at random have coefficients ±`effect`."""

    n: int = 400
    p: int = 60
    k: int = 12
    effect: float = 0.25
    rho: float = 0.3
    response: str = "continuous"

    @property
    def settings(self) -> dict:
        return {}

    def features(self, rows: int, rng: Rng) -> np.ndarray:
        return autoregressive(rows, self.p, self.rho, rng)

    def planted(self, X: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        """The linear predictor and the true columns."""
        support = rng.choice(X.shape[1], self.k, replace=False)
        return X[:, support] @ rng.choice([-1.0, 1.0], self.k) * self.effect, support


@dataclass(frozen=True, kw_only=True)
class Visits(Study):
    """Subjects with `visits` rows each, or on average if `unequal`, and an effect on y as large as the noise.

    A share `alike` of each column's variance lies between subjects, and the first `constant` columns have no
    other. The subject is "declared" as clusters, a "covariate", a column called "id", or "hidden".
    """

    visits: int = 5
    alike: float = 0.5
    constant: int = 0
    unequal: bool = False
    subject: str = "declared"

    @property
    def settings(self) -> dict:
        return {"declared": {"clusters": "id"}, "covariate": {"covariates": "id"}}.get(self.subject, {})

    def draw(self, rng: Rng):
        count = self.n // self.visits
        ids = np.arange(count).repeat(
            1 + rng.geometric(1 / (self.visits - 1), count) if self.unequal else self.visits
        )
        between = np.where(np.arange(self.p) < self.constant, 1.0, self.alike)
        X = np.sqrt(between) * self.features(count, rng)[ids] + np.sqrt(1 - between) * self.features(
            len(ids), rng
        )
        m, support = self.planted(X, rng)
        y = respond(m + rng.normal(size=count)[ids], self.response, rng)
        return X if self.subject == "hidden" else pd.DataFrame(X).assign(id=ids), y, support


@dataclass(frozen=True, kw_only=True)
class Diaries(Study):
    """Independent subjects, whose columns and noise each drift over `days` rows with this `memory`."""

    days: int = 50
    memory: float = 0.95

    @property
    def settings(self) -> dict:
        return {"clusters": "id"}

    def draw(self, rng: Rng):
        steps = np.column_stack([self.features(self.n, rng), rng.normal(size=self.n)])
        steps = steps.reshape(-1, self.days, self.p + 1)
        steps[:, 1:] *= np.sqrt(1 - self.memory**2)
        X = lfilter([1], [1, -self.memory], steps, axis=1).reshape(self.n, -1)
        m, support = self.planted(X[:, :-1], rng)
        return pd.DataFrame(X[:, :-1]).assign(id=np.arange(self.n) // self.days), m + X[:, -1], support


@dataclass(frozen=True, kw_only=True)
class Ordered(Study):
    """Rows in the order of "batches" that shift X and y, or of a time "series" with this `memory`."""

    order: str = "batches"
    batches: int = 8
    memory: float = 0.7

    def draw(self, rng: Rng):
        X = np.column_stack([self.features(self.n, rng), rng.normal(size=self.n)])
        if self.order == "series":
            X = standardise(lfilter([1], [1, -self.memory], X, axis=0))
        else:
            batch = np.sort(rng.integers(self.batches, size=self.n))
            X[:, self.p // 2 :] += rng.normal(size=(self.batches, self.p + 1 - self.p // 2))[batch]
        m, support = self.planted(X[:, :-1], rng)
        return X[:, :-1], m + X[:, -1], support


@dataclass(frozen=True, kw_only=True)
class Sorted(Study):
    """Independent rows, sorted `by` "y", by a true "column", or by "nothing"."""

    by: str = "y"

    def draw(self, rng: Rng):
        X = self.features(self.n, rng)
        m, support = self.planted(X, rng)
        y = respond(m, self.response, rng)
        rows = np.argsort(
            {"y": y, "column": X[:, support[0]], "nothing": np.arange(self.n)}[self.by], kind="stable"
        )
        return X[rows], y[rows], support


@cache
def liver_visits() -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["KNOCKOFF_DATA"]) / "tables" / "pbcseq.csv")


@dataclass(frozen=True, kw_only=True)
class LiverVisits(Study):
    """Real visits and their log bilirubin, with p noise columns that are constant within a patient.

    The randomised treatment is null too. The other real columns count as true.
    """

    p: int = 20

    def draw(self, rng: Rng):
        visits = liver_visits()
        real = visits.drop(columns=["id", "trt", "futime", "status", "bili"])
        noise = pd.DataFrame(rng.normal(size=(visits.id.max() + 1, self.p))[visits.id]).add_prefix("noise")
        X = pd.concat([real, noise, visits[["trt", "id"]]], axis=1)
        return X, np.log(visits.bili), np.arange(real.shape[1])


@dataclass(frozen=True, kw_only=True)
class Survey(Study):
    """Rows are sampled by y times null columns, so that those seem to matter unless rows are weighted.

    With `units`, rows come in that many clusters too.
    """

    tilt: float = 1.0
    units: int = 0

    @property
    def settings(self) -> dict:
        return {"weights": "weight"} | ({"clusters": "unit"} if self.units else {})

    def draw(self, rng: Rng):
        size = 20 * self.n
        X, unit = self.features(size, rng), rng.integers(self.units or 1, size=size)
        X += 0.3 * rng.normal(size=(self.units or 1, self.p))[unit]
        m, support = self.planted(X, rng)
        y = respond(m + 0.3 * rng.normal(size=self.units or 1)[unit], self.response, rng)
        favoured = standardise(X[:, rng.choice(np.setdiff1d(np.arange(self.p), support), 4)].sum(axis=1))
        chance = 0.015 + 0.07 * expit(
            2 * self.tilt * favoured * standardise(y - m * (self.response != "binary"))
        )
        rows = rng.random(size) < chance
        frame = pd.DataFrame(X[rows]).assign(weight=1 / chance[rows])
        return frame.assign(unit=unit[rows]) if self.units else frame, y[rows], support


@dataclass(frozen=True, kw_only=True)
class Grades(Study):
    """A proportional-odds response with these `cuts`."""

    cuts: tuple[float, ...] = (-1.5, 0, 1, 2.5)
    response: str = "ordinal"

    def draw(self, rng: Rng):
        X = self.features(self.n, rng)
        m, support = self.planted(X, rng)
        return X, np.digitize(m + rng.logistic(size=self.n), self.cuts), support


@dataclass(frozen=True, kw_only=True)
class Rates(Study):
    """Counts over a follow-up whose logarithm has this `spread`, and which a third of the columns follow."""

    spread: float = 1.0
    dispersion: float = 0.0
    response: str = "count"

    @property
    def settings(self) -> dict:
        return {"exposure": "years"}

    def draw(self, rng: Rng):
        X, follow_up = self.features(self.n, rng), rng.normal(size=self.n)
        X[:, ::3] += 0.4 * follow_up[:, None]
        m, support = self.planted(X, rng)
        years = np.exp(self.spread * follow_up)
        y = rng.poisson(years * np.exp(m + self.dispersion * rng.normal(size=self.n)))
        return pd.DataFrame(X).assign(years=years), y, support


@dataclass(frozen=True, kw_only=True)
class Reads(Study):
    """Read counts at uneven depth, or with `digits` their rounded shares. y follows a log-contrast."""

    depth: float = 20_000
    digits: int = 0

    @property
    def settings(self) -> dict:
        return {} if self.digits else {"composition": True}

    def draw(self, rng: Rng):
        logs = self.features(self.n, rng)
        support = rng.choice(self.p, self.k, replace=False)
        y = respond(logs[:, support] @ np.resize([1.0, -1.0], self.k) * self.effect, self.response, rng)
        amounts = np.exp(1.5 * logs + rng.normal(0, 1.5, self.p))
        depths = (self.depth * rng.lognormal(0, 0.7, self.n)).astype(int)
        counts = rng.multinomial(depths, amounts / amounts.sum(axis=1, keepdims=True))
        return (counts / depths[:, None]).round(self.digits) if self.digits else counts, y, support


STUDIES = {
    "visits": Visits(),
    "visits_null": Visits(k=0),
    "visits_mixed": Visits(n=750, p=30, k=6, constant=10, unequal=True, effect=0.35),
    "diaries": Diaries(n=1200, p=20, k=4),
    "few_sites": Visits(visits=50, effect=0.25),
    "survey": Survey(n=800, p=40, k=8, effect=0.15),
    "grades": Grades(effect=0.45),
    "rates": Rates(effect=0.12),
    "reads": Reads(effect=0.22),
}
STUDIES_HELD_OUT = {
    "visits_binary": Visits(
        n=900, p=40, k=8, visits=3, alike=0.7, constant=8, effect=0.45, response="binary"
    ),
    "families_survival": Visits(n=600, p=25, k=5, visits=4, unequal=True, effect=0.35, response="survival"),
    "clinics": Visits(n=1000, p=20, k=5, visits=40, alike=0.3, constant=4, effect=0.3),
    "diaries_other": Diaries(n=900, p=30, k=6, days=15, memory=0.8, effect=0.2),
    "survey_binary": Survey(n=3000, p=25, k=6, effect=0.2, tilt=0.6, units=32, response="binary"),
    "grades_other": Grades(n=700, p=30, k=5, effect=0.35, rho=0.6, cuts=(1, 2.5)),
    "rates_other": Rates(n=800, p=35, k=6, effect=0.2, spread=1.5, dispersion=0.6),
    "shares": Reads(n=600, p=35, k=6, effect=0.45, depth=3000, digits=4, response="binary"),
}
# Dependent rows that the call does not declare, and independent ones that only look dependent.
UNDECLARED = {
    "visits_id": Visits(subject="id"),
    "visits_hidden": Visits(subject="hidden"),
    "visits_hidden_other": Visits(
        n=900, p=35, k=4, visits=3, alike=0.35, constant=5, unequal=True, subject="hidden"
    ),
    "visits_covariate": Visits(n=1560, p=30, subject="covariate", effect=0.15),
    "liver_visits": LiverVisits(),
    "batches_hidden": Ordered(),
    "batches_hidden_other": Ordered(n=1000, p=30, k=4, effect=0.15, batches=25),
    "series": Ordered(n=800, order="series", memory=0.6),
    "series_short": Ordered(order="series", memory=0.8),
    "series_other": Ordered(n=1200, p=20, k=4, order="series", memory=0.95),
    **{f"sorted_by_{by}": replace(Sorted(effect=0.18), by=by) for by in ("y", "column", "nothing")},
}
