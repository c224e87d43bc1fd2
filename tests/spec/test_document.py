import os
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modelassay.errors import ManifestError
from modelassay.spec.document import MAX_BYTES, read_documents

shares_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
texts = st.text(max_size=8)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


def read(content):
    Path("m.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_documents(Path("m.yaml"))


@pytest.mark.parametrize("text", ["1.10", "no", "1e-3", "695e0514", "0123456", "2024-01-02", "1:30"])
def test_a_scalar_stays_text(text):
    assert read(f"key: {text}")[0].data == {"key": text}


def test_null_is_no_value_except_in_quotes_or_a_list():
    assert read("a:\nb: null\nc: 'null'\nd: [null]")[0].data == {
        "a": None,
        "b": None,
        "c": "null",
        "d": ["null"],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    [document] = read("a: café\nb:\n  - |\n    x\n    y\n".replace("\n", newline).encode(encoding))
    assert document.data == {"a": "café", "b": ["x\ny\n"]}
    assert document.lines["b", 0] == 3


def test_several_documents_keep_the_lines_of_their_file():
    documents = read("---\na: 1\n---\n---\nb: 2\n")
    assert [(each.data, each.lines[()]) for each in documents] == [({"a": "1"}, 2), ({"b": "2"}, 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", '3: "a" is already given on line 1'),
        ("a:\n  b: {c: 1, 'c': 2}", '2: "c" is already given'),
        ("a:\n\tb: 1", "2: a tab is used for indentation"),
        ("a: 1\nb: [1, 2\nc: 3\nd: 4", "2: not valid YAML"),
        ("a: 1\nb: 'open\nc: 3\n", "2: not valid YAML"),
        ("a: 1\nb: \x07", "2: the control character"),
        ("a: 1\nb: !!python/name:os.getcwd", "2: YAML tags are not allowed"),
        ("a: {{ 7*7 }}", "1: a key must be plain text"),
        ("a:\xa01\nb: 2", "1: a no-break space"),
        ("```yaml\na: 1\n```", "1: this is a Markdown fence"),
        ("- a", "1: a manifest is a set of"),
        ("# nothing", "1: the file is empty"),
        ("a: 1\nb: café".encode("cp1252"), "2: this is not UTF-8"),
        ("a: 1".encode("utf-16-le"), "1: this is binary data, or UTF-16"),
        ("a: &a [*a]", "1: aliases expand too far"),
        pytest.param(BOMB, r"\d+: aliases expand too far", id="bomb"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "1: values nest more than 32 deep", id="deep"),
        pytest.param("a: " + "[" * 50_000, "1: .*nest", id="deeper than the stack"),
        pytest.param("a: " + "x" * MAX_BYTES, "1: a manifest may be 1 MiB", id="large"),
    ],
)
def test_a_fault_is_refused_at_its_line(content, message):
    with pytest.raises(ManifestError, match=f"^m.yaml:{message}"):
        read(content)


@shares_a_folder
@given(st.dictionaries(texts, texts | st.lists(texts), min_size=1))
def test_what_yaml_writes_is_read_back(data):
    assert read(yaml.safe_dump(data))[0].data == data


words = st.text("ab1.: #-é", min_size=1, max_size=5)
values = st.recursive(
    words, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3), max_leaves=8
)


@settings(shares_a_folder, max_examples=30)
@given(
    st.dictionaries(words, values, min_size=1, max_size=3),
    st.booleans(),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_nested_values_are_read_back_with_the_lines_of_their_keys(data, is_flow, encoding):
    text = yaml.safe_dump(data, default_flow_style=is_flow, allow_unicode=True)
    [document] = read(text.replace("\n", "\r\n").encode(encoding))
    assert document.data == data
    for path, line in document.lines.items():
        if path and isinstance(key := path[-1], str):
            assert key in text.split("\n")[line - 1]


def test_a_pipe_is_not_waited_for():
    os.mkfifo("m.yaml")
    with pytest.raises(ManifestError, match="not a regular file"):
        read_documents(Path("m.yaml"))


@shares_a_folder
@given(st.lists(st.sampled_from([*"a:-[]{},&*!|>'\"#?%\t\n\\\x85\u2028", ": ", "  ", "---\n"]), max_size=20))
def test_any_text_is_read_or_refused_without_a_crash(parts):
    with suppress(ManifestError):
        assert all(isinstance(document.data, dict) for document in read("k: " + "".join(parts)))
