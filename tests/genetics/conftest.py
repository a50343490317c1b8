import numpy as np
import pandas as pd
import pytest
from genotype_files import write_bed

import knockoff_genetics as kg


def mosaics(people, snps, seed, tilt=0.0):
    """Genotypes on two chromosomes, copied from the same eight founders. `tilt` favours the first four."""
    founders = np.random.default_rng(0).random((snps, 8)) < 0.4
    founders[:, 0], founders[:, 7] = False, True
    rng, shares = np.random.default_rng(seed), np.repeat([1 + tilt, 1 - tilt], 4) / 8
    states = rng.choice(8, (snps, 2, people), p=shares)
    for j in range(1, snps):
        states[j] = np.where(rng.random((2, people)) < 0.85 * (j != snps // 2), states[j - 1], states[j])
    alleles = founders[np.arange(snps)[:, None, None], states] ^ (rng.random(states.shape) < 0.01)
    return alleles.sum(axis=1).T.astype(float)


def described(X):
    p = X.shape[1]
    snps = pd.DataFrame(
        {
            "chromosome": 1 + (np.arange(p) >= p // 2),
            "id": [f"rs{j}" for j in range(p)],
            "position": 1000 * (1 + np.arange(p)),
            "allele": "A",
            "other_allele": "G",
        }
    )
    return kg.Genotypes.from_array(pd.DataFrame(X, index=[f"p{i}" for i in range(len(X))]), snps)


@pytest.fixture(scope="session")
def simulate():
    return mosaics


@pytest.fixture(scope="session")
def describe():
    return described


@pytest.fixture(scope="session")
def bed():
    return write_bed


@pytest.fixture(scope="session")
def study():
    """602 people, 200 SNPs, and a trait that rs20 raises and rs150 lowers."""
    X = mosaics(602, 200, 1)
    return described(X), X, 0.7 * X[:, 20] - 0.7 * X[:, 150] + np.random.default_rng(2).normal(size=len(X))
