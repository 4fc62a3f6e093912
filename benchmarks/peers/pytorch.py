"""Transformers on PyTorch, in bfloat16: eager, compiled layer by layer, or as CUDA graphs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from transformers import T5ForConditionalGeneration

from benchmarks import plan
from benchmarks.peers import base
from benchmarks.peers.base import Batch, Tokens
from benchmarks.plan import PARTS, Question, Result, Work
from set_jax.experiment import Experiment
from set_jax.t5.vocabulary import END, PAD, Vocabulary

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IGNORED = -100  # The label that the loss leaves out.


def measure(name: str, job: str, work: Work, folder: Path) -> list[Result]:
    if work.on_cpu != (DEVICE == "cpu"):
        raise RuntimeError(f"PyTorch would run on the {DEVICE}, and JAX on the {work.device}")
    manner = name.partition("-")[2]
    if job == "set_train":
        results = base.train(name, partial(Trainer, folder / "hf" / "state", manner), work, folder)
    else:
        results = base.infer(name, Answerer(folder / "hf", manner, work.candidates), work, folder)
    for result in results:
        result.device_peak_bytes = None if work.on_cpu else torch.cuda.max_memory_allocated()
    return results


def multiplier(size: int) -> Callable[[], object]:
    matrix = torch.randn(size, size, dtype=torch.bfloat16, device=DEVICE)
    return lambda: (matrix @ matrix)[0, 0].item()


class Answerer:
    batch_tokens = 2048

    def __init__(self, folder: Path, manner: str, candidates: list[int]) -> None:
        self._state, self._location = (_load(folder / part, torch.bfloat16) for part in PARTS)
        self._candidates = torch.tensor(candidates, device=DEVICE)
        self.compiles = bool(manner)
        if self.compiles:  # The decoder's growing cache would have it compiled again and again.
            _compile_layers(self._state.encoder, self._state.decoder, self._location.encoder)

    @torch.no_grad()
    def states(self, batches: Sequence[Batch]) -> Float[np.ndarray, "question candidate"]:
        logits = []
        for batch in batches:
            inputs = _inputs(batch.sources)
            start = torch.full_like(inputs["input_ids"][:, :1], PAD)
            output = self._state(**inputs, decoder_input_ids=start, use_cache=False)
            logits.append(output.logits[:, 0, self._candidates])
        return torch.cat(logits).float().cpu().numpy()

    @torch.no_grad()
    def places(self, batches: Sequence[Batch]) -> list[Tokens]:
        """A bare greedy loop, which spares the checks that `generate` makes at each step."""
        answers = []
        for batch in batches:
            inputs, cache = _inputs(batch.sources), None
            context = {
                "encoder_outputs": self._location.encoder(**inputs),
                "attention_mask": inputs["attention_mask"],
            }
            written = [torch.full_like(inputs["input_ids"][:, :1], PAD)]
            for _ in range(max(batch.steps)):
                output = self._location(
                    **context, decoder_input_ids=written[-1], past_key_values=cache, use_cache=True
                )
                cache = output.past_key_values
                written.append(output.logits.argmax(-1))
            answers.append(torch.cat(written[1:], dim=1))
        return [row for tokens in answers for row in tokens.tolist()]


class Trainer:
    """Float32 weights and bfloat16 products, as ours are."""

    def __init__(
        self,
        folder: Path,
        manner: str,
        examples: list[Question],
        experiment: Experiment,
        vocabulary: Vocabulary,
    ) -> None:
        model = _load(folder, torch.float32, dropout_rate=experiment.dropout_rate).train()
        self._parameters, self._clip_norm = list(model.parameters()), experiment.clip_norm or np.inf
        self._optimizer = torch.optim.AdamW(
            self._parameters,
            experiment.learning_rate,
            (experiment.adam_b1, experiment.adam_b2),
            experiment.adam_epsilon,
            experiment.weight_decay,
            fused=True,
        )
        ranked = sorted(examples, key=lambda each: each.length)
        size = min(experiment.batch_size, len(ranked))
        self._epoch = [ranked[at : at + size] for at in range(0, len(ranked) - size + 1, size)]
        self._vocabulary, self._shape, self._model = vocabulary, (0, 0), model
        if manner == "compiled":
            _compile_layers(model.encoder, model.decoder)
        elif manner == "graphs":  # Each shape would take minutes to compile, so there is one.
            self._shape = ranked[-1].length, max(each.answer_length for each in examples)
            self._model = torch.compile(model, mode="reduce-overhead", dynamic=False)

    def batches(self, count: int) -> list[dict[str, torch.Tensor]]:
        return list(map(self._tensors, plan.spread(self._epoch, count)))

    def update(self, batches: Sequence[dict[str, torch.Tensor]]) -> float:
        for batch in batches:
            torch.compiler.cudagraph_mark_step_begin()
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = self._model(**batch, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._parameters, self._clip_norm, foreach=True)
            self._optimizer.step()
            self._optimizer.zero_grad()
        return loss.item()

    def _tensors(self, examples: list[Question]) -> dict[str, torch.Tensor]:
        encode, (source_length, target_length) = self._vocabulary.encode, self._shape
        labels = base.padded([[*encode(each.answer), END] for each in examples], target_length)
        inputs = _inputs([[*encode(each.text), END] for each in examples], source_length)
        return inputs | {"labels": _placed(np.where(labels == PAD, IGNORED, labels))}


def _load(folder: Path, dtype: torch.dtype, **settings: Any) -> Any:
    model: Any = T5ForConditionalGeneration.from_pretrained(folder, dtype=dtype, **settings)
    return model.to(DEVICE)


def _compile_layers(*stacks: Any) -> None:
    """Like layers share one compiled program, which serves any length."""
    torch._dynamo.config.recompile_limit = 64
    for stack in stacks:
        for block in stack.block:
            block.compile(dynamic=True)


def _inputs(sources: list[Tokens], length: int = 0) -> dict[str, torch.Tensor]:
    if DEVICE == "cuda":  # Its kernels are fastest on multiples of eight.
        length = -(-max(length, *map(len, sources)) // 8) * 8
    tokens = _placed(base.padded(sources, length))
    return {"input_ids": tokens, "attention_mask": tokens != PAD}


def _placed(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(DEVICE, non_blocking=True)
