import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.methods.words import Place, nearest_place, split_words
from set_jax.procedure import Procedure, Span


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A magnet moves near a wire.", "a magnet moves near a wire ."),
        ("The plant's air-filled, bee’s cell", "the plant's air-filled , bee’s cell"),
        ("'hot' -- (wet)-", "' hot ' - - ( wet ) -"),
        ("½ cup\tCO₂\njalapen\u0303o", "½ cup co₂ jalapen\u0303o"),
    ],
)
def test_words_keep_inner_hyphens_apostrophes_and_accents(text, words):
    assert [word.text for word in split_words(text)] == words.split()


def test_spans_index_the_text_even_where_lower_case_is_longer():
    words = split_words("İzmir, bay", 3)
    assert [word.span for word in words] == [(3, 0, 5), (3, 5, 6), (3, 7, 10)]
    assert [word.is_punctuation for word in words] == [False, True, False]


@given(st.text())
def test_words_cover_everything_but_spaces_in_order(text):
    words = split_words(text)
    spellings = [text[word.span.start : word.span.end] for word in words]
    assert "".join(spellings) == "".join(text.split())
    assert [word.text for word in words] == [spelling.lower() for spelling in spellings]


@pytest.mark.parametrize(
    ("step", "expected"),
    [(0, Place("Pot", Span(1, 0, 3))), (2, Place("Pot", Span(1, 0, 3))), (3, ("POT", (3, 2, 5)))],
)
def test_the_nearest_occurrence_wins_and_then_the_earlier(step, expected):
    procedure = Procedure("p", ("Pot on pot", "Wait", "A POT"))
    spans = [Span(3, 2, 5), Span(1, 7, 10), Span(1, 0, 3)]
    assert nearest_place(procedure, spans, step) == expected
