from pathlib import Path

import pytest
import yaml

from modelassay.pipeline.drafting.resolving import Hints, resolve


@pytest.fixture
def drafted(workspace):
    def drafted(*models, dataset=None, **hints):
        found = resolve([], models, dataset, Hints(**hints), workspace)
        return {each.name: yaml.safe_load(each.text(Path.cwd())) for each in found.drafts}

    return drafted
