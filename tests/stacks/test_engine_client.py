"""Finding an engine, and reading the events of one that fails."""

import json
import socket
import threading
from contextlib import contextmanager

import docker
import pytest

from modelassay.errors import InputError, RunError
from modelassay.spec.target import Target
from modelassay.stacks import engine


def target(**docker):
    return Target(kind="target", name="any", launcher="docker", docker=docker)


def test_the_target_comes_before_docker_host_and_that_before_the_current_context(monkeypatch, tmp_path):
    def address(**fields):
        return engine.engine_settings(target(**fields))["base_url"]

    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    (tmp_path / "config.json").write_text(json.dumps({"currentContext": "desktop"}))
    docker.ContextAPI.create_context("desktop", host=f"unix://{tmp_path}/desktop.sock")
    assert address(url=f"unix://{tmp_path}/own.sock").endswith("/own.sock")
    assert address().endswith("/no.sock")
    monkeypatch.delenv("DOCKER_HOST")
    assert address().endswith("/desktop.sock")
    monkeypatch.setenv("DOCKER_CONTEXT", "removed")
    with pytest.raises(InputError, match="docker context use"):
        address()


@contextmanager
def engine_that_sends(chunks):
    def answer():
        with server.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            connection.sendall(b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in chunks))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        with docker.APIClient(f"tcp://127.0.0.1:{server.getsockname()[1]}", version="1.52") as client:
            client.trust_env = False
            yield client


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ([b'{"errorDetail": {"message": "no space left"}}', b""], "no space left"),
        ([b'{"error": "denied"}', b""], "denied"),
        ([b'{"status": "Downloading"}'], ""),
    ],
    ids=["a new engine's failure", "an old one's", "an engine that ends"],
)
def test_a_pull_that_fails_in_mid_stream_is_named(chunks, words, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setattr(engine, "inspect", lambda *_: None)
    with engine_that_sends(chunks) as client, pytest.raises(RunError, match=f"can't pull any:1: {words}"):
        engine.pulled(client, "any:1", "x86_64")
