"""Trying again where a service may come back by itself."""

import logging
from collections.abc import Callable
from time import sleep
from typing import TypeVar

import tenacity

from modelassay.errors import TransientError

log = logging.getLogger(__name__)

T = TypeVar("T")

TRANSIENT_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
# For a hub, an index or a cluster: a hiccup is bridged, and a user who is offline soon hears of it.
BRIEF_S = 6
# For what a run that is under way depends on: long enough for a restart or a failover.
OUTAGE_S = 600


def patiently(attempt: Callable[[], T], seconds: float) -> T:
    def announce(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 1 and state.outcome:
            log.warning("%s. Trying again for up to %d s.", state.outcome.exception(), seconds)

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        wait=tenacity.wait_exponential(multiplier=0.5, max=10),
        stop=lambda state: max(state.idle_for, state.seconds_since_start or 0) >= seconds,
        sleep=sleep,
        before_sleep=announce,
        reraise=True,
    )(attempt)
