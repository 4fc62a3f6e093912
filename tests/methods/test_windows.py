import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax import InputError, Procedure
from set_jax.methods import windows
from set_jax.methods.windows import Reach
from set_jax.procedure import PROPARA, RECIPES, Grid, Span, Track


def read_literally(procedure):
    """A perfect reader of `NAME to PLACE.` and `NAME gone.`, which knows only what it is shown."""
    tracks = []
    for name in procedure.entities:
        locations, spans = ["?"], [None]
        for number, step in enumerate(procedure.steps, 1):
            location, span = locations[-1], spans[-1]
            for match in re.finditer(rf"\b{name} (?:to (\w+)|gone)", step):
                location, span = match[1] or "-", match[1] and Span(number, *match.span(1))
            locations.append(location)
            spans.append(span)
        states = PROPARA.states_of(locations)
        tracks.append(Track(name, states, tuple(locations), (0.9,) * len(states), tuple(spans)))
    return Grid(procedure, tuple(tracks))


def predict(procedures, seen=None, most_characters=10**9):
    for procedure in procedures:
        if sum(map(len, procedure.steps)) > most_characters:
            raise procedure.error("is too long")
    if seen is not None:
        seen += procedures
    return [read_literally(procedure) for procedure in procedures]


sentences = st.just("Wait.") | st.builds(
    "{} {}.".format,
    st.sampled_from(["egg", "oil", "rye"]),
    st.sampled_from(["to pan", "to jar", "to Žatec", "gone"]),
)
steps = st.lists(st.lists(sentences, min_size=1, max_size=4).map(" ".join), min_size=1, max_size=40)


@given(st.lists(steps, min_size=1, max_size=3), st.integers(1, 12), st.integers(15, 60), st.data())
def test_windows_give_what_a_perfect_reader_makes_of_the_whole(every, size, characters, data):
    procedures = [Procedure("1", tuple(own), ("egg", "oil", "rye", "tea")) for own in every]
    limited = partial(predict, most_characters=data.draw(st.integers(characters, 300)))
    grids = windows.track(limited, PROPARA, Reach(size, characters), procedures)
    for grid, procedure in zip(grids, procedures, strict=True):
        assert list(grid.rows()) == list(read_literally(procedure).rows())
        for track in grid.tracks:
            for location, span in zip(track.locations, track.spans, strict=True):
                words = span and procedure.steps[span.step - 1][span.start : span.end]
                assert words == (None if location in "-?" else location)


def test_a_procedure_within_reach_is_read_once_and_whole():
    seen, procedure = [], Procedure("1", ("egg to pan.",) * 10, ("egg", "tea"))
    windows.track(partial(predict, seen=seen), PROPARA, Reach(), [procedure])
    assert seen == [procedure]


def test_the_work_grows_with_the_mentions_and_not_with_steps_times_entities():
    names, seen = tuple(f"e{n}" for n in range(100)), []
    procedure = Procedure("1", tuple(f"e{n % 100} to p{n}." for n in range(600)), names)
    (grid,) = windows.track(partial(predict, seen=seen), PROPARA, Reach(), [procedure])
    assert grid["e99"].locations[399:401] == ("p299", "p399")
    assert sum(len(each.steps) * len(each.entities) for each in seen) <= 17 * 600


def test_a_late_window_that_takes_a_mention_for_a_creation_keeps_the_known_place():
    def creating(procedures):
        for procedure in procedures:
            places = ["-"]
            for step in procedure.steps:
                places.append({"Egg in pan.": "pan", "Salt egg.": "?"}.get(step, places[-1]))
            yield Grid(procedure, (Track("egg", PROPARA.states_of(places), tuple(places)),))

    procedure = Procedure("1", ("Egg in pan.", *["Wait."] * 30, "Salt egg."), ("egg",))
    (grid,) = windows.track(creating, PROPARA, Reach(), [procedure])
    assert grid["egg"].locations == ("-", *["pan"] * 32)
    assert grid["egg"].confidences is None


def test_under_recipes_scheme_a_step_takes_part_if_any_piece_does():
    def using(procedures):
        for each in procedures:
            states = tuple("exist" if "egg" in step else "outside" for step in each.steps)
            yield Grid(each, (Track("egg", states, ("-",) * (len(states) + 1)),), RECIPES)

    procedure = Procedure("1", ("Wait a bit. Beat egg. Wait a bit.", *["Wait."] * 9), ("egg",))
    (grid,) = windows.track(using, RECIPES, Reach(3, 12), [procedure])
    assert grid["egg"].states == ("exist", *["outside"] * 9)


@given(st.text("ab. \n", min_size=1, max_size=80).filter(str.strip), st.integers(2, 20))
def test_pieces_lose_no_text_and_keep_to_their_size(step, size):
    texts = [step[a:b] for _, a, b in windows.pieces(Procedure("1", (step,)), size)]
    assert "".join("".join(texts).split()) == "".join(step.split())
    assert all(text.strip() and len(text) <= size for text in texts)


def test_what_no_window_can_hold_is_refused():
    procedures = [Procedure(name, (name,), ("egg",)) for name in ("ok", "far too long", "ok")]
    with pytest.raises(InputError, match="'far too long' is too long"):
        windows.track(partial(predict, most_characters=5), PROPARA, Reach(), procedures)
