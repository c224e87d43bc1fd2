import pytest

from modelassay.spec.quantities import to_bytes, to_seconds


def test_amounts():
    memory = {"4Gi": 4294967296, "4G": 4000000000, "1.5 Mi": 1572864, "4.35G": 4350000000, "2k": 2000}
    memory |= {"1.5GB": 1500000000, "2 GiB": 2147483648, "3kB": 3000}
    assert {text: to_bytes(text) for text in memory} == memory
    durations = {"90s": 90, "10m": 600, "1.5h": 5400, "2d": 172800}
    assert {text: to_seconds(text) for text in durations} == durations


@pytest.mark.parametrize(
    "text", ["16", "4Gb", "4KB", "4gi", "512m", "0Gi", "-1Gi", "1,5Gi", "1e3Mi", "4Gi\n", ""]
)
def test_memory_that_could_be_misread_is_refused(text):
    with pytest.raises(ValueError, match=r"like 4Gi; .* units?: Ki, Mi"):
        to_bytes(text)


@pytest.mark.parametrize("text", ["30", "1M", "500ms", "0.5s", "1h30m", "1:30"])
def test_a_duration_that_could_be_misread_is_refused(text):
    with pytest.raises(ValueError, match=r"like 10m; .* units?: s, m, h, d"):
        to_seconds(text)
