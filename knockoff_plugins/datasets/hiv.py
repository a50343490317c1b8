"""HIV-1 drug resistance and mutations (Rhee et al. 2006), prepared as in the knockoff papers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from ..errors import require_choice
from .files import Folder, downloaded_file, local_file, read_file

HIV_DRUGS = {
    "PI": ("APV", "ATV", "IDV", "LPV", "NFV", "RTV", "SQV"),
    "NRTI": ("3TC", "ABC", "AZT", "D4T", "DDI", "TDF"),
    "NNRTI": ("DLV", "EFV", "NVP"),
}
URL = "https://hivdb.stanford.edu/_wrapper/pages/published_analysis/genophenoPNAS2006/"
SHA256 = {
    "PI_DATA.txt": "b89d2ad33300c0e936cb44292e1aee90644a047cb82a6a29fdca14e9d97af8ef",
    "NRTI_DATA.txt": "0d3cb71bcc567257d6e985b18faa8902b8dad4fdd1170cb6a6083be844683eef",
    "NNRTI_DATA.txt": "81a4d6265a3c20e42561e30c3e4ce38d9c61dbf99b5e3a19e8ffa375453624bb",
    "NP_TSM_PI.txt": "6b4e55a133b01a8d98c170edd6980e1d508093c610a0aea18d7e83c832badccc",
    "NP_TSM_NRTI.txt": "00818712b8a6bd1c7280f673f9ce20cd0b6f65ab222b07e77f28bfe9d5b29305",
    "NP_TSM_NNRTI.txt": "d80b55409e5c0acccfde58aac40032df8b70f716a5dcecc1c0fb89f30ab7894d",
}
# Amino acids, insertion and deletion. A cell may also be "-" (consensus) or "." (not sequenced).
LETTERS = ascii_uppercase + "id"
VALID_CELL = r"\.|-|[A-Zid]+"
LEAST_CARRIERS = 3


@dataclass(frozen=True, eq=False)
class HIVData:
    """Resistance to one drug, and the mutations of each virus.

    Attributes
    ----------
    X
        A 0/1 column for each mutation, named by position and amino acid: ``P10.F``.
    y
        The logarithm of the fold resistance.
    positions
        The position in the protein of each column of X.
    listed_positions
        The positions of treatment-selected mutations (Rhee et al. 2005): a proxy for the truth.
    drug, drug_class
        Such as APV and PI.
    """

    X: pd.DataFrame
    y: pd.Series
    positions: np.ndarray
    listed_positions: frozenset[int]
    drug: str
    drug_class: str

    def count_positions(self, selected: Iterable[int]) -> tuple[int, int]:
        """How many distinct positions of these columns are on the list, and how many are off it."""
        found = {int(self.positions[column]) for column in selected}
        return len(found & self.listed_positions), len(found - self.listed_positions)


def load_hiv(drug: str, folder: Folder = None) -> HIVData:
    """Load the mutations and the resistance to one drug.

    Viruses without a measurement are dropped, then mutations seen fewer than three times, then every member
    of a set of identical columns.

    Parameters
    ----------
    drug
        One of the 16 in `HIV_DRUGS`, such as ``"APV"``.
    folder
        Holds ``<CLASS>_DATA.txt`` and ``NP_TSM_<CLASS>.txt``, directly or under ``hiv/``. The default is the
        variable ``KNOCKOFF_DATA``. Without either, the files are downloaded from Stanford's HIV database,
        checked, and kept under ``~/.cache/knockoff-plugins``.

    Returns
    -------
    HIVData
    """
    classes = {each: drug_class for drug_class, drugs in HIV_DRUGS.items() for each in drugs}
    require_choice("drug", drug, classes)
    drug_class = classes[drug]
    viruses = read_viruses(drug_class, folder).dropna(subset=drug)
    X = common_mutations(viruses)
    X = X.loc[:, ~X.T.duplicated(keep=False)]
    positions = np.array([int(name[1:-2]) for name in X.columns])
    return HIVData(X, np.log(viruses[drug]), positions, read_listed(drug_class, folder), drug, drug_class)


def load_hiv_mutations(drug_class: str = "PI", folder: Folder = None) -> pd.DataFrame:
    """Load the 0/1 mutation table of every virus of a class: a real design to plant signals in.

    Mutations seen fewer than three times are dropped, and the first of identical columns is kept.

    Parameters
    ----------
    drug_class
        ``"PI"`` (protease, 846 × 208), ``"NRTI"`` or ``"NNRTI"``.
    folder
        As for `load_hiv`.

    Returns
    -------
    pandas.DataFrame
    """
    require_choice("drug class", drug_class, HIV_DRUGS)
    X = common_mutations(read_viruses(drug_class, folder))
    return X.loc[:, ~X.T.duplicated()]


def locate(name: str, address: str, folder: Folder) -> Path:
    return local_file(folder, "hiv", name) or downloaded_file(URL + address, SHA256[name], "hiv", name)


def read_viruses(drug_class: str, folder: Folder) -> pd.DataFrame:
    """The rows whose sequence is well formed."""
    name = f"{drug_class}_DATA.txt"
    table = read_file(locate(name, f"DATA/{name}", folder), [*HIV_DRUGS[drug_class], "P1"], sep="\t")
    cells = table.loc[:, "P1":]
    kinds = pd.Series(pd.unique(cells.to_numpy().ravel()), dtype="string").dropna()
    return table[cells.isin(list(kinds[kinds.str.fullmatch(VALID_CELL)])).all(axis=1)]


def read_listed(drug_class: str, folder: Folder) -> frozenset[int]:
    path = locate(f"NP_TSM_{drug_class}.txt", f"MUTATIONLISTS/NP_TSM/{drug_class}", folder)
    return frozenset(read_file(path, ["position", "letters"], sep="\t", header=False)["position"].tolist())


def common_mutations(viruses: pd.DataFrame) -> pd.DataFrame:
    """A 0/1 column for each position and letter that enough viruses carry."""
    cells = viruses.loc[:, "P1":]
    codes, kinds = pd.factorize(cells.to_numpy().ravel())
    holds = np.array([[letter in kind for letter in LETTERS] for kind in kinds], dtype=bool)
    carried = holds[codes].reshape(len(cells), -1)
    names = np.array([f"{position}.{letter}" for position in cells.columns for letter in LETTERS])
    common = carried.sum(axis=0) >= LEAST_CARRIERS
    return pd.DataFrame(carried[:, common].astype(int), index=viruses.index, columns=names[common])
