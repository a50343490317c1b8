"""How often `diagnose` fails true knockoffs (its level), and how often it catches wrong ones.

Usage: python benchmarks/diagnosis.py [RUNS]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import autoregressive

LEVEL, CORRELATION = 0.05, 0.6


def gaussian_pair(n, p, rng, shrinkage=0.0):
    """AR(1) features, with knockoffs made from their covariance, perhaps shrunk."""
    X = autoregressive(n, p, CORRELATION, rng)
    covariance = CORRELATION ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    options = {"mean": np.zeros(p), "covariance": (1 - shrinkage) * covariance + shrinkage * np.eye(p)}
    return X, kp.sample_knockoffs(X, sampler="gaussian", sampler_options=options, rng=rng).X_tilde


def mapped(function, n, p, rng):
    """The same function of a feature and of its knockoff keeps them exchangeable."""
    return tuple(function(each) for each in gaussian_pair(n, p, rng))


def categorised(X):
    frame = pd.DataFrame(np.exp(X))
    return (
        frame.mask(frame < 0.2)
        .assign(site=np.array(list("abc"))[np.digitize(X[:, 0], [-0.5, 0.7])])
        .drop(columns=0)
    )


def sampled(sampler, function, n, p, rng):
    X = function(autoregressive(n, p, CORRELATION, rng))
    return X, kp.sample_knockoffs(X, sampler=sampler, rng=rng).X_tilde


TRUE = {
    "Gaussian, 300 × 20": partial(gaussian_pair, 300, 20),
    "Gaussian, 40 × 60": partial(gaussian_pair, 40, 60),
    "0/1 with 5% ones, 300 × 20": partial(mapped, lambda X: X > 1.645, 300, 20),
    "skewed, categorical and missing, 300 × 20": partial(mapped, categorised, 300, 20),
}
WRONG = {
    "Gaussian knockoffs of log-normal columns": partial(sampled, "gaussian", np.exp, 300, 20),
    "each column permuted": partial(sampled, lambda X, rng: rng.permuted(X, axis=0), np.asarray, 300, 20),
    "covariance shrunk by 50%": partial(gaussian_pair, 300, 20, shrinkage=0.5),
    "covariance shrunk by 25%": partial(gaussian_pair, 300, 20, shrinkage=0.25),
    "covariance shrunk by 10%": partial(gaussian_pair, 300, 20, shrinkage=0.1),
}


def main(runs):
    rng = np.random.default_rng(2027)
    for designs, count in ((TRUE, runs), (WRONG, runs // 10)):
        for name, make in designs.items():
            rate = np.mean([not kp.diagnose(*make(rng), level=LEVEL, rng=rng).passed for _ in range(count)])
            print(f"{name:<45}{count:>5} runs, failed {rate:.3f} ± {np.sqrt(rate * (1 - rate) / count):.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
