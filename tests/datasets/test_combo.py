import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import load_combo


def test_size_and_scale(data_dir):
    data = load_combo(data_dir)
    assert data.X.shape == (96, 301)
    assert list(data.X) == [*data.nutrients, *data.genera]
    np.testing.assert_allclose(data.X.mean(), 0, atol=1e-12)
    np.testing.assert_allclose(data.X[list(data.nutrients)].std(), 1)


def test_files_are_joined_by_subject_and_zeros_become_a_half(tmp_path):
    (tmp_path / "bmi.csv").write_text("subject,bmi\n1,20\n2,25\n3,30\n")
    (tmp_path / "nutrients_adjusted.csv").write_text("subject,k\n2,9\n1,-1\n3,1\n")
    (tmp_path / "nutrient_labels.csv").write_text("code,label\nk,Potassium\n")
    (tmp_path / "genus87_counts_n96.csv").write_text("subject,A,B\n3,0,8\n1,5,5\n")
    data = load_combo(tmp_path)
    assert data.y.to_dict() == {3: 30, 1: 20}
    half = np.log(2)
    expected = pd.DataFrame({"k": [-(0.5**0.5), 0.5**0.5], "A": [half, -half], "B": [-half, half]})
    np.testing.assert_allclose(data.X, expected)


def test_without_a_folder(monkeypatch):
    monkeypatch.delenv("KNOCKOFF_DATA", raising=False)
    with pytest.raises(kp.InputError, match="KNOCKOFF_DATA"):
        load_combo()
