"""JSON Lines, one procedure a line: the format of input, output and labelled data alike."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from set_jax.data.json_values import Entity, Entry, decode_line, entry_of
from set_jax.data.lines import numbered_lines
from set_jax.errors import InputError
from set_jax.procedure import PROPARA, SCHEMES, Grid, Procedure, ProParaScheme, Scheme, Span, Track

CONFIDENCE_DIGITS = 4


def read_grids(path: Path, scheme: Scheme | None = None) -> Iterator[Grid]:
    """Yields each line of a labelled file, in which every entity has locations.

    All are under one scheme: that given, or else that which the file shows, or else ProPara's.
    """
    scheme = scheme or shown_scheme(path) or PROPARA
    for procedure, entities, named in _read(path):
        if named not in (None, scheme.name):
            raise procedure.error(f"names the scheme {named!r} in a file of {scheme.name!r} labels")
        yield _labelled_grid(procedure, entities, scheme)


def shown_scheme(path: Path) -> Scheme | None:
    """The first scheme that a line names, or that alone has all of a line's states."""
    for procedure, entities, named in _read(path):
        if named is not None:
            if str(named) not in SCHEMES:
                raise procedure.error(f"names the scheme {named!r}; use {' or '.join(SCHEMES)}")
            return SCHEMES[named]
        states = {state for entity in entities for state in entity.states or ()}
        fitting = [scheme for scheme in SCHEMES.values() if states <= set(scheme.states)]
        if len(fitting) == 1:
            return fitting[0]
    return None


def encode(grid: Grid) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": grid.procedure.id,
        "steps": grid.procedure.steps,
        "entities": [_encode_track(track) for track in grid.tracks],
    }
    if grid.procedure.are_supplies:
        record["are_supplies"] = True
    return record if grid.scheme == PROPARA else record | {"scheme": grid.scheme.name}


def _encode_track(track: Track) -> dict[str, Any]:
    entity: dict[str, Any] = {
        "name": track.name,
        "locations": track.locations,
        "states": track.states,
    }
    if track.confidences is not None:
        entity["confidences"] = [round(float(p), CONFIDENCE_DIGITS) for p in track.confidences]
    if track.spans is not None:
        entity["spans"] = [span and _encode_span(span) for span in track.spans]
    return entity


def _encode_span(span: Span) -> dict[str, int]:
    return {key: int(value) for key, value in span._asdict().items()}


def _read(path: Path) -> Iterator[Entry]:
    is_empty = True
    for number, line in numbered_lines(path):
        is_empty = False
        value = decode_line(line, str(path), number)
        yield entry_of(value, f"{path.name}:{number}", str(path), number)
    if is_empty:
        raise InputError("has no procedures", path)


def _labelled_grid(procedure: Procedure, entities: list[Entity], scheme: Scheme) -> Grid:
    if not entities:
        raise procedure.error("has no `entities`, which labelled data needs")
    tracks: dict[str, Track] = {}
    for entity in entities:
        if entity.locations is None:
            raise procedure.error(f"has no `locations` for {entity.name!r}")
        if entity.name in tracks:
            raise procedure.error(f"lists the entity {entity.name!r} twice")
        locations = tuple(location.strip() for location in entity.locations)
        states = scheme.states_of(locations) if isinstance(scheme, ProParaScheme) else entity.states
        if states is None:
            cause = f"has no `states` for {entity.name!r}, which the {scheme.name!r} scheme needs"
            raise procedure.error(cause)
        tracks[entity.name] = Track(entity.name, states, locations)
    # The locations are checked alone first, so that only the states can be at fault after that.
    grid = Grid(procedure, tuple(tracks.values()), scheme)
    stated_tracks = tuple(
        track if entity.states is None else replace(track, states=entity.states)
        for track, entity in zip(grid.tracks, entities, strict=True)
    )
    try:
        return grid if stated_tracks == grid.tracks else replace(grid, tracks=stated_tracks)
    except InputError as error:
        advice = "fix `states`, or delete it and it will follow from `locations`"
        raise InputError(f"{error.cause}; {advice}", error.source) from None
