"""Registers set-jax's SeqIO tasks and mixtures, and its TFDS builders. Reads no data yet."""

from . import startup  # noqa: F401 - must come before anything that imports TensorFlow

# isort: split
from . import builders, procedures, qa
from .procedures import add_dataset
from .texts import FEATURES, add_mixture
from .vocabulary import VOCABULARY

__all__ = ["FEATURES", "VOCABULARY", "add_dataset", "add_mixture", "builders"]

add_mixture(
    "propara_recipes",
    [task.name for name in procedures.BUILT_IN for task in add_dataset(name, name).tasks],
)
add_mixture("qa_ft", qa.add_tasks())
