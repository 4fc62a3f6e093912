"""T5X's trainer, with the loss of `set-jax train` and without a race that can crash it."""

from functools import cached_property
from typing import Any

import jax
from t5x import trainer

WEIGHTS = "decoder_loss_weights"
Batch = dict[str, jax.Array]


class Trainer(trainer.Trainer):
    def __init__(
        self, *, learning_rate_fn: Any, num_microbatches: int | None, **given: Any
    ) -> None:
        super().__init__(
            learning_rate_fn=learning_rate_fn, num_microbatches=num_microbatches, **given
        )
        start = self.train_metrics_manager.start_duration_timer

        def wait_and_start(block_on: Any = ()) -> None:
            """T5X waits in another thread, by when the first step may have consumed the state."""
            jax.block_until_ready(block_on)
            start()

        self.train_metrics_manager.start_duration_timer = wait_and_start

    @cached_property
    def _partitioned_train_step(self) -> Any:
        axes, rows = self._train_state_axes, self._partitioner.data_partition_spec

        def step(state: Any, batch: Batch) -> Any:
            return trainer.train_with_lr(
                state,
                _averaging(batch),
                learning_rate=self._learning_rate_fn(state.step),
                dropout_rng=self._get_step_rng(state.step),
                model=self._model,
                num_microbatches=self._num_microbatches,
                weight_metrics_computer=self._weight_metrics_computer,
                data_partition_spec=rows,
            )

        return self._partitioner.partition(step, (axes, rows), (axes, None), donate_argnums=(0,))

    @cached_property
    def _partitioned_eval_step(self) -> Any:
        def step(state: Any, batch: Batch) -> Any:
            return trainer.eval_step(self._model, state, _averaging(batch))

        axes = self._train_state_axes, self._partitioner.data_partition_spec
        return self._partitioner.partition(step, axes, None)


def _averaging(batch: Batch) -> Batch:
    """Makes the loss the mean over all the tokens. T5X's factor would sum microbatches' means."""
    return {**batch, WEIGHTS: batch[WEIGHTS] / batch[WEIGHTS].sum()}
