import os
import socket

import pytest

from modelassay.errors import InputError, RunError
from modelassay.files import hash_bytes

WHEEL, SDIST = "demo_data-1.0-py3-none-any.whl", "demo_data-1.0.tar.gz"
SOURCE = "pypi://demo-data==1.0"


@pytest.fixture(autouse=True)
def release(monkeypatch, site, pack):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/simple")
    files = {
        SDIST: pack({"data/x": b"sdist"}, "targz"),
        WHEEL: pack({"data/x": b"wheel"}),
        WHEEL.replace("1.0", "2.0"): pack({"data/x": b"newer"}),
    }
    links = ""
    for name, content in files.items():
        site.put(f"/files/{name}", content)
        links += f'<a href="/files/{name}#sha256={hash_bytes(content)}">{name}</a>'
    site.put("/simple/demo-data/", links.encode())
    return files


def test_the_wheel_is_taken_unless_the_hash_picks_another_file(read, release):
    assert read(SOURCE, member="data/x") == b"wheel"
    assert read(SOURCE, member="data", sha256=hash_bytes(release[SDIST])) == {"x": b"sdist"}


def test_a_file_must_match_the_hash_of_its_index(read, site):
    site.put(f"/files/{WHEEL}", b"altered")
    with pytest.raises(InputError, match="has the sha256"):
        read(SOURCE)


def test_a_missing_version_is_refused(read):
    with pytest.raises(InputError, match=r"has no pypi://demo-data==3\.0"):
        read("pypi://demo-data==3.0")


def test_an_index_that_is_down_is_named(read, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        with pytest.raises(RunError, match="can't ask your package index"):
            read(SOURCE)


def test_the_login_of_an_index_serves_for_its_files(read, site, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("://", "://me:pw@") + "/simple")
    read(SOURCE)
    path, headers = site.requests[-1]
    assert (path, headers["Authorization"]) == (f"/files/{WHEEL}", "Basic bWU6cHc=")


def test_find_links_serve_without_an_index(read, site, release, tmp_path, monkeypatch):
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / WHEEL).write_bytes(release[WHEEL])
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "absent wheels")
    assert read(SOURCE, member="data/x") == b"wheel"
    assert site.requests == []


def test_a_mirrored_wheel_needs_no_index(read, site, release, mirror):
    (mirror / WHEEL).write_bytes(release[WHEEL])
    assert read(SOURCE, member="data", sha256=hash_bytes(release[WHEEL])) == {"x": b"wheel"}
    assert site.requests == []


def test_pips_proxy_serves_for_the_index_and_its_files(read, site, monkeypatch):
    """A proxy is asked for whole addresses, and nothing listens at the index's own."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{closed.getsockname()[1]}"
        site.files = {index + path: content for path, content in site.files.items()}
        monkeypatch.setenv("PIP_INDEX_URL", f"{index}/simple")
        monkeypatch.setenv("PIP_PROXY", site.url.removeprefix("http://"))
        for trusted in ("", "127.0.0.1"):
            monkeypatch.setenv("PIP_TRUSTED_HOST", trusted)
            assert read(SOURCE, member="data/x") == b"wheel"
    assert [path for path, _ in site.requests][:2] == [f"{index}/simple/demo-data/", f"{index}/files/{WHEEL}"]


def test_an_index_that_stumbles_is_asked_again_and_one_that_refuses_is_not(read, site):
    site.faults = [503, 429]
    assert read(SOURCE, member="data/x") == b"wheel"
    site.faults = [503] * 20
    with pytest.raises(RunError, match="answered 503"):
        read(SOURCE)
    site.faults = [403, 500]
    with pytest.raises(InputError, match="answered 403; check the login"):
        read(SOURCE)
    assert site.faults == [500]
