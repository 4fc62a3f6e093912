import jax
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from set_jax.packing import Example, fill_rows, pack
from set_jax.t5.unpadded import Sequences

pytestmark = pytest.mark.usefixtures("quick_compilation")

ROWS, LENGTH, SLOTS, TOKENS = 4, 80, 3, 320


@jax.jit(static_argnums=0)
def encode(model, params, source, sequences):
    return model.bind({"params": params}).encode(**source, sequences=sequences)


@settings(max_examples=20)
@given(st.lists(st.integers(1, LENGTH), min_size=1, max_size=ROWS))
@example([80] * 4)  # No token is spare.
@example([48, 49, 16, 17])  # On either side of a window's size.
def test_each_sequence_gets_what_transformers_gives_it_alone(gated, lengths):
    random = np.random.default_rng(lengths)
    texts = [random.integers(1, 48, length) for length in lengths]
    rows = fill_rows(lengths, LENGTH, SLOTS)
    examples = [[Example("", {"source": {"tokens": texts[at]}}) for at in row] for row in rows]
    source = pack(examples + [[]] * (ROWS - len(rows)), {"source": LENGTH})["source"]
    sequences = Sequences.of(source["segments"], SLOTS, TOKENS)
    encoded = np.asarray(encode(gated.model, gated.params, source, sequences))
    assert not encoded[source["segments"] == 0].any()
    for number, row in enumerate(rows):
        for segment, index in enumerate(row, 1):
            with torch.no_grad():
                expected = gated.reference.encoder(torch.tensor(texts[index][None]))[0][0]
            own = encoded[number, source["segments"][number] == segment]
            np.testing.assert_allclose(own, expected, atol=1e-4)
