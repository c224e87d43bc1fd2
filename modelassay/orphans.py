"""Children that end with their parent, even one that is killed outright."""

import ctypes
import signal
import sys
from collections.abc import Callable
from functools import partial

_PR_SET_PDEATHSIG = 1


def ending_with_parent(number: signal.Signals) -> Callable[[], object] | None:
    """For `preexec_fn`. Only Linux can."""
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, number) if sys.platform == "linux" else None
