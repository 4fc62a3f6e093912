"""Imports TensorFlow for reading data only: quietly, and leaving the accelerators to JAX."""

import os
from contextlib import suppress

from set_jax.errors import InputError

if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # Unset, or as importing JAX sets it.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

try:
    import seqio  # noqa: F401
    import tensorflow as tf
except ModuleNotFoundError as error:
    raise InputError(
        f"SeqIO tasks and mixtures need the `seqio` extra, and {error.name} is missing: "
        "run with `uv run --extra seqio`, or `pip install 'set-jax[seqio]'`"
    ) from error

with suppress(RuntimeError):  # The caller has already started TensorFlow, with its own choice.
    tf.config.set_visible_devices(tf.config.list_physical_devices("CPU"))
