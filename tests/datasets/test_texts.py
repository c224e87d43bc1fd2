import pytest

from modelassay.errors import InputError
from support.data_files import squad, write


def test_questions_have_all_their_answers_and_are_grouped_by_article(index_of):
    samples = index_of("squad", write("q.json", squad())).samples
    assert [(each.id, each.content, each.label, each.group) for each in samples] == [
        ("q1", {"question": " Who? ", "context": "Zoë did."}, ["Zoë", "Zoë did"], "0"),
        ("q2", {"question": "What?", "context": "NA"}, ["NA"], "1"),
    ]


def test_for_generation_a_question_follows_its_paragraph(index_of):
    [first, _] = index_of("squad", write("q.json", squad()), task="text-generation").samples
    assert first.content == "Zoë did.\n\nWho?"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answers": []}, "q1 of q.json has no answer, as in SQuAD 2.0"),
        ({"is_impossible": True}, "has no answer"),
        ({"answers": [{"text": None}]}, "q1 has a part that is empty"),
        ({"answers": {"text": ["a"]}}, "is not in SQuAD's form"),
        ({"id": "q2"}, '2 samples called "q2"'),
    ],
)
def test_a_faulty_question_is_refused(index_of, change, message):
    with pytest.raises(InputError, match=message):
        index_of("squad", write("q.json", squad(**change)))


def test_squad_is_read_whole_from_its_archive(index_of, reference):
    file = reference / "data/squad-v1.1/dev-v1.1.json.zip"
    with pytest.raises(InputError, match=r'is an archive.*; name the file in it with "member"'):
        index_of("squad", file)
    samples = index_of("squad", file, member="dev-v1.1.json").samples
    assert (len(samples), len({each.group for each in samples})) == (10_570, 48)


@pytest.mark.parametrize("content", [" a \n\né\n", "\ufeff a \r\n\r\né\r\n"])
def test_plain_text_is_one_sample_with_all_its_spaces(index_of, content):
    assert [each.content for each in index_of("text", write("t", content)).samples] == [" a \n\né\n"]


def test_an_empty_text_is_refused(index_of):
    with pytest.raises(InputError, match="has no samples"):
        index_of("text", write("t", " \n"))
