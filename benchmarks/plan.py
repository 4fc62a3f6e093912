"""What is to be measured, the work that every contestant gets, and what each reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from set_jax.t5.config import Architecture

Item = TypeVar("Item")
Size = Literal["tiny", "small", "base", "large"]

OURS = "set-jax"
PARTS = ("state", "location")
SAME_QUESTIONS = "set_infer_same_questions"
SHIPPED_GRIDS = {"base": "fast", "large": "default"}
# Files in the folder that the processes share. Each network is also there, by format and part.
WORK, TRAINING, OUR_ANSWERS = "work.json", "training.json", "answers.json"


class Options(Struct):
    size: Size | None = None  # By default that of `model`, or else by the device.
    quick: bool = False
    random_weights: bool = False
    model: str | None = None
    vocabulary: str = "google-t5/t5-small"
    dataset: str = "propara"
    large_batch: int = 128


class Effort(Struct):
    procedures: int | None  # Of the test split, for SET to answer; None for all.
    seconds: float  # A pass is repeated until it has run for this long.
    warm_updates: int
    timed_updates: int  # A multiple of `warm_updates`.


class Question(Struct):
    procedure: str
    entity: str
    step: int
    text: str
    length: int  # Of the text, in tokens with its end.
    answer: str
    answer_length: int  # The decoder's steps: the answer's tokens and its end.
    needed: bool = True  # Whether the merging of states and locations reads the answer.

    @property
    def key(self) -> str:
        return f"{self.procedure}/{self.entity}/{self.step}"


Questions = dict[str, list[Question]]  # By part.


class Work(Struct):
    options: Options
    size: Size
    device: str
    on_cpu: bool
    effort: Effort
    architecture: Architecture
    set_model: str
    grid_model: str
    candidates: list[int]  # The token of each state.
    questions: Questions  # Every question about the sampled procedures, smallest procedure first.
    procedures: float  # How many of the split's average procedures those come to.
    training_procedures: int


class Result(Struct):
    job: str
    contestant: str
    procedures_per_second: float
    flops: float  # Useful operations a second.
    first_seconds: float  # From the start of the process.
    peak_bytes: int = 0
    device_peak_bytes: int | None = None
    details: dict[str, float] = {}
    states: dict[str, list[float]] = {}  # Each question's logits or log-probabilities.
    places: dict[str, str] = {}


def read(path: Path, kind: type[Item]) -> Item:
    return msgspec.json.decode(path.read_bytes(), type=kind)


def write(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.encode(value))


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """The middle item of each of `count` equal shares, so that they stand for all."""
    return [items[(2 * share + 1) * len(items) // (2 * count)] for share in range(count)]
