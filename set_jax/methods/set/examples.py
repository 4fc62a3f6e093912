"""SET's questions about one procedure, as tokens."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from set_jax.experiment import Experiment
from set_jax.methods.set.choices import Choices
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.set.texts import Text
from set_jax.packing import SOURCE, Example
from set_jax.procedure import PROPARA, Procedure, Scheme
from set_jax.t5.vocabulary import END, Vocabulary


class Questions:
    """Tokenises the procedure once for all of its questions. Nothing is ever truncated."""

    def __init__(
        self,
        procedure: Procedure,
        vocabulary: Vocabulary,
        experiment: Experiment,
        scheme: Scheme = PROPARA,
        labels: Sequence[str] = (),
    ) -> None:
        self.procedure, self._vocabulary, self._experiment = procedure, vocabulary, experiment
        self._prompts = prompts = Prompts(experiment.prompts, experiment.num_states, scheme)
        self._labels = labels
        self._state_context = prompts.state_context(procedure)
        self._location_context = prompts.location_context(procedure)
        self._encode_context = cache(vocabulary.encode)
        # Each location takes a token or more, and then a separator or the end.
        shortest = 2 * (len(procedure.steps) + 1)
        if prompts.wording == "process" and shortest > experiment.target_length:
            raise procedure.error(
                f"is too long for the model: an entity's locations take at least {shortest:,} "
                f"tokens, and TARGET_LENGTH is {experiment.target_length}"
            )

    def state(self, entity: str, step: int) -> Example:
        lead = self._prompts.state_lead(self.procedure, entity, step)
        return self.example(Text(entity, step, lead, self._state_context, ""))

    def location(self, entity: str, step: int) -> Example:
        """Carries its choices."""
        lead = self._prompts.location_lead(self.procedure, entity, step)
        example = self.example(Text(entity, step, lead, self._location_context, ""))
        return example._replace(features={**example.features, "choices": self.choices.table})

    @cached_property
    def choices(self) -> Choices:
        return Choices(self.procedure, self._vocabulary, self._labels)

    def example(self, text: Text) -> Example:
        """One with a target can be trained on."""
        entity, step, lead, context, answer = text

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
        source = encode(lead) + self._encode_context(context)
        features = {SOURCE: feature(source, "input", "INPUT_LENGTH", limits.input_length)}
        if answer:
            target = encode(answer)
            features["target"] = feature(target, "answer", "TARGET_LENGTH", limits.target_length)
        return Example(f"{self.procedure.id}/{entity}/{step}", features)
