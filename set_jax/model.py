"""A trained model: a method and its weights, with what every method needs to read any document."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import NamedTuple

from set_jax.methods import finder, windows
from set_jax.methods.base import Calibration, Method, Weights
from set_jax.methods.confidence import Scaling
from set_jax.procedure import Grid, Procedure

CHUNK = 64  # Procedures that are packed together.
CONFIDENCE_CELLS = 1500  # Of dev, which is plenty to fit two numbers on.


class Model(NamedTuple):
    method: Method
    weights: Weights
    calibration: Calibration

    @classmethod
    def fit(
        cls,
        method: Method,
        weights: Weights,
        train: Sequence[Grid],
        dev: Sequence[Grid],
        kept: Calibration,
    ) -> "Model":
        """Fits all that follows training: the decoding, the confidences and the entity finder.

        What is in `kept` is not fitted anew.
        """
        calibration = method.calibrate(weights, train, dev)
        calibration["reach"] = windows.Reach.of([g.procedure for g in (*train, *dev)])._asdict()
        if "confidence" not in kept:
            cells = accumulate(len(grid.tracks) * len(grid.procedure.steps) for grid in dev)
            enough = 1 + sum(count < CONFIDENCE_CELLS for count in cells)
            labelled = [grid for grid in dev[:enough] if grid.tracks]
            predicted = cls(method, weights, calibration).predict(g.procedure for g in labelled)
            calibration["confidence"] = Scaling.fit(labelled, list(predicted))._asdict()
        if "finder" not in kept:
            calibration["finder"] = finder.fit(method, weights, train, dev)
        return cls(method, weights, calibration | kept)

    def predict(self, procedures: Iterable[Procedure]) -> Iterator[Grid]:
        """Yields a grid for each procedure, in order, reading only a little ahead."""
        predict = partial(self.method.predict, self.weights, self.calibration)
        reach = windows.Reach(**self.calibration.get("reach", {}))
        scaling = Scaling(**self.calibration.get("confidence", {}))
        remaining = iter(procedures)
        while chunk := list(islice(remaining, CHUNK)):
            grids = windows.track(predict, self.method.scheme, reach, self._with_entities(chunk))
            yield from map(scaling.apply, grids)

    def _with_entities(self, procedures: list[Procedure]) -> list[Procedure]:
        bare = [procedure for procedure in procedures if not procedure.entities]
        if not bare:
            return procedures
        if "finder" not in self.calibration:  # T5X trains none.
            raise bare[0].error("names no entities to track; give them with --entities")
        found = finder.Finder.stored(self.calibration["finder"]).find(
            self.method, self.weights, bare
        )
        for procedure, names in zip(bare, found, strict=True):
            if not names:
                raise procedure.error("has no words that could name an entity")
        names_left = map(tuple, found)
        return [
            p if p.entities else replace(p, entities=next(names_left), are_supplies=False)
            for p in procedures
        ]
