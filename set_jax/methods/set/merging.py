"""Reconciles SET's separate answers: first the states with each other, then places with them."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from set_jax.methods.set.prompts import OUTSIDE
from set_jax.methods.words import Place
from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Scheme, Track


def unfold_outside(states: Sequence[str]) -> list[str]:
    """`outside` is `prior` until any other state has been seen, then `post`."""
    leading = _run(states, 0, OUTSIDE)
    return ["prior"] * leading + ["post" if s == OUTSIDE else s for s in states[leading:]]


def koala_rules(predicted: Sequence[str]) -> list[str]:
    """KOALA's repairs of a sequence of states that were each predicted alone."""
    pending, done = list(predicted), list[str]()
    for step in range(len(pending)):
        state, ahead = pending[step], step + 1
        following = _at(pending, ahead)
        if state == "destroy" and following in ("destroy", "move"):
            state = "exist"
        if state in ("exist", "move") and following == "post":
            state = "destroy"
        if state == following == "create":
            state = "prior"
        if following == "prior" and state != "prior":
            run = _run(pending, ahead, "prior", "post")
            if _at(pending, ahead + run) == "create":
                state, done = "prior", ["prior"] * step
            else:
                pending[ahead : ahead + run] = ["exist"] * run
        if done[-1:] == ["prior"] and state == "exist":
            run = _run(pending, ahead, "exist")
            if _at(pending, ahead + run) == "create":
                state, pending[ahead : ahead + run] = "prior", ["prior"] * run
            else:
                state = "create"
        if done[-1:] == ["prior"] and state == "destroy":
            done = ["exist"] * step
        done.append(state)
    return done


def end_at_first_destroy(states: Sequence[str]) -> list[str]:
    kept = states.index("destroy") + 1 if "destroy" in states else len(states)
    return [*states[:kept], *["post"] * (len(states) - kept)]


def asked_steps(states: Sequence[str], scheme: Scheme = PROPARA) -> list[int]:
    """The only location questions whose answers `merge`, or `carry` for Recipes, reads."""
    if scheme != PROPARA:
        return [0] + [step for step, state in enumerate(states, 1) if state in scheme.events]
    start = [0] if states[0] in ("exist", "move", "destroy") else []
    return start + [step for step, state in enumerate(states, 1) if state in ("create", "move")]


def merge(
    entity: str, states: Sequence[str], answers: Mapping[int, Place], *, keep_idle_moves: bool
) -> Track:
    """A valid track, whatever the answers. An idle move is one that ends where it began."""
    asked, nowhere = set(asked_steps(states)), Place(ABSENT)
    places: list[Place] = []
    for step, state in enumerate((None, *states)):
        before = places[-1] if places else nowhere
        if step not in asked:
            places.append(before if state == "exist" else nowhere)
        elif answers[step].text == ABSENT:
            places.append(Place(UNKNOWN))
        else:
            places.append(
                before if answers[step].text.lower() == before.text.lower() else answers[step]
            )
    locations = tuple(place.text for place in places)
    final_states = tuple(
        "move" if keep_idle_moves and (state, implied) == ("move", "exist") else implied
        for state, implied in zip(states, PROPARA.states_of(locations), strict=True)
    )
    return Track(entity, final_states, locations, spans=tuple(place.span for place in places))


def unmerged(entity: str, states: Sequence[str], answers: Mapping[int, Place]) -> Track:
    """Every answer as it was given, which is how the paper scores Recipes."""
    locations, spans = zip(*(answers[step] for step in range(len(states) + 1)), strict=True)
    return Track(entity, tuple(states), locations, spans=spans)


def carry(entity: str, states: Sequence[str], answers: Mapping[int, Place]) -> Track:
    """Recipes' own rule: an ingredient moves only in a step that uses it, and is then somewhere."""
    places = [answers[0]]
    for step, state in enumerate(states, 1):
        place = places[-1]
        if state != OUTSIDE:
            if answers[step].text.lower() not in (ABSENT, place.text.lower()):
                place = answers[step]
            elif place.text == ABSENT:
                place = Place(UNKNOWN)
        places.append(place)
    return unmerged(entity, states, dict(enumerate(places)))


def _at(states: Sequence[str], index: int) -> str | None:
    return states[index] if index < len(states) else None


def _run(states: Sequence[str], start: int, *members: str) -> int:
    return len(list(takewhile(members.__contains__, states[start:])))
