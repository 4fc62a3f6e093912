"""The published small checkpoints, against Transformers."""

import jax
import numpy as np
import pytest

from set_jax.t5 import generation
from set_jax.t5.pretrained import Pretrained

PAIRS = [
    ("translate English to German: The kettle is on the stove.", "Der Kessel steht auf dem Herd."),
    ("question: Where is the water? context: Pour the water into the mug.", "the mug"),
]


@pytest.fixture(scope="module")
def texts(published):
    vocabulary = Pretrained(published.folder).vocabulary()
    return [
        [[*vocabulary.encode(text), 1] for text in column] for column in zip(*PAIRS, strict=True)
    ]


def padded(sequences):
    length = max(map(len, sequences))
    return np.array([tokens + [0] * (length - len(tokens)) for tokens in sequences])


def test_logits_match_transformers(published, texts):
    source, targets = map(padded, texts)
    difference = published.logits(source, targets) - published.reference_logits(source, targets)
    assert np.abs(difference[targets > 0]).max() < 1e-4


def test_greedy_output_of_a_packed_row_matches_transformers(published, texts):
    sources, _ = texts

    @jax.jit
    def write(params, tokens, segments):
        model = published.model.bind({"params": params})
        pick = generation.AnyToken(model, 32100)
        source = {"tokens": tokens, "segments": segments}
        return generation.generate(model, source, 2, 12, pick, None)[0]

    segments = np.repeat([1, 2], [len(source) for source in sources])
    written = write(published.params, np.concatenate(sources)[None], segments[None])
    assert written[0].tolist() == [published.reference_greedy(source, 12) for source in sources]
