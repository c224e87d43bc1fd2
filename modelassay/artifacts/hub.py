"""A repository on the Hugging Face hub, at one commit. Only the files that are read get downloaded."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.download import Downloader, Remote
from modelassay.artifacts.trees import SourceTree, is_litter
from modelassay.errors import InputError, RunError
from modelassay.spec.source import HubPath


class HubTree(SourceTree):
    def __init__(self, address: HubPath, downloader: Downloader, token: Callable[[], str | None]) -> None:
        self._address = address
        self._downloader = downloader
        self._cache = downloader.cache
        # Where it gives none, the library takes HF_TOKEN or the saved login.
        self._token = token
        # Only commits are remembered, so a branch or tag is looked up on every run.
        listing = self._cache.recall("hub-commits", self._key(address.revision))
        if listing is None:
            listing = self._list()
            self._cache.remember("hub-commits", self._key(listing["commit"]), listing)
        self.revision = listing["commit"]
        self._names: list[str] = [name for name in listing["files"] if not is_litter(name)]

    def _key(self, *parts: str | None) -> list[str | None]:
        return [self._address.repo_type, self._address.repo, *parts]

    def _list(self) -> dict[str, Any]:
        from huggingface_hub import HfApi

        address = self._address
        with self._asking(""):
            info = HfApi().repo_info(
                address.repo,
                repo_type=address.repo_type,
                revision=address.revision,
                timeout=60,
                token=self._token(),
            )
        names = [file.rfilename for file in getattr(info, "siblings", None) or ()]
        return {"commit": info.sha, "files": sorted(name for name in names if ".." not in name.split("/"))}

    @contextmanager
    def _asking(self, name: str) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except errors.HFValidationError as error:
            raise InputError(f"{self.describe(name)}: {error}") from None
        except Exception as error:
            # The library's transport, and so the classes of its errors, vary with its version.
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status in (401, 403, 404):
                raise InputError(
                    f"the hub doesn't serve {self.describe(name)} (status {status}); "
                    "check the name and revision, "
                    "and for a private or gated repository set HF_TOKEN, run `hf auth login`, or in Airflow "
                    "add the connection huggingface_default"
                ) from None
            cause = f"status {status}" if status else type(error).__name__
            raise RunError(
                f"can't ask the hub for {self.describe(name)} ({cause}); check the network"
            ) from None

    def names(self) -> Sequence[str]:
        return self._names

    def open(self, name: str) -> IO[bytes]:
        return self._cache.blob(self.keep(name, self._cache)).open("rb")

    def describe(self, name: str) -> str:
        return str(replace(self._address, path=name))

    def keep(self, name: str, cache: Cache) -> str:
        key = self._key(self.revision, name)
        sha256: str | None = cache.recall("hub-files", key)
        if not (sha256 and cache.has(sha256)):
            sha256 = self._downloader.fetch(self._remote(name))
            cache.remember("hub-files", key, sha256)
        return sha256

    def _remote(self, name: str) -> Remote:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.utils._headers import build_hf_headers

        url = hf_hub_url(self._address.repo, name, repo_type=self._address.repo_type, revision=self.revision)
        with self._asking(name):
            etag = get_hf_file_metadata(url, token=self._token(), timeout=60).etag or ""
        # A large file's tag is its sha256. A small one's is its id in git.
        return Remote(
            url, etag if re.fullmatch(r"[0-9a-f]{64}", etag) else None, build_hf_headers(token=self._token())
        )
