"""Recipes (Bosselut et al., 2018) in KOALA's split: where each ingredient is after each step."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec

from set_jax.data import recipes_rebuild
from set_jax.data.download import local_file
from set_jax.data.lines import read_lines
from set_jax.errors import InputError
from set_jax.procedure import RECIPES, Grid, Procedure, Track

_STATES = {"E": "exist", "O": "outside"}


class _Sentence(msgspec.Struct):
    sentence: str


class _Pair(msgspec.Struct):
    """One ingredient of one recipe. KOALA's other fields are passed over."""

    id: int | str
    entity: str
    sentence_list: list[_Sentence]
    gold_loc_seq: tuple[str, ...]
    gold_state_seq: list[Literal["E", "O"]]


def load(split: str) -> list[Grid]:
    """From KOALA's file if the user has it, and otherwise from the original annotation."""
    if path := local_file(f"recipes/koala/{split}.json"):
        return read_koala(path)
    return recipes_rebuild.rebuild(split)


def read_koala(path: Path) -> list[Grid]:
    try:
        pairs = msgspec.json.decode("\n".join(read_lines(path)), type=list[_Pair])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"is not KOALA's list of ingredients: {error}", path) from None
    if not pairs:
        raise InputError("has no recipes", path)
    recipes: dict[str, list[_Pair]] = defaultdict(list)
    for pair in pairs:
        recipes[str(pair.id)].append(pair)
    return [_grid(key, own, path) for key, own in recipes.items()]


def _grid(key: str, pairs: list[_Pair], path: Path) -> Grid:
    steps = tuple(each.sentence for each in pairs[0].sentence_list)
    procedure = Procedure(
        key, steps, tuple(pair.entity for pair in pairs), str(path), are_supplies=True
    )
    if any(pair.sentence_list != pairs[0].sentence_list for pair in pairs):
        raise procedure.error("has different sentences for different ingredients")
    tracks = (
        Track(pair.entity, tuple(map(_STATES.__getitem__, pair.gold_state_seq)), pair.gold_loc_seq)
        for pair in pairs
    )
    return Grid(procedure, tuple(tracks), RECIPES)
