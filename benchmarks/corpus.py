"""Made-up procedures with their true locations, in any number and length."""

import json
import random
from pathlib import Path
from typing import Any

SHAPES = {"short": (4, 2), "long": (30, 8)}  # Steps and entities.
_THINGS = ("water", "salt", "flour", "sand", "oil", "juice", "rice", "clay", "milk", "ash", "wax")
_KINDS = ("red", "large", "steel", "clean", "warm", "spare", "shallow", "old")
_PLACES = ("pot", "jar", "bowl", "oven", "tank", "tray", "sieve", "freezer")
_VERBS = ("Pour", "Tip", "Move", "Drop")


def write(path: Path, count: int, shape: str, *, with_entities: bool = True) -> None:
    """Ids count from 0. Each is also a word of the text, so that no cache has seen it all."""
    pick = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            record = _procedure(number, *SHAPES[shape], pick)
            if not with_entities:
                del record["entities"]
            print(json.dumps(record), file=file)


def _procedure(number: int, length: int, entities: int, pick: random.Random) -> dict[str, Any]:
    things, steps = pick.sample(_THINGS, entities), []
    places = {thing: [pick.choice("?-")] for thing in things}
    for _ in range(length - 1):
        thing, place = pick.choice(things), f"{pick.choice(_KINDS)} {pick.choice(_PLACES)}"
        if places[thing][-1] == "-":
            steps.append(f"Make some {thing} in the {place}.")
        elif pick.random() < 0.15:
            steps.append(f"Burn all of the {thing}.")
            place = "-"
        else:
            steps.append(f"{pick.choice(_VERBS)} the {thing} into the {place}.")
        for name, own in places.items():
            own.append(place if name == thing else own[-1])
    tracks = [{"name": name, "locations": [*own, own[-1]]} for name, own in places.items()]
    return {"id": number, "steps": [*steps, f"Label it {number}."], "entities": tracks}
