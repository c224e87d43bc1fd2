"""Which task a head for sequence classification is drafted for."""

from pathlib import Path

import pytest

from modelassay.errors import InputError
from support.checkpoints import checkpoint, headed

NLI = ["contradiction", "neutral", "entailment"]


@pytest.fixture
def model(drafted):
    def model(names, table, problem=None, **options):
        config = headed(
            "BertForSequenceClassification", id2label=dict(enumerate(names)), problem_type=problem
        )
        Path("data.csv").write_text(table)
        return drafted(checkpoint(config, tokenizer={}), dataset="data.csv", **options)["checkpoint"]

    return model


@pytest.mark.parametrize(
    ("names", "table", "problem", "task"),
    [
        (["LABEL_0"], "text,label\na,0\nb,1\n", "regression", "text-regression"),
        (["LABEL_0"], "sentence1,sentence2,score\na,b,0.5\n", "regression", "text-regression"),
        (["LABEL_0"], "text,label\na,0\nb,1\nc,1.0\n", None, "text-classification"),
        (["a", "b"], "text,tags\nx,a|b\n", "multi_label_classification", "text-multi-label"),
        (["a", "b"], "id,text,b,a\n7,x,1,1\n8,y,0,1\n", "multi_label_classification", "text-multi-label"),
        (NLI, "premise,hypothesis,label\na,b,neutral\n", None, "text-classification"),
        (NLI, "text,label\na,neutral\nb,entailment\n", None, "text-classification"),
        (NLI, "text,label\na,sport\nb,neutral\n", None, "zero-shot-classification"),
    ],
)
def test_the_task(model, names, table, problem, task):
    assert model(names, table, problem)["task"] == task


def test_one_score_on_labels_of_many_values_is_a_regression(model):
    found = model(["LABEL_0"], "text,label\na,0\nb,0.5\nc,1\n", convention={"activation": "sigmoid"})
    assert (found["task"], found["postprocess"]) == (
        "text-regression",
        [{"number": {"activation": "sigmoid"}}],
    )


def cross_encoder(saved, **config):
    config = headed("BertForSequenceClassification", id2label={"0": "LABEL_0"}, **config)
    return checkpoint(config, tokenizer={}, config_sentence_transformers={"activation_fn": saved})


@pytest.mark.parametrize(
    ("saved", "config"),
    [
        ("torch.nn.modules.linear.Identity", {}),
        (None, {"sentence_transformers": {"activation_fn": "torch.nn.modules.linear.Identity"}}),
        (None, {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}),
    ],
)
def test_a_cross_encoder_that_is_saved_with_no_activation_gets_none(drafted, saved, config):
    found = drafted(cross_encoder(saved, **config), task="text-regression")
    assert found["checkpoint"]["postprocess"] == ["number"]


@pytest.mark.parametrize(
    ("saved", "message"), [("Sigmoid", "--convention activation="), ("Tanh", "applies Tanh")]
)
def test_a_cross_encoders_activation_is_not_dropped_for_its_problem_type(drafted, saved, message):
    with pytest.raises(InputError, match=message):
        drafted(cross_encoder(f"torch.nn.modules.activation.{saved}", problem_type="regression"))


def test_of_several_numbers_the_one_that_is_named_as_the_column(model):
    found = model(["valence", "arousal"], "text,Arousal\na,1\n", "regression", columns={"label": "Arousal"})
    assert found["postprocess"] == [{"number": {"position": 1}}]


def test_a_head_that_states_no_problem_is_multi_label_on_request(model):
    assert model(["a", "b"], "text,labels\nx,a|b\n", task="text-multi-label")["task"] == "text-multi-label"


def test_the_candidates_are_all_the_labels(model):
    found = model(NLI[::-1], "text,label\na,sport\nb,art\n", hypothesis="It is about {}.")
    assert found["preprocess"][0] == {
        "hypotheses": {"classes": ["art", "sport"], "template": "It is about {}."}
    }
    assert found["postprocess"] == [{"entailment": {"position": 0}}]


def test_numbers_are_no_candidates(model):
    with pytest.raises(InputError, match=r"add --candidates .* order of the labels 0, 1"):
        model(NLI, "text,label\na,0\nb,1\n")
