import numpy as np
import pytest

from set_jax.errors import InputError
from set_jax.t5.pretrained import Pretrained
from set_jax.t5.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def vocabulary():
    return Pretrained("google-t5/t5-small").vocabulary()


def test_tabs_and_newlines_are_spaces(vocabulary):
    assert vocabulary.encode("a\tb\nc") == vocabulary.encode("a b c") == [3, 9, 3, 115, 3, 75]


def test_each_state_is_one_token(vocabulary):
    tokens = vocabulary.encode("prior post exist move create destroy")
    assert tokens == [1884, 442, 3223, 888, 482, 10123]
    assert len(vocabulary.encode("outside")) == 1


def test_sentinels_count_down_from_the_last_token(vocabulary):
    assert (vocabulary.size, vocabulary.sentinel(0), vocabulary.sentinel(99)) == (
        32100,
        32099,
        32000,
    )


@pytest.mark.parametrize(
    ("tokens", "text"),
    [([387, 32099, 1], "water"), (np.array([0, 387, 32127, 0]), "water"), ([32000], ""), ([], "")],
)
def test_decoding_leaves_out_tokens_that_have_no_text(vocabulary, tokens, text):
    assert vocabulary.decode(tokens) == text


def test_special_tokens_in_text_stay_text(vocabulary):
    assert all(1 < token < 32000 for token in vocabulary.encode("</s> <pad> <extra_id_0>"))


def test_a_saved_vocabulary_is_the_same(vocabulary, tmp_path):
    vocabulary.save(tmp_path)
    saved, text = Vocabulary(tmp_path / "spiece.model"), "Add ½ cup of CO₂."
    assert (saved.size, saved.encode(text)) == (vocabulary.size, vocabulary.encode(text))


@pytest.mark.parametrize("content", [None, b"", b"not a vocabulary"])
def test_a_missing_or_damaged_vocabulary_is_named(tmp_path, content):
    path = tmp_path / "spiece.model"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match="missing or damaged") as caught:
        Vocabulary(path)
    assert caught.value.source == path
