import os
import subprocess
import sys

import pytest

KERNEL = """
from knockoff_plugins.numerics.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21))
"""


def run(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=environment, check=True
    )
    assert done.stdout == "42\n"
    return done.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    (tmp_path / "module.py").write_text(KERNEL)
    assert "compiling" in run(tmp_path / "module.py")
    assert run(tmp_path / "module.py") == ""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "module.py").write_text(KERNEL)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even root
    assert "compiling" in run(tmp_path / "module.py", XDG_CACHE_HOME=str(blocked), HOME=str(blocked))


def test_damaged_cache_files_are_replaced(tmp_path):
    (tmp_path / "module.py").write_text(KERNEL)
    run(tmp_path / "module.py")
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    index.write_bytes(b"")
    assert "compiling" in run(tmp_path / "module.py")
    assert run(tmp_path / "module.py") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_kernels_run_on_a_full_disk_and_the_cache_is_named(tmp_path):
    no_room = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\nprint("
    (tmp_path / "module.py").write_text(KERNEL.replace("print(", no_room))
    assert f"cannot keep compiled kernels in {tmp_path}" in run(tmp_path / "module.py")


def test_cached_kernels_load_without_the_compiler(tmp_path):
    """Even one that allocates, hashes, draws random numbers and calls LAPACK."""
    body = "return np.linalg.solve(np.eye(1), np.ones(1))[0] * x * len({'a', str(x)}) + np.random.random()"
    ending = "print(int(double(21)))\nprint('numba.np.polynomial' in sys.modules, file=sys.stderr)"
    script = "import sys, numpy as np" + KERNEL.replace("return 2 * x", body).replace(
        "print(double(21))", ending
    )
    (tmp_path / "module.py").write_text(script)
    assert run(tmp_path / "module.py").endswith("True\n")
    assert run(tmp_path / "module.py") == "False\n"
