"""SET's training examples as plain text, for any trainer to tokenise."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, NamedTuple

from set_jax.methods.set import merging
from set_jax.methods.set.prompts import Prompts, joined
from set_jax.methods.words import as_written
from set_jax.procedure import Grid, Track


class Text(NamedTuple):
    """The model reads `lead`, a space and `context`. Under `process`, `step` is 0."""

    entity: str
    step: int
    lead: str
    context: str
    target: str


def state_texts(grid: Grid, prompts: Prompts) -> Iterator[Text]:
    context = prompts.state_context(grid.procedure)
    for track in grid.tracks:
        targets = dict(enumerate(map(prompts.state_target, track.states), 1))
        for step, target in _by_example(targets, prompts).items():
            lead = prompts.state_lead(grid.procedure, track.name, step)
            yield Text(track.name, step, lead, context, target)


def location_texts(
    grid: Grid, prompts: Prompts, taught: Literal["all", "asked"] = "all"
) -> Iterator[Text]:
    context = prompts.location_context(grid.procedure)
    spelt = str if grid.scheme.exact_locations else cache(partial(as_written, grid.procedure))
    for track in grid.tracks:
        targets = {
            step: prompts.location_target(spelt(track.locations[step]))
            for step in taught_steps(track, prompts, taught)
        }
        for step, target in _by_example(targets, prompts).items():
            lead = prompts.location_lead(grid.procedure, track.name, step)
            yield Text(track.name, step, lead, context, target)


def taught_steps(track: Track, prompts: Prompts, taught: Literal["all", "asked"]) -> list[int]:
    if taught == "asked":
        return merging.asked_steps(track.states, prompts.scheme)
    return list(range(len(track.locations)))


def _by_example(targets: dict[int, str], prompts: Prompts) -> dict[int, str]:
    return {0: joined([*targets.values()])} if prompts.wording == "process" else targets
