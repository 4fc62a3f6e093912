"""ProPara and Recipes in TFDS, a procedure a record: `tfds.load("propara")`."""

from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from set_jax.data import datasets
from set_jax.procedure import SCHEMES

SPLITS = ("train", "validation", "test")


class _Procedures:
    """Not itself a builder, which TFDS would register. Our own loaders check the files."""

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: ClassVar[str]
    name: ClassVar[str]

    def _info(self) -> tfds.core.DatasetInfo:
        text, many = tfds.features.Text(), tfds.features.Sequence
        state = tfds.features.ClassLabel(names=SCHEMES[self.name].states)
        entity = {"name": text, "states": many(state), "locations": many(text)}
        features = {"id": text, "steps": many(text), "entities": many(entity)}
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            homepage=self.HOMEPAGE,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {split: self._generate_examples(split) for split in SPLITS}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, grid in enumerate(datasets.load(self.name, split)):
            entities = [
                {"name": track.name, "states": [*track.states], "locations": [*track.locations]}
                for track in grid.tracks
            ]
            procedure = grid.procedure
            yield number, {"id": procedure.id, "steps": [*procedure.steps], "entities": entities}


class Propara(_Procedures, tfds.core.GeneratorBasedBuilder):
    """Paragraphs on natural processes, with each participant's state and place at each step."""

    HOMEPAGE = "https://github.com/allenai/propara"


class Recipes(_Procedures, tfds.core.GeneratorBasedBuilder):
    """Recipes, with each ingredient's place at each step. No licence is stated for this data."""

    HOMEPAGE = "https://github.com/ytyz1307zzh/KOALA"
