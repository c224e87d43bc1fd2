"""A whole evaluation, beside the script that a user would write and beside itself through Airflow."""

import json
import secrets
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from benchmarks.common import COMMAND, modelassay, stack_and_weights, timed
from tests.support.colours import write_manifest
from tests.support.parts import REFERENCE

PEERS = Path(__file__).with_name("peers.py")
PHOTOS = REFERENCE / "data/imagenet-val-500"
_UNTIMED = ("--scenario", "none", "--json")


def _right_answers(output: str) -> int:
    result = json.loads(output.splitlines()[-1] if output[0] != "{" else output)
    if isinstance(result, int):
        return result
    return round(next(iter(result["metrics"].values()))["value"] * result["samples"])


def _in_turns(rounds: Sequence[Mapping[str, Sequence[object]]]) -> dict[str, float]:
    """The median seconds of each command. All must get as many answers right."""
    seconds: dict[str, list[float]] = {name: [] for name in rounds[0]}
    right = set()
    for commands in rounds:
        for name, command in commands.items():
            took, output = timed(command)
            seconds[name].append(took)
            right.add(_right_answers(output))
    assert len(right) == 1, f"they disagree on the right answers: {right}"
    for name, each in seconds.items():
        print(f"  {name}: {median(each):.2f} s ({min(each):.2f} to {max(each):.2f}), {min(right)} right")
    return {name: median(each) for name, each in seconds.items()}


def _unseen_photos(manifests: Path) -> str:
    """Under names that no cache knows."""
    name = f"photos-{secrets.token_hex(4)}"
    shutil.copytree(PHOTOS / "images", manifests / name / name)
    listed = (PHOTOS / "val_map.txt").read_text().splitlines()
    (manifests / f"{name}.txt").write_text("".join(f"{name}/{line}\n" for line in listed))
    keys = {"task": "image-classification", "format": "image-list", "classes": 1000}
    write_manifest(manifests, "dataset", name, **keys, source=name, labels=f"{name}.txt")
    return name


def photos(manifests: Path, rounds: int) -> None:
    print("ResNet-50 on ONNX Runtime, 500 photos")
    datasets, tensors = [_unseen_photos(manifests) for _ in range(rounds)], manifests.parent / "tensors.npy"
    python, model = stack_and_weights("resnet-50-onnx", manifests.parent / "model", "--dataset", datasets[0])
    timed([python, PEERS, "save_tensors", tensors, PHOTOS])
    found = _in_turns(
        [
            {
                "a decode-and-run loop": [python, PEERS, "decode_and_run", model, PHOTOS],
                "run, the first time": (
                    run := [*COMMAND, "run", "resnet-50-onnx", "--dataset", name, *_UNTIMED]
                ),
                "a loop over ready tensors": [python, PEERS, "run_ready_tensors", model, PHOTOS, tensors],
                "run, again": run,
            }
            for name in datasets
        ]
    )
    loop, first, ready, again = found.values()
    print(
        f"  the first time: {first - loop:+.2f} s; again: {again / ready:.3f} × the loop over ready tensors"
    )


def texts(manifests: Path, rounds: int) -> None:
    print("DistilBERT on PyTorch, SST-2")
    python, checkpoint = stack_and_weights("distilbert-sst2", manifests.parent / "model")
    commands = {
        "transformers.pipeline": [
            python,
            PEERS,
            "transformers_pipeline",
            checkpoint,
            REFERENCE / "data/sst2/dev.tsv",
        ],
        "run": [*COMMAND, "run", "distilbert-sst2", *_UNTIMED],
    }
    peer, own = _in_turns([commands] * rounds).values()
    print(f"  {peer / own:.2f} × as fast")


def through_airflow(manifests: Path, rounds: int) -> None:
    print("DistilBERT on PyTorch, SST-2, through a running Airflow")
    write_manifest(manifests, "model", "reviews", extends="distilbert-sst2")
    run = [*COMMAND, "run", "reviews", *_UNTIMED]
    modelassay("run", "reviews", "--limit", 4, "--scenario", "none")
    [direct] = _in_turns([{"run, with no server": run}] * rounds).values()
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*COMMAND, "up"], **output) as up:
        try:
            assert any("Ctrl-C" in line for line in up.stdout), "Airflow didn't start"
            modelassay("run", "reviews", "--limit", 4, "--scenario", "none", "--airflow")
            [scheduled] = _in_turns([{"run --airflow": [*run, "--airflow"]}] * rounds).values()
        finally:
            up.send_signal(signal.SIGINT)
    print(f"  {scheduled - direct:+.1f} s")
