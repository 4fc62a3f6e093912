import jax
import jax.numpy as jnp
import numpy as np
import pytest

from set_jax.t5 import base_cache

PARAMS = {"norm": np.arange(3.0), "encoder": {"wi_0": np.full((2, 1, 3), 1.5, jnp.bfloat16)}}


def test_a_base_is_read_once_for_each_revision_and_precision(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    base_cache.cached("a/b@1", "bfloat16", lambda: PARAMS)
    again = base_cache.cached("a/b@1", "bfloat16", pytest.fail)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), again, PARAMS)
    assert base_cache.cached("a/b@2", "bfloat16", dict) == {}
    assert base_cache.cached("a/b@1", "float32", dict) == {}


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "file")
    assert base_cache.cached("a/b@1", "bfloat16", lambda: PARAMS) is PARAMS
