import sys
from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st
from nltk.stem import PorterStemmer, SnowballStemmer

from set_jax.scoring import nltk_loader
from set_jax.scoring.stemming import stemmed_phrase, stemmed_words

endings = st.sampled_from(["", "s", "ies", "ing", "ed", "ly", "ation", "ness", "'s"])
words = st.builds(str.__add__, st.text("abcdeilorstuy", min_size=1, max_size=8), endings)


def test_words_are_stemmed_one_by_one_and_phrases_as_a_whole():
    assert stemmed_words(' "Rocks"  and TREES') == ("rock", "and", "tree")
    assert stemmed_phrase("rocks and trees") == "rocks and tre"


@given(words)
def test_stems_are_those_of_nltk_imported_normally(word):
    assert stemmed_phrase(word) == PorterStemmer().stem(word)
    assert stemmed_words(word) == (SnowballStemmer("english").stem(word),)


def test_the_loader_falls_back_on_a_normal_import(monkeypatch):
    assert nltk_loader.load_nltk_module("nltk.stem.porter") is not sys.modules["nltk.stem.porter"]
    monkeypatch.setattr(nltk_loader, "_private_copy", Mock(side_effect=AttributeError))
    assert nltk_loader.load_nltk_module("nltk.stem.porter") is sys.modules["nltk.stem.porter"]
