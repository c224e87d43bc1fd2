import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modelassay import retrying
from modelassay.artifacts import download
from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Sources
from modelassay.files import hash_bytes
from modelassay.spec.source import Source
from modelassay.workspace import Workspace
from support import data_files


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(download, "FIRST_PAUSE_S", 0)
    monkeypatch.setattr(retrying, "sleep", lambda _: None)


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    return tmp_path / "mirror"


@pytest.fixture
def cold(tmp_path, mirror):
    """A workspace whose cache, unlike that of `workspace`, starts empty."""
    return Workspace(tmp_path / "cold", mirrors=(mirror,))


@pytest.fixture
def cache(cold):
    return Cache(cold.cache)


@pytest.fixture
def read(cold):
    """One run's view of a source: a file's bytes, or those of a folder's files by name."""

    def read(source, **fields):
        with Sources(cold) as sources:
            place = sources.locate(Source(source=str(source), **fields))
            artifact = sources.pin(place, [place.name] if place.name else place.tree.names())
            files = {name: sources.cache.blob(sha).read_bytes() for name, sha in artifact.files.items()}
        return files[place.name] if place.name else files

    return read


@pytest.fixture
def pack():
    return data_files.pack


@dataclass
class Site:
    url: str = ""
    files: dict = field(default_factory=dict)
    # What goes wrong with each coming request: a status, the headers of a 429, or a function for the body.
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    sends_tags: bool = True
    longest_range: int = 1 << 30

    def put(self, path, content):
        self.files[path] = content
        return self.url + path

    @property
    def ranges(self):
        return [headers["Range"] for _, headers in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        site.requests.append((self.path, self.headers))
        fault = site.faults.pop(0) if site.faults else None
        if isinstance(fault, dict):
            self.send_response(429)
            for name, value in (fault | {"Content-Length": "0"}).items():
                self.send_header(name, value)
            self.end_headers()
            return
        if isinstance(fault, int) or self.path not in site.files:
            self.send_error(fault or 404)
            return
        body = whole = site.files[self.path]
        tag = f'"{hash_bytes(whole)}"'
        if self.headers["Range"] and self.headers["If-Range"] in (None, tag):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            body = whole[start : start + site.longest_range]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(whole)}")
        else:
            self.send_response(200)
        if site.sends_tags:
            self.send_header("ETag", tag)
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "binary/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(fault(body) if fault else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    """A web server on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site = Site(f"http://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server.site
        server.shutdown()
        thread.join()
