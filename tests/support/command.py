"""The installed command, run as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

MODELASSAY = Path(sys.executable).with_name("modelassay")


def modelassay(*arguments, status=0, program=MODELASSAY, **options):
    result = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, check=False, timeout=1800, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def modelassay_json(*arguments, **options):
    return json.loads(modelassay(*arguments, "--json", **options).stdout)
