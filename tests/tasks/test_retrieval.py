"""Search and its metrics against trec_eval, BEIR's files, TREC runs, and where prompts come from."""

import gzip
import itertools
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from modelassay.analysis.comparing.drops import Drop
from modelassay.analysis.estimates import MetricEstimate
from modelassay.artifacts.sources import Place, Sources
from modelassay.artifacts.trees import FolderTree
from modelassay.datasets.shards import read_index
from modelassay.drafting.conventions import Conventions
from modelassay.drafting.datasets import dataset_keys
from modelassay.errors import InputError
from modelassay.protocols import Scored
from modelassay.spec.dataset import Dataset
from modelassay.spec.options import DraftOptions
from modelassay.spec.source import Source
from modelassay.tasks.retrieval.answers import packed
from modelassay.tasks.retrieval.corpus import searched
from modelassay.tasks.retrieval.metrics import METRICS
from modelassay.tasks.retrieval.prompts import chosen_prompts
from modelassay.tasks.retrieval.steps import Prompts
from modelassay.tasks.retrieval.trec_runs import read_run, run_text
from support.beir import write_beir
from support.data_files import pack, write
from support.trec import by_trec_eval

QUERIES, CORPUS = {"1": "cats", "2": "dogs", "3": "unjudged"}, {"a": "cat", "b": "dog", "1": "one"}
QRELS = {"1": {"a": 2, "b": 0}, "2": {"b": 1}}
HEADER = "query-id\tcorpus-id\tscore\n"


def search(queries, corpus, shard_size, measure="dot", itself=None):
    def answer(vector):
        return {"embedding": packed(np.array(vector)), "measure": measure, "excerpt": ""}

    rows = [{"id": key, "answer": answer(corpus[key])} for key in sorted(corpus)]
    shards = (rows[start : start + shard_size] for start in range(0, len(rows), shard_size))
    return searched([{"itself": itself}] * len(queries), list(map(answer, queries.values())), shards)


@pytest.mark.parametrize("seed", range(12))
def test_a_search_in_shards_scores_as_trec_eval_does_on_all_the_scores(seed):
    """Small whole numbers give many ties, also across shards and at the ranks 10 and 100."""
    rng, chance = np.random.default_rng(seed), random.Random(seed)
    corpus = {f"{chance.choice('dDé')}{at}": rng.integers(-2, 3, 3) for at in range(chance.choice([7, 320]))}
    queries = {f"q{at}": rng.integers(-2, 3, 3) for at in range(25)}
    qrels = {
        query: {key: chance.randint(-1, 3) for key in chance.sample([*corpus, "gone"], chance.choice([1, 7]))}
        | {key: chance.randint(1, 3) for key in corpus if at % 2 and chance.random() < 0.3}
        | {"unranked": 0}
        for at, query in enumerate(queries)
    }
    run = {
        query: {key: float(asked @ each) for key, each in corpus.items()} for query, asked in queries.items()
    }
    answers = search(queries, corpus, chance.choice([1, 33, 250]))
    samples = [
        Scored({"grades": qrels[query]}, answer) for query, answer in zip(queries, answers, strict=True)
    ]
    for name, expected in by_trec_eval(qrels, run).items():
        assert METRICS[name].tally(samples) == pytest.approx([expected[query] for query in queries]), name


@pytest.mark.parametrize(
    ("measure", "best"),
    [("cosine", "along"), ("dot", "long"), ("euclidean", "near"), ("manhattan", "beside")],
)
def test_each_measure_has_its_own_best(measure, best):
    corpus = {"along": [1, 0], "long": [20, 20], "near": [5.7, 0.7], "beside": [5, 1.2]}
    assert search({"q": [5, 0]}, corpus, 2, measure)[0]["ids"][0] == best


def test_a_query_that_is_a_passage_finds_a_hundred_others():
    [answer] = search({"q": [1]}, {f"{at:03}": [at] for at in range(120)}, 50, itself="119")
    assert answer["ids"] == [f"{at:03}" for at in range(118, 18, -1)]


def test_the_trivial_baseline_is_the_mean_over_every_order():
    label, metric = (
        {"grades": {"a": 2, "b": 1, "gone": 1}, "absent": ["gone"], "passages": 4},
        METRICS["ndcg_at_10"],
    )
    samples = [Scored(label, {"ids": order}) for order in itertools.permutations("abcd")]
    assert metric.trivial(samples).value == pytest.approx(fmean(metric.tally(samples)))


def test_five_queries_that_improve_are_no_evidence_however_the_others_rankings_differ():
    """Five coins fall alike one time in 16."""

    def estimate(improved, other):
        answers = [["a", other] if at < improved else [other, "a"] for at in range(50)]
        samples = [Scored({"grades": {"a": 1}}, {"ids": each}) for each in answers]
        return MetricEstimate("mrr_at_10", METRICS["mrr_at_10"], samples)

    assert Drop(estimate(0, "b"), estimate(5, "c")).p_value == pytest.approx(1 / 16)


@pytest.fixture
def read(workspace):
    write_beir("set", QUERIES, CORPUS, QRELS)

    def read(source="set"):
        with Sources(workspace) as sources:
            keys = dataset_keys(Source(source=str(Path(source).absolute())), DraftOptions(), (), (), sources)
            fields = {key.name: str(key.value) for key in keys}
            return read_index(Dataset(kind="dataset", name="set", **fields), sources)

    return read


def test_a_folder_gives_its_judged_queries_and_its_whole_corpus(read):
    write("set/corpus.jsonl", '{"_id": "b", "title": "Dogs", "text": "bark"}\n{"_id": "a", "text": "cat"}\n')
    index = read()
    assert {each.id: each.label["grades"] for each in index.samples} == QRELS
    assert [each.content for each in index.corpus] == [{"passage": "cat"}, {"passage": "Dogs bark"}]


def test_an_archive_and_other_spellings_give_the_same(read):
    clean = read()
    files = {f"top/{file.relative_to('set')}": file.read_bytes() for file in Path("set").rglob("*.*")}
    write("set.zip", pack(files))
    write("set/Corpus.jsonl.gz", gzip.compress(Path("set/corpus.jsonl").read_bytes()))
    Path("set/corpus.jsonl").unlink()
    write(
        "set/qrels/test.tsv", "\ufeffJudged\r\nQuery-ID;Corpus-ID;Score\r\n2;b;1,0\r\n\r\n1;b;0\r\n1; a;2\r\n"
    )
    for index in (read(), read("set.zip")):
        assert (index.samples, index.corpus) == (clean.samples, clean.corpus)


def test_the_test_split_is_taken_unless_another_file_is_named(read):
    write("set/qrels/dev.tsv", f"{HEADER}3\ta\t1\n")
    assert [each.id for each in read().samples] == ["1", "2"]
    assert [each.id for each in read("set/qrels/dev.tsv").samples] == ["3"]
    Path("set/qrels/test.tsv").rename("set/qrels/train.tsv")
    with pytest.raises(InputError, match=r"name one of qrels/dev\.tsv"):
        read()


def test_another_corpus_makes_other_samples(read):
    before = read().samples
    write_beir("set", QUERIES, CORPUS | {"1": "changed"}, QRELS)
    assert all(old.label != new.label for old, new in zip(before, read().samples, strict=True))


def test_a_passage_is_the_query_itself_only_with_its_id_and_its_text(read):
    write_beir("set", QUERIES, CORPUS | {"2": "dogs"}, QRELS)
    assert [each.label["itself"] for each in read().samples] == [None, "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("qrels/test.tsv", f"{HEADER}9\ta\t1\n", 'test.tsv:2: queries.jsonl has no text for the query "9"'),
        ("qrels/test.tsv", f"{HEADER}1\ta\t0.5\n", 'test.tsv:2: "score" holds no whole number'),
        ("qrels/test.tsv", f"{HEADER}1\ta\t1\n1\ta\t2\n", "test.tsv:3: .* another grade"),
        ("qrels/test.tsv", f"{HEADER}1\tz\t1\n", "judges 1 passage that corpus.jsonl lacks"),
        ("qrels/test.tsv", "1\ta\t1\n", "test.tsv:1: .*header"),
        ("corpus.jsonl", '{"_id": "a", "text": ""}\n' * 2, 'corpus.jsonl:2: the id "a" is given twice'),
        ("corpus.jsonl", '{"_id": "a", "text": null}', 'corpus.jsonl:1: "text" is not text'),
        ("queries.jsonl", '{"id": "1", "text": "a"}', 'queries.jsonl:1: .*"_id"'),
    ],
)
def test_a_fault_is_told_with_its_place(read, name, content, message):
    write(f"set/{name}", content)
    with pytest.raises(InputError, match=message) as caught:
        read()
    assert '"columns' not in str(caught.value)


def run_in(text):
    write("run.trec", text)
    found = read_run(FolderTree(Path()), "run.trec", {"q"}, {"a", "b", "c d"})
    return {query: [(each.id, each.score) for each in own] for query, own in found.items()}


def test_a_run_is_in_the_order_of_its_scores_and_survives_writing():
    expected = {"q": [("c d", 0.1 + 0.2), ("b", -2.0), ("a", -2.0)]}
    assert (
        run_in(run_text({"q": {"ids": ["a", "b", "c d"], "scores": [-2.0, -2.0, 0.1 + 0.2]}}, "m"))
        == expected
    )
    assert run_in("other Q0 z 1 1 m\n\nq\tQ0\ta\t1\t3\tm\r\n") == {"q": [("a", 3)]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("q 0 b 1", "no line of a TREC run"),
        ("q Q0 b 1 nan m", "no line of a TREC run"),
        ("q Q0 z 1 1 m", 'no passage "z"'),
        ("q Q0 a 2 1 m", '"a" already'),
    ],
)
def test_a_bad_line_of_a_run_is_refused(line, message):
    with pytest.raises(InputError, match=f"run.trec:2: .*{message}"):
        run_in(f"q Q0 a 1 2 m\n{line}\n")


def prompts_of(card="", saved=None, **given):
    write("model/README.md", card)
    write("model/config_sentence_transformers.json", json.dumps(saved or {}))
    conventions = Conventions(given)
    prompts = chosen_prompts(Place(FolderTree(Path("model"))), conventions)
    return None if conventions.open else prompts


E5 = 'Put the prefix "query: " before a query, and "passage: " before the rest.'
BGE = "Represent this sentence for searching relevant passages: "
BGE_ZH = "为这个句子生成表示以用于检索相关文章\uff1a"
BGE_TABLE = f"| Model | query instruction |\n| bge-en | `{BGE}` |\n| bge-zh | `{BGE_ZH}` |"


@pytest.mark.parametrize(
    ("card", "saved", "expected"),
    [
        ("It embeds a query.", {"prompts": {"query": "", "document": ""}}, Prompts()),
        ('print("query:", query, "passage:", passage)', None, Prompts()),
        (E5, None, Prompts("query: {text}", "passage: {text}")),
        (
            "Each text should start with `query: ` or `passage: `.",
            None,
            Prompts("query: {text}", "passage: {text}"),
        ),
        (f"The instruction for a query is `{BGE}`", None, Prompts(BGE + "{text}")),
        (f"---\nlanguage: en\n---\n{BGE_TABLE}", None, Prompts(BGE + "{text}")),
        (f"---\nlanguage:\n- zh\n---\n{BGE_TABLE}", None, Prompts(BGE_ZH + "{text}")),
        (BGE_TABLE, None, None),
        (E5, {"prompts": {"query": "Q ", "document": "D "}}, Prompts("Q {text}", "D {text}")),
        # What encode_query and encode_document of sentence-transformers 6.2 put before a text.
        (E5, {"prompts": {"query": "Q ", "passage": "P "}}, Prompts("Q {text}")),
        ("", {"prompts": {"passage": "P "}}, Prompts()),
        ("", {"prompts": {"any": "A "}, "default_prompt_name": "any"}, Prompts()),
        ("", {"prompts": {"query": "Q "}, "default_prompt_name": "query"}, Prompts("Q {text}")),
        ("", {"prompts": {"web_search": "W "}}, None),
        ("Each query needs an instruction of one sentence.", None, None),
        ("Prepend `question: ` to your queries.", None, None),
    ],
)
def test_prompts_are_stated_or_left_open(card, saved, expected):
    assert prompts_of(card, saved) == expected


def test_the_users_prompts_come_first():
    assert prompts_of(E5, query_prompt="Find: {text}", passage_prompt="none") == Prompts("Find: {text}")
