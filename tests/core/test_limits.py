import subprocess
import sys

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.parallel import limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/jobs/7/step", {"jobs/7/step/memory.max": "max", "jobs/7/memory.max": "50000000"}),
        ("0::/", {"memory.max": "50000000"}),
        ("4:memory:/docker/abc\n1:cpu:/", {"memory/memory.limit_in_bytes": "50000000"}),
    ],
    ids=["scheduler", "container", "version 1"],
)
def test_a_control_groups_limit_is_respected(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "cgroup_bytes", limits.cgroup_bytes.__wrapped__)
    with pytest.raises(kp.LimitError, match=r"container or job has 0\.1 GB"):
        kp.sample_knockoffs(np.random.default_rng(0).normal(size=(1000, 10)), copies=500)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_ulimit_is_respected():
    script = """
import resource, psutil
from knockoff_plugins.parallel.limits import require_memory
room = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (room, room))
require_memory(1e8, "This", "")
require_memory(2e8, "That", "")
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    assert "LimitError: That needs about 1.6 GB of memory, and ulimit -v leaves 1.0 GB" in error


def test_huge_groups_are_refused():
    X = np.random.default_rng(0).normal(size=(30, 8000))
    with pytest.raises(kp.LimitError, match=r"groups of up to 4,000 columns.*smaller groups"):
        kp.sample_knockoffs(X, groups=np.arange(8000) // 4000)
