"""No default takes the place of a setting that is broken, in a draft or under a manifest."""

import json
from pathlib import Path

import pytest

from modelassay.artifacts.trees import FolderTree
from modelassay.errors import InputError
from modelassay.runtimes.torch_transformers import FORMAT
from support.checkpoints import checkpoint, headed
from support.colours import write_manifest
from support.words import write_tickets, write_words

ENCODER = headed("BertModel", vocab_size=9)
MODULES = [{"type": "a.Transformer", "path": ""}, {"type": "a.Pooling", "path": "pool"}]
DIGITS, SWITCH = "write numbers in digits, with no quotes", "write true or false, with no quotes"


@pytest.mark.parametrize(
    ("stem", "settings", "line", "remedy"),
    [
        ("tokenizer_config", {"model_max_length": "128"}, 2, DIGITS),
        ("tokenizer_config", {"model_max_length": [128]}, 2, "write one number"),
        ("tokenizer_config", {"max_len": 9, "truncation_side": "Left"}, 3, 'write "left" or "right"'),
        ("sentence_bert_config", {"max_seq_length": "128"}, 2, DIGITS),
        ("sentence_bert_config", {"do_lower_case": "false"}, 2, SWITCH),
        ("pool/config", {"pooling_mode_cls_token": "false"}, 2, SWITCH),
        ("generation_config", {"num_beams": "4"}, 2, DIGITS),
        ("preprocessor_config", {"size": {"shortest_edge": "224"}}, 2, DIGITS),
        ("processor_config", {"feature_extractor": {"sampling_rate": "8,000"}}, 3, DIGITS),
        ("config", {"max_position_embeddings": "512"}, 2, DIGITS),
        ("config", {"pretrained_cfg": {"mean": [0.5, "0.5", 0.5]}}, 3, DIGITS),
        ("config", {"num_beams": 1, "task_specific_params": {"a": {"num_beams": "4"}}}, 5, DIGITS),
    ],
)
def test_a_setting_of_the_wrong_type_is_refused_with_its_line(drafted, stem, settings, line, remedy):
    pooling = {"pool/config": {"pooling_mode": "mean"}}
    model = checkpoint(ENCODER, tokenizer={}, modules=MODULES, **pooling)
    Path(model, f"{stem}.json").write_text(json.dumps(settings | ENCODER, indent=2))
    with pytest.raises(InputError, match=rf'/{stem}.json:{line}: "\w+" is .*; {remedy}'):
        drafted(model)


def test_the_same_keys_may_hold_text_where_they_are_no_setting(drafted):
    config = ENCODER | {"size": "large", "trainer": {"max_length": "auto"}}
    model = checkpoint(config, tokenizer={}, tokenizer_config={"model_max_length": 128})
    found = drafted(model, task="sentence-similarity")
    assert found["checkpoint"]["preprocess"] == [{"tokenize": {"max_length": 128}}]


def test_a_broken_config_beside_a_lone_file_stops_its_draft_unless_it_is_another_programs(drafted):
    Path("words").mkdir()
    config = write_words(Path("words")) / "config.json"
    config.write_text(config.read_text().replace("}}", "},\n}"))
    with pytest.raises(InputError, match=r"config.json can't be read \(.* line [12] "):
        drafted("words/model.onnx", task="text-classification")
    for other in ("", '{"port": 80} // a comment'):
        config.write_text(other)
        assert drafted("words/model.onnx", task="text-classification")


@pytest.mark.parametrize(
    ("name", "content", "refusal"),
    [
        ("config.json", '{\n"a": 1\n"b": 2}', "can't be read (Expecting ',' delimiter: line 3 "),
        ("tokenizer_config.json", '{\n"a": 1\n"b": 2}', "can't be read (Expecting ',' delimiter: line 3 "),
        ("special_tokens_map.json", "{\n", "can't be read (Expecting property name"),
        ("preprocessor_config.json", "{\n", "can't be read (Expecting property name"),
        ("generation_config.json", "{\n", "can't be read (Expecting property name"),
        ("tokenizer_config.json", '{\n"model_max_length": "128"}', ':2: "model_max_length" is "128"'),
    ],
)
def test_a_manifest_stops_at_a_broken_file_of_its_checkpoint(command, name, content, refusal):
    Path(checkpoint(ENCODER, tokenizer={}), name).write_text(content)
    (folder := Path("manifests")).mkdir(exist_ok=True)
    write_tickets(folder / "x.csv", "text,label,language,age")
    write_manifest(folder, "dataset", "d", task="text-classification", format="table", source="x.csv")
    keys = {
        "framework": {"name": "pytorch"},
        "model": {"format": "transformers", "source": "../checkpoint"},
        "preprocess": ["tokenize"],
        "labels": ["neg", "pos"],
    }
    write_manifest(folder, "model", "m", task="text-classification", dataset="d", **keys)
    said = command("run", "m", "--scenario", "none", status=2)
    assert f"checkpoint/{name}" in said
    assert refusal in said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_generation_settings_that_transformers_would_skip_are_refused(encoding):
    folder = Path(checkpoint(ENCODER))
    (folder / "generation_config.json").write_text('{"eos_token_id": 2}', encoding)
    with pytest.raises(InputError, match=r"generation_config.json:1: .* UTF-8 with no byte-order mark"):
        FORMAT.select(FolderTree(folder), "")
