"""What the DAGs share: their tasks' defaults, and reading their trigger forms."""

import os
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from airflow.sdk import Context, Param

from modelassay.errors import InputError, unknown

Folders = Sequence[str | os.PathLike[str]]


def absolute(manifests: Folders) -> list[str]:
    """With links kept: a deployment may point one at each new version of its manifests."""
    return [os.path.abspath(folder) for folder in manifests]  # noqa: PTH100


def task_defaults(queue: str | None = None) -> dict[str, Any]:
    defaults = {"owner": "modelassay", "retries": 1, "retry_delay": timedelta(seconds=10)}
    return defaults | ({"queue": queue} if queue else {})


def choice(title: str, description: str, options: Sequence[str]) -> Param:
    """Offered and not enforced: `provision` checks it, against manifests that may be newer than this."""
    return Param(None, type=["null", "string"], examples=list(options), title=title, description=description)


def require_known(given: Collection[str], known: Collection[str]) -> None:
    """Airflow accepts any key, so a misspelt "limit" would score the whole dataset."""
    for key in sorted(set(given) - set(known)):
        raise InputError(unknown("parameter", key, known))


def given_choices(context: Context, known: Collection[str]) -> dict[str, Any]:
    choices = {**context["params"], **(context["dag_run"].conf or {})}
    require_known(choices, known)
    return choices
