"""One chain over an entity's states and locations together, in which every path is valid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from set_jax.methods.cells import CELL_STATES, CellStates
from set_jax.methods.chain import UNSEEN, Chain
from set_jax.methods.grid.places import NO_PLACE, UNKNOWN_PLACE
from set_jax.procedure import PROPARA, Scheme

CANDIDATES = 8  # The likeliest places of an entity, among which decoding is exact.
FLOOR = 1e-4  # The least probability of a candidate in any cell.


class Evidence(NamedTuple):
    """What the network says of one entity, in each of its T+1 cells."""

    states: Float[np.ndarray, "cell state"]  # Log-probabilities.
    places: Int[np.ndarray, "cell option"]  # The likeliest options' places, which may repeat.
    probabilities: Float[np.ndarray, "cell option"]

    @classmethod
    def average(cls, members: Sequence["Evidence"]) -> "Evidence":
        states, places, probabilities = zip(*members, strict=True)
        return cls(np.mean(states, 0), np.hstack(places), np.hstack(probabilities) / len(members))

    def lasting(self) -> "Evidence":
        """Under ProPara's scheme, for what exists throughout: every change is a move."""
        states = np.full_like(self.states, UNSEEN)
        changes = np.isin(PROPARA.states, PROPARA.events)
        for state, merged in (("move", changes), ("exist", ~changes)):
            states[:, PROPARA.states.index(state)] = np.logaddexp.reduce(self.states[:, merged], 1)
        return self._replace(states=states)

    def without(self, places: Sequence[int]) -> "Evidence":
        return self._replace(places=np.where(np.isin(self.places, places), NO_PLACE, self.places))


@dataclass(frozen=True)
class Weighting:
    temperature: float = 1.0  # Of the states.
    place_temperature: float = 1.0
    stay_weight: float = 0.3  # Of the vote of a cell in which the entity stays where it is.
    biases: tuple[float, ...] = (0.0,)  # One for each state, or one for all.


class Lattice:
    """Its nodes are the absent states, and each present state at each candidate place."""

    def __init__(self, evidence: Evidence, weighting: Weighting, scheme: Scheme = PROPARA) -> None:
        self.cells = cells = CELL_STATES[scheme]
        distinct, columns = np.unique(evidence.places, return_inverse=True)
        shares = np.zeros((len(evidence.states), len(distinct)))
        np.add.at(shares, (np.arange(len(shares))[:, None], columns), evidence.probabilities)
        if (distinct == NO_PLACE).all():  # Every option was ruled out.
            distinct = np.array([UNKNOWN_PLACE])
        presence = np.exp(evidence.states[:, cells.present]).sum(1, keepdims=True)
        chosen = np.argsort(-(shares * (presence + 0.01)).max(0), kind="stable")[:CANDIDATES]
        chosen = chosen[distinct[chosen] != NO_PLACE]
        arrivals = np.log(shares[:, chosen] + FLOOR) / weighting.place_temperature
        arrivals -= np.logaddexp.reduce(arrivals, axis=1, keepdims=True)
        # A stay costs nothing at the cell's own favourite, so that long stays are not penalised.
        stays = weighting.stay_weight * (arrivals - arrivals.max(1, keepdims=True))
        stays[0] = arrivals[0]

        self.states, candidates, self.chain = _nodes(cells, len(chosen))
        self.places = np.where(cells.present[self.states], distinct[chosen][candidates], NO_PLACE)
        is_stay = cells.stays[self.states]
        place_scores = np.where(is_stay, stays[:, candidates], arrivals[:, candidates])
        self.emissions = (evidence.states / weighting.temperature + weighting.biases)[
            :, self.states
        ]
        self.emissions += place_scores * cells.present[self.states]
        self.emissions[0, ~cells.starts[self.states]] = UNSEEN

    def forbid_moves_to(self, place: int) -> None:
        self.emissions[:, self.cells.moves[self.states] & (self.places == place)] = UNSEEN

    def best_path(self, states: Sequence[int] | None = None) -> list[int]:
        """The likeliest nodes, or the likeliest that have the given states."""
        if states is None:
            return self.chain.best_path(self.emissions)
        fits = np.array(states)[:, None] == self.states
        return self.chain.best_path(np.where(fits, self.emissions, UNSEEN))


@cache
def _nodes(
    cells: CellStates, candidates: int
) -> tuple[Int[np.ndarray, " node"], Int[np.ndarray, " node"], Chain]:
    states, places = np.array(
        [
            (s, place)
            for s, present in enumerate(cells.present)
            for place in range(candidates if present else 1)
        ]
    ).T
    same_place = places[:, None] == places
    allowed = cells.follows[np.ix_(states, states)]
    allowed &= np.select(
        [cells.stays[states], cells.moves[states]], [same_place, ~same_place], True
    )
    free = np.zeros(len(states))
    return states, places, Chain(free, np.where(allowed, 0.0, UNSEEN), free)
