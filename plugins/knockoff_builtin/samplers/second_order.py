"""Gaussian knockoffs from the sample's first two moments."""

from __future__ import annotations

import knockoff_plugins as kp

from .gaussian import GaussianSampler, gaussian


def second_order(design: kp.Design, *, method: str = "maxent") -> GaussianSampler:
    """Fit the sampler. `method` is how to solve for s: "maxent", "mvr", "sdp", "asdp" or "equi"."""
    return gaussian(design, covariance="sample", method=method)
