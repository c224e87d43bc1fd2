import pytest

from modelassay.errors import InputError
from support.data_files import write

CLEAN = [(["Zoë", "#"], ["B-PER", "O"]), (["NA"], ["O"])]
UNIVERSAL = "# sent_id = 1\n# text = del mar\n1-2\tdel\t_\t_\n1\tde\tde\tADP\n2\tel\tel\tDET\n2.1\tx\tx\tX\n"


@pytest.fixture
def sentences_of(index_of):
    def read(content, **fields):
        samples = index_of("conll", write("tags", content), **fields).samples
        return [(each.content["words"], each.label) for each in samples]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "Zoë B-PER\n# O\n\nNA O",
        '"Zoë"\t"B-PER"\n"#"\t"O"\n\n"NA"\t"O"',
        "\ufeffZoë\tB-PER\t\r\n#\tO\t\r\n\t\t\r\n\r\nNA\tO\t\r\n",
        "-DOCSTART- -X- O\n\nZoë NNP B-PER\n# # O\n\nNA  NN  O\n",
        "# from the news\nZoë B-PER\n# O\n\n# id = 2\nNA O\n".encode("utf-16"),
    ],
)
def test_sentences_are_read_however_they_were_saved(sentences_of, content):
    assert sentences_of(content) == CLEAN


def test_numbered_tags_are_named_by_the_classes(sentences_of):
    assert sentences_of("Zoë 1\n# 0\n\nNA 0", classes=["O", "B-PER"]) == CLEAN


def test_a_word_may_hold_a_space_where_there_are_tabs(sentences_of):
    assert sentences_of("New York\tB-LOC\nis\tO") == [(["New York", "is"], ["B-LOC", "O"])]


@pytest.mark.parametrize("quote", ['"', '""""'])
def test_a_quote_is_a_word_whether_or_not_a_spreadsheet_saved_it(sentences_of, quote):
    assert sentences_of(f"{quote}\tO\nHi\tO") == [(['"', "Hi"], ["O", "O"])]


def test_conll_u_keeps_only_the_words(sentences_of):
    assert sentences_of(UNIVERSAL, columns={"words": "2", "label": "4"}) == [(["de", "el"], ["ADP", "DET"])]


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        ("a O\nb\nc O", {}, "tags:2: 1 fields, and most lines have 2"),
        ("a,O\nb,O", {}, "tags:1: 1 field"),
        ("word tag\na O", {}, "tags:1: this line is a header"),
        ("a O\n\nb 3", {}, "tags:3: this sentence holds the tag 3, which has no name"),
        (UNIVERSAL, {}, "tags:3: the first column counts the words"),
        ("a O", {"columns": {"label": "3"}}, "two of the columns 1 to 2"),
        ("a O", {"columns": {"label": "ner"}}, "by their numbers"),
        ("\n", {}, "has no samples"),
    ],
)
def test_a_faulty_file_is_refused_at_its_line(sentences_of, content, fields, message):
    with pytest.raises(InputError, match=message):
        sentences_of(content, **fields)


def test_conll_2003_has_its_published_counts(index_of, reference):
    samples = index_of("conll", reference / "data/conll2003/test.txt").samples
    assert (len(samples), len({each.group for each in samples})) == (3453, 231)
    assert sum(len(each.label) for each in samples) == 46_435
