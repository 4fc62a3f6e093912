"""From one entity's scores to a valid track: the best legal chain of actions, then its places."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from set_jax.methods.cells import CELL_STATES
from set_jax.methods.chain import UNSEEN, Chain
from set_jax.methods.ien.reading import Reading
from set_jax.methods.words import Place
from set_jax.procedure import PROPARA, Scheme, Track

ACTIONS = ("none", "move", "create", "destroy")
ABSENT_PLACE, UNKNOWN_PLACE = 0, 1  # The first two labels.
# The action that shows each state. Recipes destroys nothing, so its "use" takes that number.
_ACTION_OF = dict.fromkeys(("prior", "post", "exist"), 0) | {
    **{name: ACTIONS.index(name) for name in ACTIONS[1:]},
    "use": ACTIONS.index("destroy"),
}


def gold_actions(track: Track, scheme: Scheme) -> list[int]:
    """For each position. The start has none."""
    states = CELL_STATES[scheme]
    return [_ACTION_OF[states.names[state]] for state in states.of(track)]


def legal_chain(
    transitions: Float[np.ndarray, "action_or_start action_or_end"], scheme: Scheme
) -> tuple[Chain, list[int]]:
    """The CRF over the scheme's states, with no illegal sequence, and each state's action."""
    states = CELL_STATES[scheme]
    actions = [_ACTION_OF[name] for name in states.names]
    chain = Chain(
        np.where(states.follows[states.starts].any(0), transitions[-1, actions], UNSEEN),
        np.where(states.follows, transitions[np.ix_(actions, actions)], UNSEEN),
        transitions[actions, -1],
    )
    return chain, actions


def decode(
    reading: Reading,
    scheme: Scheme,
    transitions: Float[np.ndarray, "action_or_start action_or_end"],
    name: str,
    emissions: Float[np.ndarray, "step action"],
    places: Float[np.ndarray, "position candidate"],
) -> Track:
    states = CELL_STATES[scheme]
    chain, actions = legal_chain(transitions.astype(float), scheme)
    scores = emissions[:, actions].astype(float)
    path = chain.best_path(scores)
    if scheme == PROPARA:
        # Where nothing ever happens, the actions do not say whether the entity is there.
        if not any(actions[state] for state in path):
            idle = "prior" if places[0].argmax() == ABSENT_PLACE else "exist"
            path = [states.names.index(idle)] * len(path)
        found = _places_of_events(reading, path, places)
    else:
        found = _places_of_uses(reading, [actions[state] > 0 for state in path], places)
    same_action = np.equal.outer(actions, actions)[path]
    confidences = (chain.posteriors(scores) * same_action).sum(1)
    locations, spans = zip(*found, strict=True)
    shown = tuple(states.shown[state] for state in path)
    return Track(name, shown, locations, tuple(confidences.tolist()), spans)


def _places_of_events(
    reading: Reading, path: Sequence[int], scores: Float[np.ndarray, "position candidate"]
) -> list[Place]:
    """A stay takes the place predicted on arrival, and the first the one predicted at its end.

    A move goes elsewhere, unless neither place is known.
    """
    states = CELL_STATES[PROPARA]

    def best(position: int, besides: int = ABSENT_PLACE) -> int:
        allowed = scores[position].copy()
        allowed[[ABSENT_PLACE, *[besides] * (besides != UNKNOWN_PLACE)]] = -np.inf
        return int(allowed.argmax())

    number = ABSENT_PLACE
    still = next((step for step, state in enumerate(path) if not states.stays[state]), 0)
    if states.follows[states.names.index("exist"), path[0]]:
        number = best(still, best(still + 1) if states.moves[path[still]] else ABSENT_PLACE)
    places = [reading.place(number, still)]
    for step, state in enumerate(path, 1):
        if states.stays[state]:
            places.append(places[-1])
        else:
            number = best(step, number) if states.arrivals[state] else ABSENT_PLACE
            places.append(reading.place(number, step))
    return places


def _places_of_uses(
    reading: Reading, uses: Sequence[bool], scores: Float[np.ndarray, "position candidate"]
) -> list[Place]:
    """Recipes: each use takes its step's place, but a known place never becomes unknown.

    So few uses are moves that the likeliest actions have almost none.
    """
    number = int(scores[0].argmax())
    places = [reading.place(number, 0)]
    for step, is_used in enumerate(uses, 1):
        best = UNKNOWN_PLACE + int(scores[step, UNKNOWN_PLACE:].argmax())
        if is_used and best != number and (best != UNKNOWN_PLACE or number == ABSENT_PLACE):
            places.append(reading.place(number := best, step))
        else:
            places.append(places[-1])
    return places
