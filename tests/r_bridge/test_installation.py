"""Finding and installing R, with shell scripts in place of Rscript and conda. No real R is needed."""

import shutil
import subprocess
import sys

import pytest

import knockoff_plugins as kp
from knockoff_plugins.cli import main
from knockoff_r import RError, install, installation
from knockoff_r.installation import PACKAGES, cache_prefix, find_r


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def fake_r(home, version="4.5.1", packages=PACKAGES):
    program(home / "bin" / "Rscript", f"printf '%s\\n' '{home}' {version} {' '.join(packages)}")
    return home


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """Its path holds only tmp_path/bin."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "cp").symlink_to(shutil.which("cp"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.delenv("R_HOME", raising=False)
    monkeypatch.setattr(installation, "find_spec", lambda name: True)


def test_without_r_its_plugins_are_listed_with_the_remedy(data):
    specs = [spec for spec in (*kp.list_samplers(), *kp.list_statistics()) if spec.provider == "r"]
    assert len(specs) == 16
    assert all("knockoffs r-setup" in spec.unavailable for spec in specs)
    with pytest.raises(kp.PluginError, match=r"r_second_order.*knockoffs r-setup"):
        kp.knockoff_filter(data.X, data.y, sampler="r_second_order")


def test_without_r_parity_is_an_error_with_the_remedy(capsys):
    assert main(["parity"]) == 1
    assert "knockoffs r-setup" in capsys.readouterr().err


def test_the_rest_works_with_neither_r_nor_rpy2():
    code = """if True:
        import sys
        sys.modules["rpy2"] = None
        import knockoff_plugins as kp
        data = kp.datasets.simulate(300, 20, signals=12, amplitude=15, rng=0)
        assert len(kp.knockoff_filter(data.X, data.y, rng=0).selected) >= 12
        print(*(spec.unavailable for spec in kp.list_samplers() if spec.name == "r_fixed"))
        assert "knockoff_r.worker" not in sys.modules
    """
    assert "pip install rpy2" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_users_own_r_comes_before_the_cached_one(tmp_path, monkeypatch):
    fake_r(cache_prefix())
    assert find_r().home == cache_prefix()
    fake_r(tmp_path)
    assert find_r().home == tmp_path
    monkeypatch.setenv("R_HOME", str(fake_r(tmp_path / "named")))
    assert find_r().home == tmp_path / "named"


@pytest.mark.parametrize(
    ("fault", "message"), [({"version": "4.2.2"}, "R 4.5 or later"), ({"packages": ["glmnet"]}, '"knockoff"')]
)
def test_an_unfit_r_on_the_path_is_explained_and_gives_way_to_the_cached_one(tmp_path, fault, message):
    fake_r(tmp_path, **fault)
    assert message in installation.unavailable()
    fake_r(cache_prefix())
    assert installation.unavailable() is None


def test_rscript_is_found_where_conda_puts_it_on_windows():
    fake_r(cache_prefix()).joinpath("bin").rename(cache_prefix() / "Scripts")
    assert find_r().home == cache_prefix()


def test_setup_installs_a_missing_rpy2_without_needing_r(tmp_path, monkeypatch):
    program(tmp_path / "python", f"echo $RPY2_CFFI_MODE \"$@\" > '{tmp_path}/log'")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(install, "find_spec", lambda name: None if name == "rpy2" else True)
    install.ensure_rpy2()
    assert (tmp_path / "log").read_text() == "ABI -m pip install --quiet rpy2>=3.6\n"


def test_a_wrong_r_home_is_named_and_nothing_is_installed(tmp_path, monkeypatch):
    fake_r(cache_prefix())
    monkeypatch.setenv("R_HOME", str(tmp_path / "nowhere"))
    assert "nowhere" in installation.unavailable()
    with pytest.raises(RError, match="nothing was installed"):
        install.ensure_r()


def test_setup_does_nothing_when_r_is_complete(tmp_path):
    program(tmp_path / "bin" / "micromamba", "exit 1")
    fake_r(tmp_path)
    assert install.ensure_r().home == tmp_path
    assert not cache_prefix().exists()


@pytest.mark.parametrize("manager", install.MANAGERS)
def test_setup_installs_from_conda_forge_into_the_cache(tmp_path, manager):
    program(cache_prefix() / "bin" / "left-over", "")
    model, log = fake_r(tmp_path / "model"), tmp_path / "log"
    program(tmp_path / "bin" / manager, f"printf '%s\\n' \"$@\" > '{log}'; cp -r '{model}' \"$5\"")
    assert not install.ensure_r().lacks()
    assert log.read_text().splitlines()[3:] == [
        *("--prefix", str(cache_prefix()), "--override-channels", "--channel", "conda-forge"),
        *("r-base=4.5", "r-knockoff", "r-glmnet", "r-ranger", "r-stabs", "r-doparallel", "r-lars"),
    ]
    assert not (cache_prefix() / "bin" / "left-over").exists()


def test_a_failed_install_leaves_nothing(tmp_path):
    program(tmp_path / "bin" / "conda", f"cp -r '{fake_r(tmp_path / 'model')}' \"$5\"; exit 7")
    cache_prefix().parent.mkdir(parents=True)
    with pytest.raises(RError, match="status 7"):
        install.ensure_r()
    assert not cache_prefix().exists()


def test_without_a_manager_setup_says_what_to_install(capsys):
    assert main(["r-setup"]) == 1
    assert 'install.packages(c("knockoff", "glmnet"' in capsys.readouterr().err
