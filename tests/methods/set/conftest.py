import pytest

from set_jax.t5.pretrained import Pretrained


@pytest.fixture(scope="session")
def vocabulary():
    return Pretrained("google-t5/t5-small").vocabulary()
