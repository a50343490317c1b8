"""Diet, gut bacteria and body-mass index (Wu et al. 2011), prepared as in the DeepPINK paper."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError
from .files import Folder, local_file, read_file

ZERO_COUNT = 0.5


@dataclass(frozen=True, eq=False)
class ComboData:
    """Nutrient intake, gut bacteria and body-mass index of 96 people.

    Attributes
    ----------
    X
        214 nutrients, adjusted for calories and standardised, then 87 genera as centred log-ratios.
    y
        The body-mass index.
    nutrients
        What each nutrient column's code stands for.
    genera
        The names of the genus columns.
    """

    X: pd.DataFrame
    y: pd.Series
    nutrients: dict[str, str]
    genera: tuple[str, ...]


def load_combo(folder: Folder = None) -> ComboData:
    """Load the COMBO study from a folder. Nothing is downloaded.

    A zero count becomes 0.5. A genus's value is the logarithm of its count over the geometric mean of that
    person's counts, so the genus columns sum to zero in each row.

    Parameters
    ----------
    folder
        Holds ``bmi.csv``, ``nutrients_adjusted.csv``, ``nutrient_labels.csv`` and ``genus87_counts_n96.csv``,
        directly or under ``combo/``. The default is the variable ``KNOCKOFF_DATA``.

    Returns
    -------
    ComboData
    """
    bmi = read_indexed(folder, "bmi.csv", "subject", "bmi")["bmi"]
    nutrients = read_indexed(folder, "nutrients_adjusted.csv", "subject")
    labels = read_indexed(folder, "nutrient_labels.csv", "code", "label")["label"]
    counts = read_indexed(folder, "genus87_counts_n96.csv", "subject")
    subjects = counts.index.intersection(nutrients.index).intersection(bmi.index).sort_values()
    nutrients = nutrients.loc[subjects]
    X = pd.concat([nutrients / nutrients.std(), log_ratios(counts.loc[subjects])], axis=1)
    return ComboData(X - X.mean(), bmi.loc[subjects], labels.str.strip().to_dict(), tuple(counts.columns))


def read_indexed(folder: Folder, name: str, index: str, *columns: str) -> pd.DataFrame:
    path = local_file(folder, "combo", name)
    if path is None:
        raise InputError(f"The COMBO data cannot be downloaded: name the folder of {name} in KNOCKOFF_DATA.")
    return read_file(path, [index, *columns]).set_index(index)


def log_ratios(counts: pd.DataFrame) -> pd.DataFrame:
    logs = np.log(counts.astype(float).replace(0.0, ZERO_COUNT))
    return logs.sub(logs.mean(axis=1), axis=0)
