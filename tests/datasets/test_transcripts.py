import pytest

from modelassay.errors import InputError
from support.data_files import write


@pytest.fixture
def clips_of(index_of):
    def read(clips, lists, **fields):
        for name, content in (dict.fromkeys(clips, "") | lists).items():
            write(f"clips/{name}", content)
        return [
            (each.id, *each.label, each.group) for each in index_of("transcripts", "clips", **fields).samples
        ]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "a NA\ncafé two words\n",
        'a\tNA\n"café"\t"two words"\n',
        "\ufeffa.wav\tNA\r\n\r\n./café.FLAC\ttwo words \r\n",
        "a|NA\ncafe\u0301|two words".encode("utf-16"),
    ],
)
def test_transcripts_are_read_however_they_were_saved(clips_of, content):
    assert clips_of(["a.wav", "café.FLAC", "._a.wav", "README"], {"transcripts.txt": content}) == [
        ("a.wav", "NA", None),
        ("café.FLAC", "two words", None),
    ]


def test_each_speakers_list_means_the_clips_beside_it(clips_of):
    lists = {"ann/x.trans.txt": "take 1\tyes", "bo/x.trans.txt": "take 1\tno"}
    assert clips_of(["ann/take 1.wav", "bo/take 1.wav"], lists) == [
        ("ann/take 1.wav", "yes", "ann"),
        ("bo/take 1.wav", "no", "bo"),
    ]


def test_a_named_list_may_leave_clips_out(clips_of):
    assert clips_of(["a.wav", "b.wav"], {}, labels=write("some", "b hi")) == [("b.wav", "hi", None)]


@pytest.mark.parametrize(
    ("clips", "content", "message"),
    [
        (["a.wav"], "file text\na hi", ':1: "file" fits no clip'),
        (["a.wav"], "a.wav,hi there", 'for CSV use "format: table"'),
        (["a.wav", "a.mp3"], "a hi", ':1: "a" fits a.mp3, a.wav'),
        (["a.wav"], "a", ':1: "a" has no words'),
        (["a.wav"], "a|Hi 1|hi one", ":1: this line has more fields"),
        (["a.wav"], "a\tann\thi", ":1: this line has more fields"),
        (["a.wav"], "a hi\na.wav ho", ":2: a.wav is listed twice"),
        (["a.wav", "b.m4a"], "a hi", "has no transcript of b.m4a"),
        (["a.wav"], "../a hi", "fits no clip"),
    ],
)
def test_a_faulty_list_is_refused(clips_of, clips, content, message):
    with pytest.raises(InputError, match=message):
        clips_of(clips, {"transcripts.txt": content})


def test_librispeech_is_grouped_by_speaker(index_of, reference):
    samples = index_of("transcripts", reference / "data/librispeech-test-other-100").samples
    assert (len(samples), len({each.group for each in samples})) == (100, 10)
