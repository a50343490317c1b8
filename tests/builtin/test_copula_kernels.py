import numpy as np
import pytest
from scipy import stats

from knockoff_builtin.samplers.copula.gibbs import truncated_normal
from knockoff_builtin.samplers.copula.margins import Margins, latent_correlations


@pytest.mark.parametrize(
    ("low", "high"), [(-np.inf, 2), (3, np.inf), (-9, -8), (-0.1, 0.3), (2, 2.1), (0.1, 4)]
)
def test_truncated_normal(low, high):
    rng = np.random.default_rng(0)
    draws = [truncated_normal(float(low), float(high), rng) for _ in range(3000)]
    assert stats.kstest(draws, stats.truncnorm(low, high).cdf).pvalue > 0.001


@pytest.mark.parametrize("rho", [-0.6, 0.3, 0.95])
def test_latent_correlations_are_recovered_from_coarse_scores(rho):
    first, second = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 200_000).T
    scores, hermite = Margins(np.array([first > 1.3, np.digitize(second, [0, 1]), np.exp(second)])).scores()
    observed = np.corrcoef(scores)[0, 1:].copy()
    np.testing.assert_allclose(
        latent_correlations(observed, np.array([0, 0]), np.array([1, 2]), hermite, 0.0), rho, atol=0.01
    )


@pytest.mark.parametrize("values", [1, 2, 3, 5, 40])
def test_long_variables_get_the_ranks_that_a_full_sort_gives(values):
    rng = np.random.default_rng(values)
    variable, latent = rng.integers(values, size=(1, 3000)) - 1.5, rng.normal(size=(1, 3000))
    expected = np.sort(variable[0])[np.argsort(np.argsort(latent[0]))]
    Margins(variable).observe(latent, variable)
    np.testing.assert_array_equal(latent[0], expected)

    variable[0, ::7] = np.nan
    margins = Margins(variable)
    np.testing.assert_array_equal(
        np.where(margins.codes < 0, np.nan, margins.values[margins.codes]), variable
    )
    np.testing.assert_array_equal(margins.values[:-1], np.unique(variable[~np.isnan(variable)]))
