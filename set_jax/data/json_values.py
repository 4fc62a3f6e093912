"""A procedure in our own JSON, and the limit on nesting."""

from typing import Any, NamedTuple

import msgspec

from set_jax.errors import InputError
from set_jax.procedure import LOCATION_ADVICE, Procedure

MAX_NESTING = 50
TOO_DEEP = f"has JSON nested more than {MAX_NESTING} deep"


class Entity(msgspec.Struct):
    name: str
    locations: tuple[str, ...] | None = None
    states: tuple[str, ...] | None = None


class _Fields(msgspec.Struct):
    """The keys that are read. Others, such as the confidences in our output, are passed over."""

    steps: tuple[str, ...]
    id: str | int | float | None = None
    entities: list[str | Entity] | None = None
    are_supplies: bool | None = None
    scheme: Any = None


class Entry(NamedTuple):
    procedure: Procedure
    entities: list[Entity]
    scheme: Any  # As written.


def decode_line(text: str, source: str, line: int) -> Any:
    try:
        return shallow(msgspec.json.decode(text), text)
    except RecursionError:
        raise InputError(TOO_DEEP, source, line) from None
    except msgspec.DecodeError as error:
        cause = f"each line must be one JSON object, and this is not ({error})"
        raise InputError(cause, source, line) from None


def shallow(value: Any, text: str) -> Any:
    """`value`, decoded from `text`. Past our limit it raises RecursionError, as parsers do."""
    level = [value] if text.count("{") + text.count("[") > MAX_NESTING else []
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return value
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
    raise RecursionError


def entry_of(value: Any, default_id: str, source: str, line: int | None) -> Entry:
    try:
        fields = msgspec.convert(value, _Fields)
        str(fields.id).encode()  # An escape in JSON may be half of a character.
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        advice = f"; {LOCATION_ADVICE}" if ".locations[" in str(error) else ""
        raise InputError(f"is not a procedure: {error}{advice}", source, line) from None
    entities = [Entity(item) if isinstance(item, str) else item for item in fields.entities or ()]
    id = fields.id
    if isinstance(id, float) and id.is_integer():  # As pandas writes a column with gaps.
        id = int(id)
    procedure = Procedure(
        id=default_id if id in (None, "") else str(id),
        steps=fields.steps,
        entities=tuple(entity.name for entity in entities),
        source=f"{source}:{line}" if line else source,
        are_supplies=bool(fields.are_supplies),
    )
    return Entry(procedure, entities, fields.scheme)
