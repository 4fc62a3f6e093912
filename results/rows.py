"""The experiments behind docs/results.md, from rows.toml."""

from pathlib import Path
from typing import Any

import msgspec

from set_jax import experiment


class Row(msgspec.Struct, forbid_unknown_fields=True):
    title: str
    name: str = ""
    gin: str = ""
    seeds: int = 1
    shipped: bool = False  # Its model is in the package, under the row's name.
    after: str | None = None  # A gin file whose run gives the pretrained weights.
    published: dict[str, list[str]] = {}
    tables: list[str] = []  # Besides those that it has published figures in.

    def experiment(self, **settings: Any) -> experiment.Experiment:
        return experiment.load([f"{self.gin or self.name}.gin"], settings)


def load() -> dict[str, Row]:
    text = Path(__file__).with_name("rows.toml").read_bytes()
    rows = msgspec.toml.decode(text, type=dict[str, Row])
    return {name: msgspec.structs.replace(row, name=name) for name, row in rows.items()}
