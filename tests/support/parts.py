"""Real parts that a machine may lack."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("MODELASSAY_TESTS_REFERENCE") or ROOT.parent / "shared").resolve()


def need(present, reason):
    """Skip for a user who lacks the part. CI has them all, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("MODELASSAY_TESTS_NEED_ALL") else pytest.skip)(reason)
