from itertools import pairwise, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from set_jax.methods.chain import Chain


def scores(shape):
    """Whole numbers, so that ties are exact and common."""
    return arrays(float, shape, elements=st.sampled_from([0, -1, -2, -5, -1e9]), fill=st.nothing())


def test_scores_are_logs_of_relative_frequencies():
    chain = Chain.from_sequences([[0, 0, 1], [0, 1, 2], [1], [0, 0, 0]], 3)
    np.testing.assert_allclose(chain.start, [np.log(3 / 4), np.log(1 / 4), -1e9])
    np.testing.assert_allclose(chain.end, np.log([1 / 4, 2 / 4, 1 / 4]))
    np.testing.assert_allclose(
        chain.transition, [[np.log(3 / 5), np.log(2 / 5), -1e9], [-1e9, -1e9, 0], [-1e9] * 3]
    )


@given(scores(3), scores((3, 3)), scores(3), scores(st.tuples(st.integers(1, 5), st.just(3))))
def test_viterbi_finds_the_best_path_and_ties_go_to_earlier_states(start, moves, end, emissions):
    def total(path):
        emitted = sum(emissions[step, state] for step, state in enumerate(path))
        return (
            start[path[0]] + sum(moves[pair] for pair in pairwise(path)) + end[path[-1]] + emitted
        )

    # Viterbi settles ties from the last step backwards.
    paths = [list(path[::-1]) for path in product(range(3), repeat=len(emissions))]
    assert Chain(start, moves, end).best_path(emissions) == max(paths, key=total)


def test_an_unseen_transition_loses_to_any_seen_path():
    chain = Chain.from_sequences([[0, 1, 1], [0, 0, 1]], 2)
    assert chain.best_path(np.array([[-90, 0], [0, -2], [0, -90]])) == [0, 0, 1]
