import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(
    JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1"
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Outside data and golden cases, kept in a folder `shared` beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs outside data, in a folder `shared` beside the checkout")
    return folder


@pytest.fixture
def propara_data(shared, monkeypatch):
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(shared / "data"))
    return shared / "data" / "propara"
