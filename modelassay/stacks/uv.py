"""uv, told the user's pip settings. `python -m modelassay.stacks.uv …` is how the Makefile installs."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from uv import find_uv_bin

from modelassay.errors import RunError
from modelassay.orphans import ending_with_parent
from modelassay.pip_settings import PipSettings, is_present


class UvError(RunError):
    """uv's own explanation."""


def uv_environment(settings: PipSettings, extra_index: str | None = None) -> dict[str, str]:
    """Variables and not flags, so that no index's password shows among the processes."""
    extra_indexes = [*filter(None, [extra_index]), *filter(is_present, settings.extra_index_urls)]
    translated = {
        "UV_DEFAULT_INDEX": settings.index_url,
        "UV_EXTRA_INDEX_URL": " ".join(extra_indexes),
        "UV_FIND_LINKS": ",".join(filter(is_present, settings.find_links)),
        "UV_CONSTRAINT": " ".join(settings.constraints),
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        # pip takes the best version of all indexes, where uv stops at the first that has the name.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra_indexes else None,
        "SSL_CLIENT_CERT": settings.client_cert,
        "HTTPS_PROXY": settings.proxy,
        "HTTP_PROXY": settings.proxy,
        "UV_HTTP_TIMEOUT": "300",
    }
    environment = {name: value for name, value in translated.items() if value} | dict(os.environ)
    return environment | ({"SSL_CERT_FILE": settings.cert} if settings.cert else {})


def _command(arguments: Sequence[str], settings: PipSettings) -> list[str]:
    no_index = ["--no-index"] if settings.no_index and arguments[0] == "pip" else []
    return [find_uv_bin(), *arguments, *no_index]


def run_uv(arguments: Sequence[str], *, stdin: str = "", index: str | None = None) -> str:
    settings = PipSettings.read()
    if "--require-hashes" in arguments:
        # Constraints shaped the lock already, and uv refuses unpinned ones beside hashes.
        settings = replace(settings, constraints=())
    result = subprocess.run(
        _command([*arguments, "--color=never"], settings),
        input=stdin,
        env=uv_environment(settings, index),
        # Away from whichever project the user stands in, whose overrides would leak into the lock.
        cwd="/",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
        # It would go on writing into a stack that the next process is building afresh.
        preexec_fn=ending_with_parent(signal.SIGKILL),
    )
    if result.returncode and "UnknownIssuer" in result.stderr:
        # pip trusts the system's certificates too, and uv only its own.
        raise UvError(f"{result.stderr}Name the index's certificate in PIP_CERT, or set UV_SYSTEM_CERTS=1.")
    if result.returncode:
        raise UvError(result.stderr.strip() or f"uv ended with status {result.returncode}")
    return result.stdout


if __name__ == "__main__":
    _settings = PipSettings.read()
    sys.exit(subprocess.call(_command(sys.argv[1:], _settings), env=uv_environment(_settings)))
