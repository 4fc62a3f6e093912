import pytest


@pytest.fixture(autouse=True)
def use():
    """Makes the tasks follow the tiny experiment, with changes, for one test."""
    from set_jax.tasks import mixtures, settings
    from tiny_runs import tiny_experiment

    def choose(**changes):
        experiment = tiny_experiment(**changes)
        mixtures.find(experiment, "propara")
        return experiment

    choose()
    yield choose
    settings.use(None)
