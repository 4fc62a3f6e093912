"""From the network's evidence about a procedure to its grid."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from set_jax.methods.grid import risk
from set_jax.methods.grid.decoding import Evidence, Lattice, Weighting
from set_jax.methods.grid.places import NO_PLACE, UNKNOWN_PLACE, Places
from set_jax.methods.words import Place
from set_jax.packing import cut
from set_jax.procedure import ABSENT, PROPARA, RECIPES, Grid, Track

KINDS = ("likeliest", "risk")
RISK_GROUP = 10  # Entities whose risk is minimised together.


def decode(places: Places, evidence: Sequence[Evidence], kind: str, weighting: Weighting) -> Grid:
    lattices = list(map(partial(_lattice, places, weighting), places.procedure.entities, evidence))
    if kind == "risk" and places.scheme == RECIPES:
        paths = [risk.likely_changes(lattice) for lattice in lattices]
    elif kind == "risk":
        groups = cut(lattices, RISK_GROUP)
        paths = [list(path) for group in groups for path in risk.least_risk_paths(group)]
    else:
        paths = [lattice.best_path() for lattice in lattices]
    tracks = map(partial(_track, places), places.procedure.entities, lattices, paths)
    return Grid(places.procedure, tuple(tracks), places.scheme)


def _lattice(places: Places, weighting: Weighting, entity: str, evidence: Evidence) -> Lattice:
    evidence = evidence.without(places.impossible(entity))
    if not (places.procedure.are_supplies and places.scheme == PROPARA):
        return Lattice(evidence, weighting, places.scheme)
    # ProPara teaches that what is cut or mixed is destroyed, but a cook asks where it went.
    lattice = Lattice(evidence.lasting(), weighting, PROPARA)
    lattice.forbid_moves_to(UNKNOWN_PLACE)
    return lattice


def _track(places: Places, entity: str, lattice: Lattice, path: list[int]) -> Track:
    found: list[Place] = []
    for step, (before, number) in enumerate(pairwise([NO_PLACE, *lattice.places[path]])):
        if number == NO_PLACE:
            found.append(Place(ABSENT))
        else:
            found.append(found[-1] if number == before else places.place(number, step))
    posteriors = lattice.chain.posteriors(lattice.emissions)[range(len(path)), path]
    locations, spans = zip(*found, strict=True)
    states = tuple(lattice.cells.shown[state] for state in lattice.states[path[1:]])
    return Track(entity, states, locations, tuple(posteriors[1:].tolist()), spans)
