"""CTranslate2, which only predicts: in int8 on a CPU, and in bfloat16 on a GPU."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from benchmarks.peers import base
from benchmarks.peers.base import Batch, Tokens
from benchmarks.plan import Result, Work

FOLDER = "ctranslate2"


def convert(source: Path, destination: Path, on_cpu: bool) -> None:
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(source)).convert(str(destination), quantization=_precision(on_cpu))


def measure(name: str, job: str, work: Work, folder: Path) -> list[Result]:
    # Its converters would import these, at a cost in time and memory that prediction need not pay.
    sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
    return base.infer(name, Answerer(folder / FOLDER, work), work, folder)


class Answerer:
    batch_tokens = 768
    compiles = False

    def __init__(self, folder: Path, work: Work) -> None:
        import ctranslate2

        self._state, self._location = (
            ctranslate2.Translator(
                str(folder / part),
                device="cpu" if work.on_cpu else "cuda",
                compute_type=_precision(work.on_cpu),
                inter_threads=len(os.sched_getaffinity(0)) if work.on_cpu else 1,
                intra_threads=1,
            )
            for part in ("state", "location")
        )
        self._candidates = work.candidates
        self._pieces = json.loads((folder / "state" / "shared_vocabulary.json").read_bytes())
        self._numbers = {piece: number for number, piece in enumerate(self._pieces)}
        self._cpu, self._float32 = ctranslate2.Device.cpu, ctranslate2.DataType.float32

    def states(self, batches: Sequence[Batch]) -> Float[np.ndarray, "question candidate"]:
        results = self._results(self._state, batches, lambda _: {"return_logits_vocab": True})
        logits = (each.logits[0][0].to(self._float32).to_device(self._cpu) for each in results)
        return np.array([np.asarray(row).ravel()[self._candidates] for row in logits])

    def places(self, batches: Sequence[Batch]) -> list[Tokens]:
        def stopping(batch: Batch) -> dict[str, Any]:
            """Each answer leaves its batch once it is long enough, as it would at its end."""
            return {"callback": lambda token: token.step + 1 >= batch.steps[token.batch_id]}

        results = self._results(self._location, batches, stopping)
        return [[self._numbers[piece] for piece in each.hypotheses[0]] for each in results]

    def _results(
        self, model: Any, batches: Sequence[Batch], options: Callable[[Batch], dict[str, Any]]
    ) -> list[Any]:
        """The batches run side by side, one on each core."""
        pending = [
            model.translate_batch(
                [[self._pieces[token] for token in source] for source in batch.sources],
                asynchronous=True,
                beam_size=1,
                max_input_length=0,
                min_decoding_length=0,
                max_decoding_length=max(batch.steps),
                end_token=[len(self._pieces) - 1],  # A row that names no token.
                return_end_token=True,
                **options(batch),
            )
            for batch in batches
        ]
        return [each.result() for own in pending for each in own]


def _precision(on_cpu: bool) -> str:
    return "int8" if on_cpu else "bfloat16"
