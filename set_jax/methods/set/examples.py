"""SET's questions about one procedure, as tokens."""

from functools import cache, cached_property, partial

import numpy as np

from set_jax.experiment import Experiment
from set_jax.methods.set.choices import Choices
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.words import as_written
from set_jax.packing import SOURCE, Example
from set_jax.procedure import Procedure
from set_jax.t5.vocabulary import END, Vocabulary


class Questions:
    """Tokenises the procedure once for all of its questions. Nothing is ever truncated."""

    def __init__(
        self, procedure: Procedure, vocabulary: Vocabulary, experiment: Experiment
    ) -> None:
        self.procedure, self._vocabulary, self._experiment = procedure, vocabulary, experiment
        self._prompts = prompts = Prompts(experiment.prompts, experiment.num_states)
        self._as_written = cache(partial(as_written, procedure))
        self._state_context = vocabulary.encode(prompts.state_context(procedure))
        self._location_context = vocabulary.encode(prompts.location_context(procedure))

    def state(self, entity: str, step: int, gold: str | None = None) -> Example:
        question = self._prompts.state_question(entity, step)
        answer = gold and self._prompts.state_target(gold)
        return self._example(entity, step, question, self._state_context, answer)

    def location(self, entity: str, step: int, gold: str | None = None) -> Example:
        """With a gold answer, an example to train on; without, one that carries its choices."""
        question = self._prompts.location_question(entity, step, len(self.procedure.steps))
        answer = gold and self._prompts.location_target(self._as_written(gold))
        example = self._example(entity, step, question, self._location_context, answer)
        if gold:
            return example
        return example._replace(features={**example.features, "choices": self.choices.table})

    @cached_property
    def choices(self) -> Choices:
        return Choices(self.procedure, self._vocabulary)

    def _example(
        self, entity: str, step: int, question: str, context: list[int], answer: str | None
    ) -> Example:
        def feature(
            tokens: list[int], what: str, setting: str, limit: int
        ) -> dict[str, np.ndarray]:
            if len(tokens) + 1 > limit:
                raise self.procedure.error(
                    f"is too long for the model: the {what} for {entity!r} in step {step} has "
                    f"{len(tokens) + 1:,} tokens, and {setting} is {limit}"
                )
            return {"tokens": np.array([*tokens, END], np.int32)}

        encode, limits = self._vocabulary.encode, self._experiment
        source = encode(f"{question} {self._prompts.quotation(self.procedure, step)}") + context
        features = {SOURCE: feature(source, "input", "INPUT_LENGTH", limits.input_length)}
        if answer:
            target = encode(answer)
            features["target"] = feature(target, "answer", "TARGET_LENGTH", limits.target_length)
        return Example(f"{self.procedure.id}/{entity}/{step}", features)
