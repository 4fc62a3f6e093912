import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.methods.set.choices import Choices
from set_jax.methods.words import Place, split_words
from set_jax.procedure import Procedure, Span


def answers(choices):
    """Every token sequence that the table allows, with the positions at which it ends."""
    tokens, starts, to_end = (choices.table[name] for name in ("tokens", "starts", "to_end"))
    found = {}
    for start in np.flatnonzero(starts):
        end = start
        while to_end[end]:
            end += to_end[end]
            found.setdefault(tuple(tokens[start:end].tolist()), []).append(end - 1)
    return found


def place_of(steps, tokens, vocabulary, step=1):
    choices = Choices(Procedure("p", tuple(steps)), vocabulary)
    return choices.place(step, len(tokens), np.array(answers(choices)[tuple(tokens)]))


def test_answers_are_whole_words_of_one_step_without_outer_punctuation(vocabulary):
    choices = Choices(Procedure("p", ("(Stir, wait.)", "Photosynthesis ends!")), vocabulary)
    assert {vocabulary.decode(tokens) for tokens in answers(choices)} == {
        *("none", "unknown", "stir", "wait", "stir , wait"),
        *("photosynthesis", "ends", "photosynthesis ends"),
    }


@pytest.mark.parametrize(
    ("spelling", "decoded"),
    [
        ("jalapeño jar", "jalape ⁇ o jar"),
        ("½ cup", "1 ⁇ 2 cup"),
        ("CO₂", "co2"),
        ("Big\tPot", "big pot"),
        ("İzmir bay", "i ⁇ zmir bay"),
        ("hot\u200b pan", "hot pan"),
    ],
)
def test_a_location_comes_back_as_the_procedure_spells_it(vocabulary, spelling, decoded):
    tokens = vocabulary.encode(spelling.lower())
    assert vocabulary.decode(tokens) == decoded
    place = place_of(["Wait.", f"Into the {spelling}, then stir."], tokens, vocabulary)
    assert place == Place(spelling, Span(2, 9, 9 + len(spelling)))


@pytest.mark.parametrize(("word", "location"), [("none", "-"), ("unknown", "?")])
def test_special_answers_keep_their_meaning_when_the_text_has_them(vocabulary, word, location):
    assert place_of(["None is unknown."], vocabulary.encode(word), vocabulary) == Place(location)


def test_a_repeated_location_is_taken_from_the_nearest_step(vocabulary):
    steps = ["The pot.", "Wait.", "Wait.", "A Pot."]
    assert place_of(steps, vocabulary.encode("pot"), vocabulary, 3) == ("Pot", Span(4, 2, 5))


def test_no_answer_is_unknown(vocabulary):
    assert Choices(Procedure("p", ("...",)), vocabulary).place(1, 0, np.array([])) == Place("?")


steps = st.text(
    st.sampled_from("ab é½İ,.-'\t\u200b\u0301水_") | st.characters(codec="utf-8"), max_size=10
)


@given(st.lists(steps.filter(str.strip), min_size=1, max_size=3))
def test_every_allowed_answer_names_whole_words_that_have_its_tokens(vocabulary, steps):
    choices = Choices(Procedure("p", tuple(steps)), vocabulary)
    for tokens, ends in answers(choices).items():
        text, span = choices.place(1, len(tokens), np.array(ends))
        if span is None:
            assert (text, vocabulary.decode(tokens)) in [("-", "none"), ("?", "unknown")]
            continue
        step = steps[span.step - 1]
        words = [word for word in split_words(step) if span.start <= word.span.start < span.end]
        assert text == step[words[0].span.start : words[-1].span.end]
        assert not words[0].is_punctuation
        assert not words[-1].is_punctuation
        assert tokens == tuple(token for word in words for token in vocabulary.encode(word.text))
