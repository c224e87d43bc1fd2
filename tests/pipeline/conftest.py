import pytest

from modelassay.store.store import Store
from support.colours import write_colours


@pytest.fixture
def folder(tmp_path):
    write_colours(tmp_path / "manifests")
    return tmp_path / "manifests"


@pytest.fixture
def store(workspace):
    return Store(workspace.database_url())
