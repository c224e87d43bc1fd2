"""The steps of each task, from what a checkpoint states."""

from pathlib import Path

import pytest

from modelassay.errors import InputError
from modelassay.tasks.common.text_steps import MAX_TOKENS
from support.checkpoints import checkpoint, headed
from support.command import modelassay
from support.hub import private_hub

WORDS = {"tokenizer": {}, "tokenizer_config": {"model_max_length": 128}}
SHORT = [{"tokenize": {"max_length": 128}}]
MODULES = [{"type": "models.Transformer", "path": ""}, {"type": "models.Pooling", "path": "1_Pooling"}]
FIRST_TOKEN = {"modules": MODULES, "1_Pooling/config": {"pooling_mode_cls_token": True}}
ENCODER = headed("BertModel", vocab_size=3)
CTC, WHISPER = headed("Wav2Vec2ForCTC"), headed("WhisperForConditionalGeneration", model_type="whisper")
HEARING = {"vocab": {}, "preprocessor_config": {"sampling_rate": 16000}}
ENGLISH = HEARING | {"generation_config": {"is_multilingual": False}}


def saved_as(kind="SentenceTransformer", **encoder):
    files = {"config_sentence_transformers": {"model_type": kind}, "sentence_bert_config": encoder}
    return WORDS | FIRST_TOKEN | files


def encoder_graph(output):
    return f"(int64[n, t] input_ids) => (float[n, t, 3] {output}) {{ {output} = Identity(input_ids) }}"


@pytest.mark.parametrize(
    ("config", "files", "expected"),
    [
        (headed("AForTokenClassification"), WORDS, {"task": "token-classification", "preprocess": SHORT}),
        (
            headed("AForTokenClassification", id2label={"0": "NOUN", "1": "VERB"}),
            WORDS,
            {"metrics": ["accuracy"]},
        ),
        (
            headed("AForSequenceClassification"),
            {"tokenizer": {}},
            {"preprocess": [{"tokenize": {"max_length": MAX_TOKENS}}]},
        ),
        (
            headed("AForSequenceClassification", max_position_embeddings=4096),
            {"tokenizer": {"truncation": {"direction": "Left"}}},
            {"preprocess": [{"tokenize": {"max_length": 4096, "truncation": "left"}}]},
        ),
        (ENCODER, WORDS | {"modules": [*MODULES, {"type": "models.Dense"}]}, {"postprocess": ["modules"]}),
        (
            ENCODER,
            WORDS | FIRST_TOKEN | {"config_sentence_transformers": {"similarity_fn_name": "euclidean"}},
            {"postprocess": ["modules"]},
        ),
        (
            ENCODER,
            WORDS | {"modules": MODULES, "1_Pooling/config": {"include_prompt": False}},
            {"postprocess": ["modules"]},
        ),
        (
            headed("AForSequenceClassification", model_type="roberta", max_position_embeddings=130),
            {"tokenizer": {}, "tokenizer_config": {"model_max_length": 10**30}},
            {"preprocess": SHORT},
        ),
        (
            headed("AForQuestionAnswering"),
            WORDS,
            {"task": "question-answering", "preprocess": [{"tokenize": {"max_length": 128, "overlap": 42}}]},
        ),
        (
            ENCODER,
            WORDS | FIRST_TOKEN | {"sentence_bert_config": {"max_seq_length": 75, "do_lower_case": True}},
            {
                "preprocess": [{"tokenize": {"max_length": 75, "lowercase": True}}],
                "postprocess": [{"pool": {"method": "first"}}],
            },
        ),
        (
            ENCODER,
            WORDS | FIRST_TOKEN | {"sentence_roberta_config": {"max_seq_length": 75}},
            {"preprocess": [{"tokenize": {"max_length": 75}}]},
        ),
        (
            headed("AForCausalLM", max_position_embeddings=32768),
            {"tokenizer": {}},
            {"task": "language-modelling", "preprocess": [{"tokenize": {"stride": 512}}]},
        ),
        (
            headed("AForConditionalGeneration", is_encoder_decoder=True),
            WORDS | {"generation_config": {"max_length": 62, "num_beams": 4}},
            {"task": "text-generation", "postprocess": [{"generate": {"max_new_tokens": 61, "beams": 4}}]},
        ),
        (
            headed("AForConditionalGeneration", is_encoder_decoder=True),
            {"tokenizer": {}, "tokenizer_config": {"model_max_length": 128, "chat_template": "…"}},
            {"postprocess": [{"generate": {"max_new_tokens": 256}}]},
        ),
        (
            CTC,
            {
                "vocab": {},
                "preprocessor_config": {"sampling_rate": 8000, "do_normalize": False},
                "special_tokens_map": {"pad_token": {"content": "[PAD]"}},
            },
            {"preprocess": [{"decode": {"sample_rate": 8000}}], "postprocess": [{"ctc": {"blank": "[PAD]"}}]},
        ),
        (CTC, HEARING | {"alphabet": {}}, {"task": "speech-recognition"}),
        (WHISPER, ENGLISH, {"postprocess": [{"generate": {"normalizer": "whisper-english"}}]}),
        (
            WHISPER,
            {"vocab": {}, "preprocessor_config": {"feature_size": 128}},
            {"preprocess": ["decode", {"log_mel": {"bins": 128}}], "postprocess": ["generate"]},
        ),
    ],
)
def test_what_is_stated_is_followed(drafted, config, files, expected):
    [model] = drafted(checkpoint(config, **files)).values()
    assert {key: model[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("config", "files", "task", "message"),
    [
        (ENCODER, WORDS, None, "add --task sentence-similarity"),
        (ENCODER, WORDS | {"graph": encoder_graph("logits")}, None, "gives logits and no embeddings"),
        (ENCODER, WORDS | {"modules": MODULES}, None, "lacks its 1_Pooling/config.json"),
        (ENCODER, saved_as("CrossEncoder"), "retrieval", "is a CrossEncoder"),
        (ENCODER, saved_as("SparseEncoder"), None, "is a SparseEncoder"),
        (ENCODER, saved_as(query_length=32), "retrieval", "lengths of their own"),
        (
            ENCODER,
            saved_as(modality_config={"message": {}}) | {"graph": encoder_graph("last_hidden_state")},
            None,
            "into its chat template",
        ),
        (headed("BertLMHeadModel", type_vocab_size=2), WORDS, None, "doesn't predict from left to right"),
        (headed("AForConditionalGeneration", vision_config={}), WORDS, None, "takes more than text"),
        (headed("AForQuestionAnswering"), WORDS, "text-classification", "its --task is question-answering"),
        (CTC, HEARING | {"tokenizer_config": {"target_lang": "eng"}}, None, "for each language"),
        (WHISPER, HEARING | {"generation_config": {"task": "translate"}}, None, "is set to translate"),
    ],
)
def test_what_would_give_a_wrong_figure_is_refused(drafted, config, files, task, message):
    with pytest.raises(InputError, match=message):
        drafted(checkpoint(config, **files), task=task)


def test_a_decoder_does_what_its_data_asks_for(drafted):
    checkpoint(headed("GPT2LMHeadModel", n_positions=64), tokenizer={})
    Path("book.txt").write_text("Call me Ishmael.")
    Path("quiz.csv").write_text("prompt,answer\nOne and one?,two\n")
    assert drafted("checkpoint", dataset="book.txt")["checkpoint"]["task"] == "language-modelling"
    Path("gold.csv").write_text("text,gold\nOne and one?,two\n")
    assert drafted("checkpoint", dataset="gold.csv")["gold"]["task"] == "language-modelling"
    for model in (drafted("checkpoint", dataset="quiz.csv"), drafted("checkpoint", medium="text")):
        # The answer needs the other half of its positions.
        assert model["checkpoint"]["preprocess"] == [{"tokenize": {"max_length": 32}}]


def test_models_of_speech_in_one_command_share_a_normaliser(drafted):
    checkpoint(CTC, name="b", **HEARING)
    results = "[{results: [{dataset: {type: talks}, metrics: [{type: wer, value: 8.6}]}]}]"
    Path("b/README.md").write_text(f"---\nmodel-index: {results}\n---\n")
    assert drafted("b")["b"]["claims"][0]["value"] == "8.6%"
    found = drafted(checkpoint(WHISPER, name="a", **ENGLISH), "b")["b"]
    assert (found["postprocess"], found["claims"]) == ([{"ctc": {"normalizer": "whisper-english"}}], [])


def test_an_export_that_states_no_pooling_is_offered_its_peers_or_else_the_mean(as_offered):
    checkpoint(ENCODER, encoder_graph("last_hidden_state"), "export", **WORDS)
    assert as_offered("export")["export"]["postprocess"] == ["pool"]
    paired = as_offered(checkpoint(ENCODER, **WORDS, **FIRST_TOKEN), "export")["export"]
    assert paired["postprocess"] == [{"pool": {"method": "first"}}]


@pytest.mark.slow
def test_an_export_whose_base_cannot_be_had_says_so(monkeypatch):
    folder = Path(checkpoint(ENCODER, encoder_graph("last_hidden_state"), **WORDS))
    (folder / "README.md").write_text("---\nbase_model: [someone/gone]\n---\n")
    with private_hub("team/export", folder, "secret") as address:
        settings = {"HF_ENDPOINT": address, "HF_HOME": "hf", "HF_TOKEN": "secret", "no_proxy": "127.0.0.1"}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        result = modelassay("new", "hf://team/export", status=2)
    assert "someone/gone, the base of" in result.stderr
    assert result.stderr.endswith("--convention pool=mean\n")
