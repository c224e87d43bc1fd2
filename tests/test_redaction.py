import pytest

from modelassay.errors import InputError, ManifestError, cause_of
from modelassay.redaction import redact
from modelassay.spec.pod_template import read_pod_template
from modelassay.spec.target import Target
from modelassay.stacks.images import read_dockerfile
from modelassay.store.database import parse_url


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://me:pw@host/a.", "at https://***@host/a."),
        ("https://token@host/simple", "https://***@host/simple"),
        (
            "postgresql+psycopg2://me:p@w@host/db?password=pw",
            "postgresql+psycopg2://***@host/db?password=***",
        ),
        (
            '"https://host/w?X-Amz-Signature=ab%2F&sig=c=": 403',
            '"https://host/w?X-Amz-Signature=***&sig=***": 403',
        ),
        ("(https://host/w?download=1&abcdef), and", "(https://host/w?download=1&***), and"),
        ("https://host/w?k=it's:a,key; check", "https://host/w?k=***; check"),
    ],
)
def test_logins_and_signatures_are_masked(text, shown):
    assert (redact(text), str(InputError(text)), redact(shown)) == (shown,) * 3
    assert cause_of(OSError(text)) == shown


@pytest.mark.parametrize(
    "text", ["hf://gpt2@main/f", "https://host/@scope/a", "me@host", "is it https://host?"]
)
def test_other_text_stays(text):
    assert redact(text) == text


def test_secrets_of_the_environment_are_masked_wherever_they_turn_up(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789abcdef")
    monkeypatch.setenv("MODELASSAY_DB", "postgresql://me:long%20password1@127.0.0.1/db")
    monkeypatch.setenv("POSTGRES_PASSWORD", "model")
    assert redact("Bearer hf_0123456789abcdef, long password1, a model") == "Bearer ***, ***, a model"


@pytest.mark.parametrize(
    "variable", ["{name: HF_TOKEN, value: hush}", "{name: X, value: 'http://me:hush@proxy'}"]
)
def test_a_secret_that_a_pod_template_would_put_in_receipts_is_refused(tmp_path, variable):
    fine = "{name: API_KEY, valueFrom: {secretKeyRef: {name: a, key: b}}}"
    file = tmp_path / "pod.yaml"
    file.write_text(f"kind: Pod\nspec:\n  containers:\n  - env:\n    - {fine}\n    - {variable}\n")
    with pytest.raises(ManifestError, match=r"pod.yaml:6: .*valueFrom") as raised:
        read_pod_template(file)
    assert "hush" not in str(raised.value)


def test_so_is_one_in_a_dockerfile(tmp_path):
    (file := tmp_path / "Dockerfile").write_text("RUN get https://$LOGIN@host\nRUN get https://me:hush@host")
    with pytest.raises(ManifestError, match="Dockerfile:2: a password"):
        read_dockerfile(Target(kind="target", name="t", launcher="docker", docker={"dockerfile": str(file)}))


def test_a_remedy_still_shows_where_the_login_goes():
    with pytest.raises(InputError, match="postgresql://USER:PASSWORD@HOST"):
        parse_url("results")
    assert redact("https://user:password@host") == "https://***@host"
