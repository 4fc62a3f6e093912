from dataclasses import replace
from itertools import count

import pytest
from tiny_runs import EXAMPLES

import set_jax
from set_jax import InputError, Procedure, Tracker


@pytest.fixture(scope="module")
def tracker(finished_run):
    return Tracker.load(str(finished_run))


@pytest.fixture(scope="module")
def procedures():
    return [p for split in ("dev", "train") for p in set_jax.read(EXAMPLES / f"{split}.jsonl")]


@pytest.fixture(scope="module")
def grids(tracker, procedures):
    return list(tracker.track_all(procedures))


def assert_same_tracks(actual, expected):
    for left, right in zip(actual.tracks, expected.tracks, strict=True):
        assert replace(left, confidences=None) == replace(right, confidences=None)
        assert left.confidences == pytest.approx(right.confidences, abs=1e-5)


def test_eleven_procedures_give_eleven_grids_in_order(procedures, grids):
    assert len(procedures) == 11
    assert [grid.procedure for grid in grids] == procedures


def test_a_prediction_has_confidences_and_the_words_behind_each_place(grids):
    places = []
    for grid in grids:
        for track in grid.tracks:
            assert len(track.confidences) == len(track.states)
            assert all(0 <= confidence <= 1 for confidence in track.confidences)
            for location, span in zip(track.locations, track.spans, strict=True):
                words = span and grid.procedure.steps[span.step - 1][span.start : span.end]
                assert words == (None if location in ("-", "?") else location)
                places.append(words)
    assert any(places)


def test_a_grid_does_not_depend_on_its_batch(tracker, procedures, grids):
    backwards = list(tracker.track_all(reversed(procedures)))
    for grid, expected in zip(reversed(backwards), grids, strict=True):
        assert_same_tracks(grid, expected)
    alone = tracker.track(list(procedures[1].steps), list(procedures[1].entities))
    assert_same_tracks(alone, grids[1])


def test_an_endless_corpus_is_read_a_chunk_at_a_time(tracker, procedures, monkeypatch):
    monkeypatch.setattr("set_jax.model.CHUNK", 2)
    numbers = count()
    grids = tracker.track_all(replace(procedures[1], id=str(number)) for number in numbers)
    assert [next(grids).procedure.id for _ in range(3)] == ["0", "1", "2"]
    assert next(numbers) == 4


def test_no_procedures_give_no_grids(tracker):
    assert list(tracker.track_all([])) == []


@pytest.mark.parametrize(
    ("steps", "entities", "cause"),
    [
        ("Boil the water.", ["water"], "a list of strings"),
        (["Boil the water."], "water", "a list of strings"),
        (["..."], None, "has no words that could name an entity"),
        ([], ["water"], "has no steps"),
        (["Stir.", None], ["water"], "is not a string"),
        (["Stir."], ["hot " * 600], "is too long for the model"),
    ],
)
def test_bad_input_is_refused(tracker, steps, entities, cause):
    with pytest.raises(InputError, match=cause):
        tracker.track(steps, entities)


def test_a_call_that_is_meant_for_the_other_method_is_refused(tracker, procedures):
    for steps in (procedures[0], iter(procedures)):
        with pytest.raises(InputError, match="give procedures to track_all"):
            tracker.track(steps)
    for given in ("tea.txt", procedures[0], ["Boil the water."]):
        with pytest.raises(InputError, match=r"set_jax\.read\(path\)"):
            list(tracker.track_all(given))


def test_the_procedure_at_fault_is_named(tracker, procedures):
    with pytest.raises(InputError, match="procedure 'bare' has no words"):
        list(tracker.track_all([*procedures, Procedure("bare", ("?",))]))


def test_entities_are_found_where_none_are_given(tracker, procedures, grids):
    bare = [replace(procedure, entities=()) for procedure in procedures[:2]]
    first, kept, second = tracker.track_all([bare[0], procedures[2], bare[1]])
    assert_same_tracks(kept, grids[2])
    for grid in (first, second):
        assert grid.tracks
        assert all(name in " ".join(grid.procedure.steps) for name in grid.procedure.entities)
    assert tracker.track(list(bare[1].steps)).procedure.entities == second.procedure.entities


def test_a_step_longer_than_the_models_input_is_read_to_its_end(tracker):
    grid = tracker.track(["Heat the soup.", "Stir the soup. " * 160], ["soup"])
    assert len(grid["soup"].states) == 2
