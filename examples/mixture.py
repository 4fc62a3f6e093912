"""Adds the data set in this folder to SeqIO, and mixes it with ProPara.

set-jax train --gin_file=propara_small.gin --model_dir runs/mixed \
    --gin.MIXTURE_OR_TASK_MODULE=examples/mixture.py --gin.MIXTURE_OR_TASK_NAME=mixed
"""

from pathlib import Path

import seqio

from set_jax import tasks

tasks.add_dataset("everyday", Path(__file__).parent)
seqio.MixtureRegistry.add("mixed", [("propara", 3), ("everyday", 1)])
