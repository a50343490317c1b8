"""Rows that time us beside a peer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import knockpy
import numpy as np
import peers
from scipy import stats

import knockoff_plugins as kp
from knockoff_plugins.inputs.groups import AUTO_CORRELATION

from .clock import OutOfTime, Row, Timing, best_of, scaled, seconds_of, time_limit
from .data import Data, hiv

# A peer is stopped after this many seconds, if the goal is then met with room to spare.
# One that is inside compiled code stops only on its return, which for knockpy's groups takes minutes.
PATIENCE = 40
STATS = knockpy.knockoff_stats


def r(source):
    """A peer: R's time over an expression in X, X_tilde, Sigma and y."""
    names = set(re.findall(r"\b(?:X|X_tilde|Sigma)\b", source))
    return "R", lambda d: peers.r_seconds(source, d.y, d.kind, {name: getattr(d, name) for name in names})


def python(function, label="knockpy"):
    """A peer: the time of a Python function of the data."""

    def timed(data):
        with peers.quiet():
            return seconds_of(partial(function, data))

    return label, timed


def r_stat(name, arguments=""):
    return r(f"stat.{name}(X, X_tilde, y{arguments})")


def knockpy_stat(statistic, **options):
    return python(lambda d: statistic().fit(X=d.X, Xk=d.X_tilde, y=d.y, groups=None, **options))


def knockpy_s(method):
    return python(lambda d: knockpy.smatrix.compute_smatrix(d.Sigma, method=method))


def knockpy_groups(d):
    """Groups at the correlation where ours are cut, then its default call."""
    groups = knockpy.dgp.create_grouping(np.corrcoef(d.X.T), cutoff=AUTO_CORRELATION, method="average")
    peers.knockpy_filter(d.X, d.y, groups=groups)


def scipy_loop(correlation):
    return python(lambda d: [correlation(z, d.y) for z in np.hstack([d.X, d.X_tilde]).T], "scipy in a loop")


def whole(**settings):
    return lambda d: kp.knockoff_filter(d.X, d.y, rng=0, **settings)


def stat(name, **options):
    settings = {"statistic": name, "statistic_options": options, "rng": 0}
    return lambda d: kp.compute_statistic(d.X, d.X_tilde, d.y, response=d.kind, **settings)


def s_by(method):
    return lambda d: kp.solve_s(d.Sigma, method=method)


def sampler(name, **options):
    return lambda d: kp.sample_knockoffs(d.X, sampler=name, sampler_options=options, rng=0)


def given_moments(d):
    return sampler("gaussian", mean=np.zeros(d.p), covariance=d.Sigma, method="equi")(d)


def twentieth_of_paper_preset(d):
    stat("deeppink", preset="paper", steps=d.n)(d)  # it has 200 passes in batches of 10


def thresholded(d):
    return kp.threshold(d.y, fdr=0.1)


@dataclass(frozen=True)
class Race:
    """Our function of the data against the fastest of `rivals`. A `size` of None is the HIV table."""

    name: str
    size: tuple[int, int] | None
    goal: float
    ours: Callable[[Data], object]
    rivals: list[tuple[str, Callable[[Data], float]]]
    kind: str = "continuous"
    design: str = "AR(1)"

    def data(self, scale):
        return Data(*scaled(*self.size, scale), self.kind, self.design) if self.size else hiv()

    def label(self, scale):
        size = "HIV table" if self.size is None else "{:,} × {:,}".format(*scaled(*self.size, scale))
        return f"{self.name}, {size}"

    def run(self, scale):
        data, toy = self.data(scale), Data(120, 20, self.kind, self.design)
        self.ours(toy)
        self.ours(data)  # makes the data's parts, and compiles what only this size needs
        seconds = best_of(lambda: seconds_of(partial(self.ours, data)))
        patience = max(PATIENCE, 1.5 * self.goal * seconds)
        times = [(*_rival_seconds(timed, toy, data, patience), label) for label, timed in self.rivals]
        peer_seconds, stopped, peer = min(times)
        return Timing(seconds, peer, peer_seconds, stopped, self.goal)


def _rival_seconds(timed, toy, data, patience):
    timed(toy)
    try:
        with time_limit(patience + 1):  # a second for sending R the data
            return best_of(partial(timed, data)), False
    except OutOfTime:
        return patience, True


KNOCKPY_DEFAULT = python(lambda d: peers.knockpy_default(d.X, d.y))
R_DEFAULT = r("knockoff.filter(X, y)")
KNOCKPY_LASSO, KNOCKPY_MLR = knockpy_stat(STATS.LassoStatistic), knockpy_stat(knockpy.mlr.MLR_Spikeslab)
LARGE, SQUARE, MEDIUM = (3000, 1000), (1000, 1000), (700, 250)

# Where one peer is known to be several times slower than the other, large rows leave it out.
MAIN = [
    Race("Default call", (1000, 200), 5, whole(), [KNOCKPY_DEFAULT, R_DEFAULT]),
    Race("Default call", SQUARE, 30, whole(), [KNOCKPY_DEFAULT]),
    Race("Default call", LARGE, 30, whole(), [KNOCKPY_DEFAULT]),
    Race("Default call", None, 1, whole(), [KNOCKPY_DEFAULT, R_DEFAULT]),
    Race(
        "Automatic groups", (2000, 1000), 10, whole(groups="auto"), [python(knockpy_groups)], design="blocks"
    ),
    Race("CV lasso", (1000, 200), 2, stat("lasso_coefdiff"), [KNOCKPY_LASSO, r_stat("lasso_coefdiff")]),
    Race("CV lasso", LARGE, 8, stat("lasso_coefdiff"), [KNOCKPY_LASSO]),
    Race("CV logistic lasso", LARGE, 8, stat("lasso_coefdiff"), [r_stat("lasso_coefdiff_bin")], "binary"),
    Race("Lasso entry times", LARGE, 3, stat("lasso_lambdasmax"), [r_stat("lasso_lambdasmax")]),
    Race("s by sdp", SQUARE, 15, s_by("sdp"), [r("create.solve_sdp(Sigma)")]),
    Race("s by mvr", SQUARE, 25, s_by("mvr"), [knockpy_s("mvr")]),
    Race("s by maxent", SQUARE, 25, s_by("maxent"), [knockpy_s("maxent")]),
    Race("Fixed-X knockoffs, sdp", LARGE, 10, sampler("fixed", method="sdp"), [r('create.fixed(X, "sdp")')]),
    Race("Stability selection", SQUARE, 15, stat("stability_selection"), [r_stat("stability_selection")]),
    Race("Forward selection", SQUARE, 50, stat("forward_selection"), [r_stat("forward_selection")]),
    Race("Random forest", SQUARE, 2, stat("random_forest"), [r_stat("random_forest")]),
    Race("Kendall", (1000, 200), 3, stat("kendall"), [scipy_loop(stats.kendalltau)]),
    Race("MLR", SQUARE, 20, stat("mlr"), [KNOCKPY_MLR]),
    Race("DeepPINK", (1000, 600), 2, stat("deeppink"), [knockpy_stat(STATS.DeepPinkStatistic)]),
    Race(
        "DeepPINK over its paper's preset",
        (1000, 600),
        1,
        stat("deeppink"),
        [python(twentieth_of_paper_preset, "a twentieth of the preset's steps")],
    ),
]


# Where the time goes to glmnet's core or scikit-learn's trees, the peer runs the same kind of code.
LIBRARY_BOUND = 1


def _other(name, ours, *rivals, size=MEDIUM, goal=2, **data):
    return Race(name, size, goal, ours, list(rivals), **data)


def _glm(name, kind, family):
    rival = r_stat(name.replace("lasso", "glmnet"), f', family = "{family}"')
    return _other(f"{name}, {kind}", stat(name), rival, size=(500, 120), goal=LIBRARY_BOUND, kind=kind)


OTHERS = [
    _other("Default call, factors", whole(), KNOCKPY_DEFAULT, size=(450, 550), design="factors"),
    _other("Default call, genotypes", whole(), KNOCKPY_DEFAULT, size=(900, 350), design="genotypes"),
    _other("Default call, binary", whole(), KNOCKPY_DEFAULT, kind="binary"),
    _other("Default call, tall", whole(), KNOCKPY_DEFAULT, size=(20_000, 80)),
    _other(
        "Fixed-X filter",
        whole(sampler="fixed"),
        python(lambda d: peers.knockpy_filter(d.X, d.y, ksampler="fx")),
    ),
    _other(
        "Threshold", thresholded, python(lambda d: STATS.data_dependent_threshhold(d.y)), size=(20_000, 20)
    ),
    _other(
        "s by equi", s_by("equi"), r("create.solve_equi(Sigma)"), knockpy_s("equicorrelated"), size=(700, 700)
    ),
    _other("s by asdp", s_by("asdp"), r("create.solve_asdp(Sigma)"), size=(700, 700)),
    _other(
        "Gaussian knockoffs, equi",
        given_moments,
        r('create.gaussian(X, numeric(ncol(X)), Sigma, "equi")'),
        python(
            lambda d: knockpy.knockoffs.GaussianSampler(
                d.X, Sigma=d.Sigma, method="equicorrelated"
            ).sample_knockoffs()
        ),
    ),
    _other("Second-order knockoffs, sdp", sampler("second_order", method="sdp"), r("create.second_order(X)")),
    _other(
        "lasso_coefdiff, binary",
        stat("lasso_coefdiff"),
        KNOCKPY_LASSO,
        r_stat("lasso_coefdiff_bin"),
        kind="binary",
    ),
    _glm("lasso_coefdiff", "multiclass", "multinomial"),
    _glm("lasso_coefdiff", "count", "poisson"),
    _glm("lasso_coefdiff", "survival", "cox"),
    _glm("lasso_lambdasmax", "binary", "binomial"),
    _glm("lasso_lambdasmax", "count", "poisson"),
    _glm("lasso_lambdasmax", "survival", "cox"),
    _other(
        "Matching pursuit",
        stat("forward_selection", omp=True),
        r_stat("forward_selection", ", omp = TRUE"),
        size=(300, 80),
    ),
    _other(
        "Random forest, binary",
        stat("random_forest"),
        r_stat("random_forest"),
        goal=LIBRARY_BOUND,
        kind="binary",
    ),
    _other("MLR, binary", stat("mlr"), KNOCKPY_MLR, size=(150, 40), kind="binary"),
    _other("Least squares", stat("ols"), knockpy_stat(STATS.OLSStatistic)),
    _other("Ridge", stat("ridge"), knockpy_stat(STATS.RidgeStatistic)),
    _other("Correlation", stat("correlation"), knockpy_stat(STATS.MargCorrStatistic)),
]


def rows(scale):
    parts = {"peers": MAIN, "others": OTHERS}
    return [Row(part, race.label(scale), partial(race.run, scale)) for part in parts for race in parts[part]]
