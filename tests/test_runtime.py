import os
import subprocess
import sys

import pytest

from set_jax import runtime

TRITON = "--xla_gpu_enable_triton_gemm"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", [f"{TRITON}=false"]),
        ("--xla_dump_to=x", [f"{TRITON}=false"]),
        (f" {TRITON}=true", [f"{TRITON}=true"]),
        ("flags.txt", []),
    ],
)
def test_the_users_xla_flags_win_over_ours(monkeypatch, given, expected):
    monkeypatch.setenv("XLA_FLAGS", given)
    for _ in range(2):
        runtime.set_xla_flags()
    flags = os.environ["XLA_FLAGS"]
    assert [flag for flag in flags.split() if flag.startswith(TRITON)] == expected
    assert flags.endswith(given.strip())


def test_xla_knows_our_flags():
    """It ends the process on one that it does not know."""
    code = "from set_jax import runtime as r; r.set_xla_flags(); print(r.jax.numpy.add(1, 2))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3\n"
