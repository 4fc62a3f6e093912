"""Rebuilds KOALA's split of Recipes from the original annotation."""

import csv
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from set_jax.data.download import data_file, local_file
from set_jax.data.lines import read_lines
from set_jax.errors import InputError
from set_jax.procedure import ABSENT, RECIPES, UNKNOWN, Grid, Procedure, Track

# Each recipe's id, split and rank among the sorted titles, and its omitted ingredients' indices.
SPLIT_TABLE = Path(__file__).with_name("recipes_split.tsv")


class _Events(msgspec.Struct):
    location: list[str] = []


class Annotation(msgspec.Struct):
    """One recipe. The maps are keyed by step, counted from 0, in no order."""

    id: str
    ingredient_list: list[str]
    text: dict[int, list[str]]
    ingredients: dict[int, list[int]]
    events: dict[int, _Events]


class _PlainUnpickler(pickle.Unpickler):
    """Builds only strings, numbers and containers. Code runs only through a named global."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, where only plain data is read")


def rebuild(split: str) -> list[Grid]:
    paths = [
        local_file(f"recipes/npn/{part}.jsonl") or data_file(f"recipes/npn/{part}2.pickle")
        for part in ("dev", "test")
    ]
    found = [(each, path) for path in paths for each in _read(path)]
    found.sort(key=lambda pair: pair[0].id)
    table = list(csv.DictReader(read_lines(SPLIT_TABLE), delimiter="\t"))
    titles = len({each.id for each, _ in found})
    if not len(found) == titles == len(table):
        cause = f"holds {len(found)} recipes with {titles} titles; the split needs {len(table)}"
        raise InputError(cause, paths[0].parent)
    grids = []
    for row in table:
        if row["split"] == split:
            omitted = [int(index) for index in row["omitted"].split(",") if index != "-"]
            annotation, path = found[int(row["rank"])]
            grids.append(gold_grid(row["id"], annotation, omitted, str(path)))
    return grids


def gold_grid(key: str, recipe: Annotation, omitted: Collection[int], source: str) -> Grid:
    """A repeated name is one ingredient, and only its first index counts."""
    indices: dict[str, int] = {}
    for index, name in enumerate(recipe.ingredient_list):
        indices.setdefault(name.replace("_", " "), index)
    tracks = tuple(_track(recipe, *each) for each in indices.items() if each[1] not in omitted)
    steps = tuple(" ".join(recipe.text[step]) for step in sorted(recipe.text))
    procedure = Procedure(
        key, steps, tuple(track.name for track in tracks), source, are_supplies=True
    )
    return Grid(procedure, tracks, RECIPES)


def _track(recipe: Annotation, name: str, index: int) -> Track:
    states, locations = [], [ABSENT]
    for step in sorted(recipe.text):
        takes_part, location = index in recipe.ingredients.get(step, ()), locations[-1]
        if takes_part:
            location = next(iter(recipe.events.get(step, _Events()).location), location)
            location = UNKNOWN if location in ("unknown", ABSENT) else location
        states.append("exist" if takes_part else "outside")
        locations.append(location)
    return Track(name, tuple(states), tuple(locations))


def _read(path: Path) -> list[Annotation]:
    if path.suffix == ".pickle":
        try:
            return msgspec.convert(_unpickle(path), list[Annotation], strict=False, str_keys=True)
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise InputError(f"is not the Recipes annotation: {error}", path) from None
    recipes = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            recipes += [msgspec.json.decode(line, type=Annotation)] if line.strip() else []
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"is not an annotated recipe: {error}", path, number) from None
    return recipes


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _PlainUnpickler(file, encoding="utf-8").load()
