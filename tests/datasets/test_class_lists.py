import pytest

from modelassay.datasets.class_lists import listed_classes
from modelassay.errors import InputError
from modelassay.spec.source import Source
from support.data_files import write


@pytest.fixture
def names_in(sources):
    return lambda content: listed_classes(Source(source=write("names", content)), sources)


@pytest.mark.parametrize(
    "content",
    [
        "labrador\ntench, Tinca\nNA",
        "\ufeff\r\nlabrador \r\ntench, Tinca\r\nNA\r\n\r\n",
        'labrador\n"tench, Tinca"\nNA\n'.encode("utf-16"),
        '"labrador",\n"tench, Tinca",\n"NA",\n,\n',
        "labrador;;\ntench, Tinca;;\nNA;;\n",
    ],
)
def test_names_are_read_however_they_were_saved(names_in, content):
    assert names_in(content) == ["labrador", "tench, Tinca", "NA"]


@pytest.mark.parametrize("names", [["0", "1", "2"], ['"', ",", "#"], ["background", "label", "class"]])
def test_odd_names_are_kept(names_in, names):
    assert names_in("\n".join(names)) == names


@pytest.mark.parametrize(
    "header",
    [
        "label",
        "Classes",
        '"class_name"',
        "id,name",
        "Category;",
        "# Animals",
        "Animals:",
        "```",
        "sep=,",
        "0",
    ],
)
def test_a_header_is_refused_at_its_line(names_in, header):
    with pytest.raises(InputError, match=r"names:2: .* looks like a header"):
        names_in(f"\n{header}\ncat\ndog\n")


def test_an_empty_line_is_refused(names_in):
    with pytest.raises(InputError, match="names:2: this line is empty, which would shift"):
        names_in("cat\n \ndog\n")
