"""Tiny random Transformers models, which are the reference for ours."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest
import torch
import transformers

from set_jax.t5.config import Compute
from set_jax.t5.network import T5
from set_jax.t5.pretrained import Pretrained

torch.set_num_threads(1)


@jax.jit(static_argnums=0)
def _logits(model, params, *inputs):
    return model.apply({"params": params}, *inputs)


class Twins(NamedTuple):
    """One checkpoint as Transformers holds it and as we load it. Token 0 is padding."""

    reference: transformers.T5ForConditionalGeneration
    folder: Path | str
    model: T5
    params: dict

    @classmethod
    def load(cls, reference, folder):
        checkpoint = Pretrained(str(folder))
        model = T5(checkpoint.architecture(), Compute("float32"))
        return cls(reference.eval(), folder, model, checkpoint.params())

    def packed_logits(self, *inputs):
        return np.asarray(_logits(self.model, self.params, *inputs))

    def logits(self, source, targets):
        return self.packed_logits(source, np.sign(source), targets, np.sign(targets))

    def reference_output(self, source, targets):
        labels = torch.tensor(np.where(targets, targets, -100))
        return self.reference(torch.tensor(source), torch.tensor(source > 0), labels=labels)

    def reference_logits(self, source, targets):
        with torch.no_grad():
            return self.reference_output(source, targets).logits.numpy()

    def reference_greedy(self, source, length):
        written = self.reference.generate(
            torch.tensor([source]), max_new_tokens=length, do_sample=False, use_cache=False
        )[0, 1:].tolist()
        return written + [0] * (length - len(written))


def _random_twins(folder, *, original):
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=48,
        d_model=16,
        num_heads=3,
        d_kv=4,
        d_ff=24,
        num_layers=2,
        num_decoder_layers=3,
        decoder_start_token_id=0,
        feed_forward_proj="relu" if original else "gated-gelu",
        tie_word_embeddings=original,
    )
    reference = transformers.T5ForConditionalGeneration(config)
    if not original:
        reference.lm_head.weight = torch.nn.Parameter(torch.randn(48, 16) / 4)
    for name, weight in reference.named_parameters():
        if "layer_norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
        elif "relative_attention_bias" in name:
            torch.nn.init.normal_(weight)
    reference.save_pretrained(folder)
    return Twins.load(reference, folder)


@pytest.fixture(scope="module")
def quick_compilation():
    """Optimising a tiny network's machine code takes far longer than running it."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return _random_twins(tmp_path_factory.mktemp("original"), original=True)


@pytest.fixture(scope="session")
def gated(tmp_path_factory):
    return _random_twins(tmp_path_factory.mktemp("gated"), original=False)


@pytest.fixture(params=["original", "gated"])
def tiny(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=["google-t5/t5-small", "google/flan-t5-small"])
def published(request):
    reference = transformers.T5ForConditionalGeneration.from_pretrained(request.param)
    return Twins.load(reference, request.param)
