import os
import sys
from functools import partial

import pytest

from modelassay.runner import hardware

V2, V1 = "0::/pods/one", "5:memory:/pods/one\n4:cpu,cpuacct:/pods/one\n3:cpuset:/other\n1:name=systemd:/"


@pytest.fixture
def tree(tmp_path):
    def tree(membership, files):
        named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (named | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return tree


def v1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "quota", "cores"),
    [
        (V2, {"pods/one/cpu.max": "200000 100000"}, 2, 2),
        (V2, {"pods/one/cpu.max": "max 100000"}, None, 64),
        (V2, {"pods/one/cpu.max": "800000 100000", "pods/cpu.max": "125000 50000"}, 2.5, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 0.5, 1),
        (V1, v1_quota("cpu/pods/one", 200000), 2, 2),
        (V1, v1_quota("cpu/pods/one", -1) | v1_quota("cpu/other", 100000), None, 64),
        # A container sees its own group at the root, under the host's name for it.
        (V1, v1_quota("cpu", 200000), 2, 2),
        (V2, {"cpu.max": "12800000 100000"}, 128, 64),
    ],
)
def test_cores_on_a_host_with_64(tree, monkeypatch, membership, files, quota, cores):
    root, read = tree(membership, files), hardware.read_system_file
    assert hardware.cpu_quota(root) == quota

    def two_threads_a_core(path):
        is_topology = path.name == "thread_siblings_list"
        return f"core {int(path.parts[-3].removeprefix('cpu')) % 64}" if is_topology else read(path)

    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(128)), raising=False)
    monkeypatch.setattr(hardware, "read_system_file", two_threads_a_core)
    monkeypatch.setattr(hardware, "cpu_quota", partial(hardware.cpu_quota, root))
    assert hardware.usable_cores() == cores


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        (V2, {"pods/one/memory.max": "max", "pods/memory.max": 2**30}, 2**30),
        (V2, {"pods/one/memory.max": "max"}, None),
        (V1, {"memory/pods/one/memory.limit_in_bytes": 2**29, "memory/memory.limit_in_bytes": 2**30}, 2**29),
        (V1, {"memory/memory.limit_in_bytes": 9223372036854771712}, None),
    ],
)
def test_the_memory_limit(tree, membership, files, limit):
    assert hardware.memory_limit(tree(membership, files)) == limit


def test_a_machine_without_control_groups_has_no_limits(tmp_path):
    assert (hardware.cpu_quota(tmp_path), hardware.memory_limit(tmp_path)) == (None, None)


@pytest.mark.parametrize(
    ("arch", "cpuinfo", "emulated"),
    [
        ("x86_64", "vendor_id : GenuineIntel\nmodel name : QEMU Virtual CPU", False),
        ("arm64", "CPU implementer : 0x41", False),
        ("s390x", "vendor_id : IBM/S390", False),
        ("arm64", "vendor_id : GenuineIntel", True),
        ("x86_64", "CPU implementer : 0x61", True),
        ("x86_64", "vendor_id : VirtualApple", True),
    ],
)
def test_emulation(arch, cpuinfo, emulated):
    assert hardware.is_emulated(arch, cpuinfo) is emulated


def test_only_the_features_that_move_arithmetic_are_kept(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    assert hardware.cpu_features("flags\t: fpu avx2 avx512_vnni aes\nvmx flags : avx") == [
        "avx2",
        "avx512_vnni",
    ]
    assert hardware.cpu_features("Features\t: fp asimd asimddp i8mm sha1") == ["asimd", "asimddp", "i8mm"]
