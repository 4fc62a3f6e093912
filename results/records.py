"""Each run's test predictions, kept compactly and without the data set's text."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from set_jax.procedure import Grid, Track

FOLDER = Path(__file__).with_name("predictions")
_LETTERS = {"prior": "b", "post": "a"}  # Before and after. Other states go by their initials.


class Record(msgspec.Struct):
    seed: int
    hardware: str
    minutes: float | None  # Of training.
    # For each entity of the split, in order: a letter for each state, then each location,
    # left out where it stays the same.
    tracks: list[list[str]]

    @classmethod
    def of(cls, grids: Sequence[Grid], seed: int, hardware: str, minutes: float | None) -> "Record":
        tracks = [_compact(track) for grid in grids for track in grid.tracks]
        return cls(seed, hardware, minutes, tracks)

    def grids(self, gold: Sequence[Grid]) -> list[Grid]:
        remaining, scheme = iter(self.tracks), gold[0].scheme
        states = {_letter(state): state for state in scheme.states}

        def track(name: str) -> Track:
            letters, *locations = next(remaining)
            for step in range(1, len(locations)):
                locations[step] = locations[step] or locations[step - 1]
            return Track(name, tuple(states[letter] for letter in letters), tuple(locations))

        return [Grid(g.procedure, tuple(map(track, g.procedure.entities)), scheme) for g in gold]


def read(row: str) -> list[Record]:
    path = FOLDER / f"{row}.jsonl"
    return msgspec.json.Decoder(Record).decode_lines(path.read_bytes()) if path.exists() else []


def add(row: str, record: Record) -> None:
    """Takes the place of any with the same seed."""
    by_seed = {each.seed: each for each in (*read(row), record)}
    lines = msgspec.json.Encoder().encode_lines([by_seed[seed] for seed in sorted(by_seed)])
    (FOLDER / f"{row}.jsonl").write_bytes(lines)


def _letter(state: str) -> str:
    return _LETTERS.get(state, state[0])


def _compact(track: Track) -> list[str]:
    pairs = zip(("", *track.locations), track.locations, strict=False)
    changes = ["" if before == after else after for before, after in pairs]
    return ["".join(map(_letter, track.states)), *changes]
