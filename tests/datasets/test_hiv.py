import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import hiv, load_hiv, load_hiv_mutations

SIZES = {
    **{"APV": (767, 201), "ATV": (328, 147), "IDV": (825, 206), "LPV": (515, 184), "NFV": (842, 207)},
    **{"RTV": (793, 205), "SQV": (824, 206), "3TC": (629, 283), "ABC": (623, 283), "AZT": (626, 283)},
    **{"D4T": (625, 281), "DDI": (628, 283), "TDF": (351, 215), "DLV": (730, 305), "EFV": (732, 312)},
    "NVP": (744, 313),
}
# Invented viruses. P2.K and P3.i are identical, P3.V is rare, and the last two rows are unusable.
VIRUSES = """\
IsolateName PseudoName MedlineID DLV EFV NVP P1 P2 P3
a a 1 1 1 1 A K i
b b 1 2 1 1 AC K i
c c 1 4 1 1 C K i
d d 1 8 1 1 A - V
e e 1 16 1 1 C . -
f f 1 NA 1 1 - - V
g g 1 32 1 1 A* - V
""".replace(" ", "\t")
FILES = {
    "NNRTI_DATA.txt": ("DATA/NNRTI_DATA.txt", VIRUSES),
    "NP_TSM_NNRTI.txt": ("MUTATIONLISTS/NP_TSM/NNRTI", "1\tA C\n7\tK\n"),
}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The folder behind a loopback server that stands in for the real site in every test here."""
    root = tmp_path / "site"
    for name, (address, text) in FILES.items():
        (root / address).parent.mkdir(parents=True)
        (root / address).write_bytes(text.encode())
        monkeypatch.setitem(hiv.SHA256, name, hashlib.sha256(text.encode()).hexdigest())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setattr(hiv, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield root
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("KNOCKOFF_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "knockoff-plugins" / "hiv"


@pytest.mark.parametrize(("drug", "size"), SIZES.items())
def test_sizes_are_the_published_ones(data_dir, drug, size):
    data = load_hiv(drug, data_dir)
    assert data.X.shape == size
    assert (len(data.y), len(data.positions)) == size
    assert np.isfinite(data.y).all()


def test_protease_design(data_dir):
    assert load_hiv_mutations("PI", data_dir).shape == (846, 208)


def test_fixed_x_finds_the_listed_positions_of_apv(data_dir):
    data = load_hiv("APV", data_dir)
    run = partial(kp.knockoff_filter, data.X, data.y, sampler="fixed", statistic="lasso_lambdasmax", fdr=0.2)
    assert np.median([data.count_positions(run(rng=seed).selected)[0] for seed in range(15)]) >= 15


def test_preparation(cache):
    data = load_hiv("DLV")
    assert data.X.to_dict("list") == {"P1.A": [1, 1, 0, 1, 0], "P1.C": [0, 1, 1, 0, 1]}
    np.testing.assert_allclose(data.y, np.log([1, 2, 4, 8, 16]))
    assert data.listed_positions == {1, 7}
    assert data.count_positions([0, 1]) == (1, 0)
    assert list(load_hiv_mutations("NNRTI")) == ["P1.A", "P1.C", "P2.K"]


def test_a_download_is_kept_and_a_damaged_copy_is_replaced(cache, site):
    load_hiv("DLV")
    assert {path.name for path in cache.iterdir()} == set(FILES)
    (site / "DATA/NNRTI_DATA.txt").unlink()
    (cache / "NP_TSM_NNRTI.txt").write_text("99\tA\n")
    assert load_hiv("DLV").listed_positions == {1, 7}


def test_a_wrong_checksum_leaves_nothing(cache, site):
    (site / "DATA/NNRTI_DATA.txt").write_text(VIRUSES[:-20])
    with pytest.raises(kp.KnockoffError, match="does not match the known hash"):
        load_hiv("DLV")
    assert not list(cache.glob("*"))


def test_a_failed_download_says_what_to_do(cache):
    with pytest.raises(kp.KnockoffError, match=r"404.*KNOCKOFF_DATA"):
        load_hiv("APV")


def test_the_argument_beats_the_variable(cache, tmp_path, monkeypatch):
    for name, (_, text) in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KNOCKOFF_DATA", str(tmp_path / "absent"))
    assert load_hiv("DLV", tmp_path).X.shape == (5, 2)
    with pytest.raises(kp.InputError, match=r"no NNRTI_DATA\.txt in .*absent"):
        load_hiv("DLV")
    assert not cache.exists()


@pytest.mark.parametrize(("text", "message"), [("", "Could not read"), ("a\tb\n1\t2\n", "no column APV")])
def test_another_file_is_refused(tmp_path, text, message):
    (tmp_path / "PI_DATA.txt").write_text(text)
    with pytest.raises(kp.InputError, match=message):
        load_hiv("APV", tmp_path)


def test_a_misspelt_drug_gets_a_suggestion():
    with pytest.raises(kp.InputError, match="Did you mean '3TC'"):
        load_hiv("X3TC")
