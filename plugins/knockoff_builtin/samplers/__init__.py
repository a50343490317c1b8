"""Specs of the built-in samplers."""

import knockoff_plugins as kp

SAMPLERS = [
    kp.SamplerSpec(
        name="fixed",
        target=f"{__name__}.fixed:fixed",
        summary="Fixed-X knockoffs, for a linear model with more rows than columns",
        kind="fixed_x",
        guarantee="Exact for any X, if y is linear in X with independent Gaussian noise of one variance.",
        groups=True,
        copies=True,
        covariates=True,
    ),
    kp.SamplerSpec(
        name="conditional",
        target=f"{__name__}.conditional:conditional",
        laws=f"{__name__}.laws:sample_laws",
        summary="Knockoffs that keep the sample's own mean and covariance, for tall tables",
        guarantee="Exact for any y, if the rows of X are independent draws from one Gaussian distribution.",
        groups=True,
        copies=True,
        covariates=True,
    ),
    kp.SamplerSpec(
        name="gaussian",
        target=f"{__name__}.gaussian:gaussian",
        laws=f"{__name__}.laws:gaussian_laws",
        summary="Gaussian model-X knockoffs, from a given or an estimated covariance",
        guarantee="Approximate: for any y, it assumes independent Gaussian rows of X, and estimates their "
        "covariance.",
        groups=True,
        copies=True,
        covariates=True,
    ),
    kp.SamplerSpec(
        name="second_order",
        target=f"{__name__}.second_order:second_order",
        laws=f"{__name__}.laws:sample_laws",
        summary="Gaussian knockoffs from the sample covariance, shrunk only when singular",
        guarantee="Approximate: the knockoffs match only the estimated mean and covariance of X.",
        groups=True,
        copies=True,
        covariates=True,
    ),
    kp.SamplerSpec(
        name="copula",
        target=f"{__name__}.copula:copula",
        laws=f"{__name__}.laws:copula_laws",
        summary="Gaussian-copula knockoffs, for skewed, discrete and categorical columns and missing cells",
        guarantee="Approximate: for any y, it assumes independent rows whose columns are monotone functions "
        "of Gaussian ones, and estimates their dependence.",
        groups=True,
        copies=True,
        covariates=True,
        missing=True,
        categorical=True,
    ),
]
