import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from modelassay.artifacts.cache import Cache
from modelassay.errors import RunError
from modelassay.files import hash_bytes


def damage(path):
    path.chmod(0o644)
    path.write_bytes(b"damaged")


def test_a_damaged_file_is_not_believed_and_can_be_replaced(cache):
    sha256 = cache.add_bytes(b"weights")
    damage(cache.blob(sha256))
    later = Cache(cache.root)
    with pytest.raises(RunError, match="missing or damaged"):
        later.blob(sha256)
    assert later.add_stream(io.BytesIO(b"weights")) == hash_bytes(b"weights")
    assert later.blob(sha256).read_bytes() == b"weights"


def test_blobs_are_laid_out_under_their_names(cache, tmp_path):
    cache.lay_out({"sub/w.bin": cache.add_bytes(b"weights")}, tmp_path / "work")
    assert (tmp_path / "work/sub/w.bin").read_bytes() == b"weights"


def test_writers_at_once_leave_one_whole_file(cache):
    content = bytes(range(256)) * 1000
    with ThreadPoolExecutor(8) as pool:
        hashes = set(pool.map(lambda _: Cache(cache.root).add_stream(io.BytesIO(content)), range(16)))
    assert hashes == {hash_bytes(content)}
    assert [file.read_bytes() for file in (cache.root / "blobs").rglob("*") if file.is_file()] == [content]


def test_a_damaged_note_is_forgotten(cache):
    cache.remember("topic", ["key"], {"a": 1})
    assert cache.recall("topic", ["key"]) == {"a": 1}
    damage(next(cache.root.rglob("*.json")))
    assert cache.recall("topic", ["key"]) is None


def test_a_scratch_folder_takes_away_those_of_the_dead_on_this_machine_only(cache):
    with cache.scratch_folder() as in_use:
        machine = in_use.name.partition("-")[0]
        dead, elsewhere = (in_use.with_name(f"{each}-{'0' * 16}") for each in (machine, "f" * 8))
        for each in (dead, elsewhere):
            (each / "weights").mkdir(parents=True)
        with cache.scratch_folder():
            assert [each.exists() for each in (in_use, elsewhere, dead)] == [True, True, False]
