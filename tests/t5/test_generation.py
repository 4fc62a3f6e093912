from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from set_jax.t5 import generation

pytestmark = pytest.mark.usefixtures("quick_compilation")

SOURCES = [[5, 9, 30, 1], [7, 7, 1], [40, 2, 11, 12, 13, 1], [21, 1]]
# The row and slot of each; other slots are unused.
PLACES = [(0, 0), (0, 1), (0, 2), (1, 0)]
TOKENS = np.array([[*SOURCES[0], *SOURCES[1], *SOURCES[2], 0], SOURCES[3] + [0] * 12])
SEGMENTS = np.array([[1] * 4 + [2] * 3 + [3] * 6 + [0], [1] * 2 + [0] * 12])
SOURCE = {"tokens": TOKENS, "segments": SEGMENTS}


@jax.jit(static_argnums=(0, 2, 3))
def greedy(model, params, slots, size):
    bound = model.bind({"params": params})
    pick = generation.AnyToken(bound, size)
    return generation.generate(bound, SOURCE, slots, 10, pick, None)[0]


def test_target_log_probs_ignore_padding():
    logits = np.log([[[0.2, 0.3, 0.5]] * 3]) + 7
    log_probs = jax.jit(generation.target_log_probs)(logits, np.array([[2, 1, 0]]))
    np.testing.assert_allclose(log_probs, np.log([[0.5, 0.3, 1]]), atol=1e-6)


# More slots than a head's size take cross-attention's other path.
@pytest.mark.parametrize(("variant", "slots"), [("original", 4), ("gated", 5)])
def test_packed_sources_get_the_answers_that_transformers_gives_each(request, variant, slots):
    twins = request.getfixturevalue(variant)
    expected = np.zeros((2, slots, 10), int)
    for place, source in zip(PLACES, SOURCES, strict=True):
        expected[place] = twins.reference_greedy(source, 10)
    np.testing.assert_array_equal(greedy(twins.model, twins.params, slots, 48), expected)


def test_an_answer_is_padded_after_its_end_while_the_others_go_on(gated):
    before = np.asarray(greedy(gated.model, gated.params, 5, 48))
    first = before[0, 0].tolist()
    ending = next(token for token in first if (before[0, :3] != token).all(-1).any())
    head = gated.params["head"].copy()
    head[[1, ending]] = head[[ending, 1]]
    after = np.asarray(greedy(gated.model, gated.params | {"head": head}, 5, 48))
    stop = first.index(ending)
    assert after[0, 0].tolist() == [*first[:stop], 1] + [0] * (9 - stop)
    assert (after[0, :3, -1] > 1).any()


def test_rows_of_the_head_that_name_no_token_are_never_picked(gated):
    model = gated.model.clone(architecture=replace(gated.model.architecture, vocabulary_size=32128))
    table = np.zeros((32128, 16), np.float32)
    table[32127], table[32099] = 2, 1
    bound = model.bind({"params": {"embedding": table, "head": table}})
    pick = generation.AnyToken(bound, 32100)
    tokens, _ = jax.jit(lambda outputs: pick(outputs, None, 1))(np.ones((1, 1, 16)))
    assert tokens.tolist() == [[32099]]


def test_first_token_logits_match_transformers(tiny):
    candidates = np.array([30, 4, 17])

    @jax.jit
    def score(params):
        bound = tiny.model.bind({"params": params})
        return generation.first_token_logits(bound, SOURCE, 4, candidates)

    logits = np.asarray(score(tiny.params))
    for place, source in zip(PLACES, SOURCES, strict=True):
        expected = tiny.reference_logits(np.array([source]), np.array([[1]]))[0, 0, candidates]
        np.testing.assert_allclose(logits[place], expected, atol=1e-5)


LIMIT = 4
# A table is a list of words. Few distinct tokens make spans share their beginnings.
tables = st.lists(st.lists(st.integers(2, 5), min_size=1, max_size=3), min_size=1, max_size=5)


@jax.jit(static_argnums=0)
def constrained(model, params, tokens, starts, to_end, segments):
    bound = model.bind({"params": params})
    pick = generation.SpanTokens(bound, tokens, starts, to_end, segments, 3)
    source = {name: rows[:1] for name, rows in SOURCE.items()}
    written, state = generation.generate(bound, source, 3, LIMIT, pick, pick.first)
    return written[0], state.ends[0]


def spans_of(words):
    """Each run of whole words that fits the limit, with the position of its last token."""
    for last in range(1, len(words) + 1):
        for first in range(last):
            span = [token for word in words[first:last] for token in word]
            if len(span) <= LIMIT:
                yield span, sum(map(len, words[:last])) - 1


def search(twins, source, spans, rotation):
    answer = []
    while len(answer) < LIMIT and answer[-1:] != [1]:
        allowed = {[*span, 1][len(answer)] for span in spans if span[: len(answer)] == answer}
        logits = twins.reference_logits(np.array([source]), np.array([[*answer, 1]]))[0, -1]
        answer.append(max(allowed, key=np.roll(logits, rotation).__getitem__))
    return answer


@settings(max_examples=25)
@given(st.tuples(tables, tables, tables), st.integers(0, 47))
def test_span_generation_is_a_greedy_search_over_allowed_continuations(gated, row, rotation):
    entries = [
        (token, index == 0, len(word) - index, segment)
        for segment, words in enumerate(row, 1)
        for word in words
        for index, token in enumerate(word)
    ]
    entries += [(0, 0, 0, 0)] * (45 - len(entries))
    tokens, starts, to_end, segments = np.array(entries).T[:, None]
    # Rotating the head's rows gives each example a model with other preferences.
    params = gated.params | {"head": np.roll(gated.params["head"], rotation, axis=0)}
    written, ends = jax.device_get(
        constrained(gated.model, params, tokens, starts > 0, to_end, segments)
    )
    for slot, words in enumerate(row):
        spans = list(spans_of(words))
        expected = search(gated, SOURCES[slot], [span for span, _ in spans], rotation)
        assert written[slot].tolist() == expected + [0] * (LIMIT - len(expected))
        answer = [token for token in expected if token != 1]
        offset = segments[0].tolist().index(slot + 1)
        occurrences = [offset + end for span, end in spans if span == answer]
        assert np.flatnonzero(ends[slot]).tolist() == occurrences
