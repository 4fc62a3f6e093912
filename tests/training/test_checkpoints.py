import gc
import shutil
from pathlib import Path

import jax
import pytest
from engine_parts import assert_same, random_like, toy_params
from tiny_runs import digests, flip_a_bit, tiny_experiment, truncate

from set_jax.errors import InputError
from set_jax.mesh import make_mesh, place_parameters
from set_jax.training.checkpoints import Checkpoints
from set_jax.training.step import initial_state


def toy_state(seed=0, mesh=None):
    shapes = jax.eval_shape(
        lambda p: initial_state(tiny_experiment(), make_mesh(), p), toy_params()
    )
    return place_parameters(mesh or make_mesh(), random_like(shapes, seed))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    with Checkpoints(folder) as checkpoints:
        checkpoints.save(1, toy_state(1), 0.5)
        checkpoints.save(2, toy_state(2), None)
    return folder


def test_a_checkpoint_comes_back_split_for_another_mesh(saved):
    like = toy_state(mesh=make_mesh(2, 2))
    with Checkpoints(saved) as checkpoints:
        assert (checkpoints.step, checkpoints.best()) == (2, (1, 0.5))
        state, best = checkpoints.latest_state(like), checkpoints.best_params(like.params)
    assert_same((state, best), (toy_state(2), toy_state(1).params))
    assert state.params["embedding"].sharding == like.params["embedding"].sharding


def test_the_latest_checkpoint_can_be_scored_later(saved, tmp_path):
    with Checkpoints(shutil.copytree(saved, tmp_path / "copy")) as checkpoints:
        assert not checkpoints.latest_is_scored()
        checkpoints.save(2, toy_state(2), 0.75)
        assert (checkpoints.step, checkpoints.best()) == (2, (2, 0.75))
        checkpoints.save(3, toy_state(3), 0.0)
        assert checkpoints.latest_is_scored()


# After one read fails, Orbax abandons the others, which complain when they are collected.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
def test_damage_to_any_file_is_reported_or_harmless(saved, tmp_path, damage):
    like, expected = toy_state(), (2, (1, 0.5), toy_state(2), toy_state(1).params)
    messages = []
    for number, name in enumerate(sorted(digests(saved))):
        folder = shutil.copytree(saved, tmp_path / str(number))
        damage(folder / name)
        before = digests(folder)
        try:
            with Checkpoints(folder) as each:
                each.verify(like)
                found = each.step, each.best(), each.latest_state(like)
                assert_same((*found, each.best_params(like.params)), expected)
        except InputError as error:
            messages.append((str(error), folder.joinpath(*Path(name).parts[:2])))
        assert digests(folder) == before
    gc.collect()
    assert messages
    for message, checkpoint in messages:
        assert message.startswith(f"{checkpoint}: the checkpoint is damaged")


@pytest.mark.parametrize(
    "notes", ["[]", "{}", '{"score": 0.5, "checksum": 1}', '{"score": "high", "checksum": 1}']
)
def test_notes_that_do_not_fit_the_weights_are_damage(saved, tmp_path, notes):
    folder = shutil.copytree(saved, tmp_path / "copy")
    (folder / "best/1/notes/metadata").write_text(notes)
    with Checkpoints(folder) as checkpoints, pytest.raises(InputError, match="is damaged"):
        checkpoints.verify(toy_state())


def test_a_scored_run_without_its_best_weights_is_damaged(tmp_path):
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(1, toy_state(), 0.5)
    shutil.rmtree(tmp_path / "best")
    with Checkpoints(tmp_path) as checkpoints, pytest.raises(InputError, match=r"best/: .*damaged"):
        checkpoints.verify(toy_state())
