"""Reads the process-input ablation's output, which holds the answers for all steps."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from jaxtyping import Float

from set_jax.methods.set.prompts import OUTSIDE, Prompts
from set_jax.methods.words import Place
from set_jax.procedure import PROPARA, UNKNOWN

DOUBT = -20.0  # The log-probability given to a state that was not written.
_UNCHANGED = {"create": "exist", "move": "exist", "destroy": "post"}


def split(tokens: Sequence[int], separator: int) -> list[list[int]]:
    answers: list[list[int]] = [[]]
    for token in tokens:
        if token == separator:
            answers.append([])
        else:
            answers[-1].append(token)
    return answers


def state_log_probs(
    answers: Sequence[str], steps: int, prompts: Prompts
) -> Float[np.ndarray, "step state"]:
    """Cuts a long output. A missing or invalid answer is the state that changes nothing."""
    targets = prompts.state_targets

    def following(before: str, answer: str) -> str:
        if answer in targets:
            return answer
        if prompts.scheme != PROPARA:
            return OUTSIDE
        return prompts.state_target(_UNCHANGED.get(before, before))

    _, *states = accumulate([*answers, *[""] * steps][:steps], following, initial="prior")
    return np.where(np.array(states)[:, None] == targets, 0.0, DOUBT)


def places(answers: Sequence[Place | None], steps: int) -> dict[int, Place]:
    """Cuts a long output. A missing or empty answer repeats the one before."""
    padded = [*answers, *[None] * (steps + 1)][: steps + 1]
    found = [Place(UNKNOWN)]
    for answer in padded:
        found.append(answer or found[-1])
    return dict(enumerate(found[1:]))
