from fuzz.readers import readers
from modelassay.errors import InputError


def test_the_fuzzer_starts_each_reader_from_a_file_that_it_accepts():
    refused = {}
    for name, (read, seeds) in readers().items():
        try:
            read(seeds[-1])
        except InputError as error:
            refused[name] = str(error)
    assert not refused
