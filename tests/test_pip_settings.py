import os
import zipfile

import pytest

from modelassay.errors import InputError
from modelassay.pip_settings import PipSettings
from modelassay.stacks.uv import UvError, run_uv, uv_environment


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))


def test_variables_override_install_which_overrides_global(monkeypatch, tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[install]\nindex_url = https://install.test/%41\n"
        "[global]\nindex-url = https://global.test\ncert = /file.pem\nno-index = yes\n"
        "extra-index-url =\n  https://a.test\n  https://b.test\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("PIP_CERT", "~/variable.pem")
    monkeypatch.setenv("HOME", "/me")
    settings = PipSettings.read()
    assert (settings.index_url, settings.cert) == ("https://install.test/%41", "/me/variable.pem")
    assert settings.extra_index_urls == ("https://a.test", "https://b.test")
    assert settings.no_index


def test_the_certificates_that_pip_takes_from_requests_variables_reach_uv(monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "/company.pem")
    assert uv_environment(PipSettings.read())["SSL_CERT_FILE"] == "/company.pem"


@pytest.mark.parametrize("content", [b"index-url = no section", b"[global]\ncert = \xff"])
def test_broken_settings_are_refused(monkeypatch, tmp_path, content):
    (tmp_path / "pip.conf").write_bytes(content)
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    with pytest.raises(InputError, match="pip's settings can't be read"):
        PipSettings.read()


def test_uv_is_told_the_settings_but_keeps_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "5")
    settings = PipSettings(
        index_url="https://main.test",
        extra_index_urls=("https://extra.test",),
        find_links=(str(tmp_path), str(tmp_path / "absent")),
        cert="/ca.pem",
    )
    expected = {
        "UV_DEFAULT_INDEX": "https://main.test",
        "UV_EXTRA_INDEX_URL": "https://stack.test https://extra.test",
        "UV_INDEX_STRATEGY": "unsafe-best-match",
        "UV_FIND_LINKS": str(tmp_path),
        "SSL_CERT_FILE": "/ca.pem",
        "UV_HTTP_TIMEOUT": "5",
    }
    environment = uv_environment(settings, "https://stack.test")
    assert {name: environment[name] for name in expected} == expected


def test_uv_resolves_from_relative_links_and_constraints(monkeypatch, tmp_path):
    (tmp_path / "wheels").mkdir()
    for version in ("1.0", "2.0"):
        with zipfile.ZipFile(tmp_path / f"wheels/demo-{version}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n"
            wheel.writestr(f"demo-{version}.dist-info/METADATA", metadata)
    (tmp_path / "constraints.txt").write_text("demo<2")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    monkeypatch.setenv("PIP_CONSTRAINT", "constraints.txt")
    command = ["pip", "compile", "-", "--no-header", "--no-annotate", "--offline"]
    assert run_uv(command, stdin="demo").split() == ["demo==1.0"]
    with pytest.raises(UvError, match="absent"):
        run_uv(command, stdin="absent")
