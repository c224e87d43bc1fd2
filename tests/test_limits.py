"""Each limit of docs/limits.md through the command, under a memory cap. `benchmarks.refusals` times them."""

import json
import subprocess
import sys
from contextlib import chdir

import pytest

from support import capped
from support.excess import BEFORE_THE_STACK, IN_THE_STACK
from support.parts import need

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "cases",
    [BEFORE_THE_STACK, pytest.param(IN_THE_STACK, marks=pytest.mark.long)],
    ids=["before the stack", "in the stack"],
)
def test_each_excess_is_refused_by_name_within_1_gb(cases, tmp_path):
    need(sys.platform == "linux", "needs Linux, to cap the memory")
    commands = {}
    for number, (write, _) in enumerate(cases.values()):
        (folder := tmp_path / str(number)).mkdir()
        with chdir(folder):
            commands[str(folder)] = write()
    result = subprocess.run(
        [sys.executable, "-P", capped.__file__],
        input=json.dumps(commands),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    outcomes = zip(cases.items(), map(json.loads, result.stdout.splitlines()), strict=True)
    wrong = {
        name: said for (name, (_, refusal)), (status, said) in outcomes if status != 2 or refusal not in said
    }
    assert not wrong
