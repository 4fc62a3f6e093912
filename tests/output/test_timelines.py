from hypothesis import given
from hypothesis import strategies as st
from output_samples import ICE, SOUP

from set_jax.output import timelines
from set_jax.procedure import Grid, Procedure, Span, Track


def stays_of(grid, track):
    return [(s.arrival.location, s.first, s.last) for s in timelines.stays(grid, track)]


def test_a_stay_lasts_until_the_next_change_of_place():
    assert stays_of(ICE, ICE["ice"]) == [("-", 0, 1), ("tray", 2, 2), ("glass", 3, 3)]
    assert stays_of(SOUP, SOUP["leeks"]) == [("-", 0, 0), ("?", 1, 1), ("pot", 2, 4)]


def test_a_move_between_unknown_places_starts_a_stay():
    track = Track("dust", ("move", "exist"), ("?", "?", "?"))
    grid = Grid(Procedure("1", ("a", "b"), ("dust",)), (track,))
    assert stays_of(grid, track) == [("?", 0, 0), ("?", 1, 2)]


@given(st.lists(st.sets(st.integers(0, 10), min_size=2, max_size=2).map(sorted), max_size=4))
def test_highlights_cover_just_the_spans_however_they_overlap(edges):
    text = "0123456789"
    tracks = tuple(
        Track(f"e{n}", ("move",), ("?", text[start:end]), spans=(None, Span(1, start, end)))
        for n, (start, end) in enumerate(edges)
    )
    grid = Grid(Procedure("1", (text,), tuple(track.name for track in tracks)), tracks)
    (pieces,) = timelines.highlighted_steps(grid)
    assert "".join(piece.text for piece in pieces) == text
    marked = {digit for piece in pieces if piece.entities for digit in piece.text}
    assert marked == {digit for start, end in edges for digit in text[start:end]}
