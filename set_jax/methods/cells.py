"""The states that the grid model and IEN give a cell, under each label scheme."""

from collections.abc import Mapping

import numpy as np

from set_jax.procedure import ABSENT, PROPARA, RECIPES, UNKNOWN, Scheme, Track

# Recipes' two states do not say whether an ingredient moves, so its cells have five: not used yet,
# lying idle, used where it is, moved, and first used.
_RECIPES_STATES = {
    **dict.fromkeys(("prior", "exist"), "outside"),
    **dict.fromkeys(("use", "move", "create"), "exist"),
}
_RECIPES_SUCCESSORS = dict.fromkeys(_RECIPES_STATES, ("exist", "use", "move")) | {
    "prior": ("prior", "create")
}


class CellStates:
    """`shown` gives the scheme's state for each. The arrays have an entry for each, in order."""

    def __init__(
        self, scheme: Scheme, shown: Mapping[str, str], successors: Mapping[str, tuple[str, ...]]
    ) -> None:
        self.scheme, self.names, self.shown = scheme, list(shown), list(shown.values())
        self.starts = np.isin(self.names, ["prior", "exist"])
        self.stays = np.isin(self.names, ["exist", "use"])
        self.moves = np.isin(self.names, ["move"])
        self.arrivals = np.isin(self.names, ["move", "create"])
        self.present = self.stays | self.arrivals
        self.follows = np.array([np.isin(self.names, successors[name]) for name in self.names])

    def of(self, track: Track) -> list[int]:
        """A state for each of a track's cells. The one before step 1 is `prior` or `exist`."""
        start = "prior" if track.locations[0] == ABSENT else "exist"
        states = track.states if self.scheme == PROPARA else _recipes_states(track)
        return [self.names.index(state) for state in (start, *states)]


def _recipes_states(track: Track) -> list[str]:
    states, place = [], track.locations[0]
    for state, after in zip(track.states, track.locations[1:], strict=True):
        if state == "outside":
            states.append("prior" if place == ABSENT else "exist")
        elif place == ABSENT:
            states.append("create")
            place = UNKNOWN if after == ABSENT else after
        elif after in (place, ABSENT):
            states.append("use")
        else:
            states.append("move")
            place = after
    return states


CELL_STATES: dict[Scheme, CellStates] = {
    PROPARA: CellStates(PROPARA, {state: state for state in PROPARA.states}, PROPARA.successors),
    RECIPES: CellStates(RECIPES, _RECIPES_STATES, _RECIPES_SUCCESSORS),
}
