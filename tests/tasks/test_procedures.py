import json
import shutil

import gin
import pytest
import seqio
import tensorflow as tf
import tensorflow_datasets as tfds
from set_jax.tasks import settings, texts
from tiny_runs import EXAMPLES, run_python

from set_jax import tasks
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.methods.registry import build_method
from set_jax.t5.pretrained import Pretrained


def read(name, split="validation", lengths=None, **options):
    task = seqio.get_mixture_or_task(name)
    return task.get_dataset(lengths, split, **{"shuffle": False} | options)


def tokens(name):
    batches = read(name).map(lambda e: (e["inputs"], e["targets"])).ragged_batch(1024)
    return [pair for both in batches for pair in zip(*(f.to_list() for f in both), strict=True)]


def own_tokens(experiment):
    grids = datasets.load(experiment.dataset, "dev")
    vocabulary = Pretrained(experiment.pretrained).vocabulary()
    method = build_method(experiment, experiment.random_architecture, vocabulary, grids[0].scheme)
    return [
        [tuple(e.features[axis]["tokens"].tolist() for axis in ("source", "target")) for e in part]
        for part in method._examples(grids)
    ]


def test_importing_registers_everything_quietly_and_leaves_tensorflow_only_the_cpu():
    script = """
import jax, set_jax.tasks, seqio, tensorflow as tf
print(*seqio.TaskRegistry.names(), *seqio.MixtureRegistry.names())
assert {device.device_type for device in tf.config.get_visible_devices()} == {"CPU"}
"""
    code, out, err = run_python(script, SET_JAX_DATA_DIR="/nowhere", HF_HUB_OFFLINE="1")
    assert (code, err) == (0, "")
    names = {f"{d}{k}" for d in ("propara", "recipes") for k in ("", "_state", "_location")}
    assert set(out.split()) >= {*names, "propara_recipes", "qa_ft"}


@pytest.mark.parametrize("dataset", ["propara", "recipes"])
def test_seqio_gives_our_own_tokens_on_all_of_dev(propara_data, use, dataset):
    experiment = use(DATASET=dataset, INPUT_LENGTH=768)
    assert [tokens(f"{dataset}_state"), tokens(f"{dataset}_location")] == own_tokens(experiment)


@pytest.mark.parametrize("prompts", ["code", "quoted", "step", "process"])
def test_the_tasks_follow_the_experiments_prompts(use, prompts):
    experiment = use(PROMPTS=prompts, NUM_STATES=5, TARGET_LENGTH=64)
    assert [tokens("dataset_state"), tokens("dataset_location")] == own_tokens(experiment)


def test_a_split_is_tokenised_again_only_for_new_text_or_a_new_vocabulary(
    use, monkeypatch, tmp_path
):
    first, calls = tokens("dataset_state"), []
    tokenised = texts._tokenised
    monkeypatch.setattr(texts, "_tokenised", lambda column: calls.append(1) or tokenised(column))
    assert (tokens("dataset_state"), len(calls)) == (first, 0)
    experiment = use(PROMPTS="code")
    assert (tokens("dataset_state") != first, len(calls)) == (True, 2)
    shutil.copy(Pretrained(experiment.pretrained).vocabulary().path, tmp_path)
    use(PROMPTS="code", PRETRAINED=str(tmp_path))
    read("dataset_state")
    assert len(calls) == 4


def test_under_other_gin_files_the_tasks_follow_the_macros_about_questions():
    settings.use(None)
    gin.parse_config(
        [f"DATASET = '{EXAMPLES}'", "W = 'code'", "PROMPTS = %W", "RANDOM_SEED = None"]
    )
    try:
        text = next(read("dataset_state").as_numpy_iterator())["inputs_pretokenized"]
    finally:
        gin.clear_config()
    assert text.startswith(b"what is the state of cream in sent 1?")


def test_only_training_leaves_out_the_locations_that_gold_states_do_not_ask(use):
    def counts():
        task = seqio.TaskRegistry.get("dataset_location")
        return [task.num_input_examples(split) for split in ("train", "validation")]

    train, validation = counts()
    use(LOCATION_EXAMPLES="asked")
    assert counts()[0] < train
    assert counts()[1] == validation


def test_a_scored_candidate_is_a_states_word_with_no_end_token():
    first = read("dataset_state_scores").take(6).as_numpy_iterator()
    assert [e["targets"].tolist() for e in first] == [[1884], [442], [3223], [888], [482], [10123]]


def test_shards_of_a_task_divide_its_examples():
    def ids(**options):
        dataset = read("dataset_state", "train", shuffle=True, seed=0, **options)
        return [example["id_pretokenized"] for example in dataset.as_numpy_iterator()]

    halves = [ids(shard_info=seqio.ShardInfo(index, 2)) for index in range(2)]
    assert sorted(halves[0] + halves[1]) == sorted(set(ids()))


def test_a_procedure_that_just_fits_is_whole_and_a_longer_one_is_never_cut():
    longest = max(len(inputs) for inputs, _ in tokens("dataset_state"))
    fitting = read("dataset_state", lengths={"inputs": longest, "targets": 4})
    assert max(len(example["inputs"]) for example in fitting) == longest
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=rf"procedure.*more than {longest - 1}"
    ):
        list(read("dataset_state", lengths={"inputs": longest - 1, "targets": 4}))


def metrics(name, answer=lambda question, gold: gold, limit=-1):
    task = seqio.TaskRegistry.get(name)
    targets, predictions = [], []
    for example in read(name).take(limit).as_numpy_iterator():
        gold, question = example["targets_pretokenized"].decode(), example["id_pretokenized"]
        targets.append(task.postprocess_fn(gold, example=example, is_target=True))
        predictions.append(task.postprocess_fn(answer(json.loads(question), gold), example=example))
    return task.predict_metric_fns[0](targets, predictions)


@pytest.mark.parametrize("prompts", ["paper", "process"])
def test_gold_answers_have_a_perfect_document_score(use, prompts):
    use(PROMPTS=prompts)
    names = "document_f1", "location_accuracy", "state_accuracy"
    assert metrics("dataset_document") == dict.fromkeys(names, 100)
    assert metrics("dataset_state")["document_f1_with_gold_locations"] == 100
    assert metrics("dataset_location")["document_f1_with_gold_states"] == 100


def test_wrong_places_lower_the_document_score_of_the_procedures_that_are_whole():
    def lost(question, gold):
        return "attic" if (question["procedure"], question["kind"]) == ("10", "location") else gold

    assert 0 < metrics("dataset_document", lost)["document_f1"] < 100
    assert metrics("dataset_document", lost, limit=20)["document_f1"] == 100
    assert "document_f1" not in metrics("dataset_document", lost, limit=10)


def test_recipes_is_scored_by_its_own_metric(propara_data):
    assert metrics("recipes_document", limit=600)["change_f1"] == 100


def test_a_folder_has_the_splits_of_its_files(tmp_path):
    mixture = tasks.add_dataset("only_training", tmp_path)
    with pytest.raises(InputError, match="not a folder with train"):
        mixture.splits  # noqa: B018
    (tmp_path / "train.jsonl").write_bytes((EXAMPLES / "train.jsonl").read_bytes())
    assert mixture.splits == ("train",)


def test_our_vocabulary_equals_another_of_the_same_pieces(use):
    path = str(Pretrained(use().pretrained).vocabulary().path)
    assert (seqio.SentencePieceVocabulary(path, 100) != tasks.VOCABULARY) is False
    assert seqio.SentencePieceVocabulary(path) != tasks.VOCABULARY
    assert tasks.VOCABULARY.encode("<extra_id_0>")[-1] == 32099


@pytest.mark.parametrize(
    ("name", "sizes"), [("propara", [391, 43, 54]), ("recipes", [693, 86, 87])]
)
def test_tfds_holds_each_procedure_in_order(propara_data, tmp_path, name, sizes):
    dev, info = tfds.load(name, split="validation", data_dir=tmp_path, with_info=True)
    assert [info.splits[split].num_examples for split in ("train", "validation", "test")] == sizes
    for record, grid in zip(dev, datasets.load(name, "dev"), strict=True):
        assert [step.decode() for step in record["steps"].numpy()] == list(grid.procedure.steps)
        assert record["entities"]["locations"].to_list() == [
            [location.encode() for location in track.locations] for track in grid.tracks
        ]
