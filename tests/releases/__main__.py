"""Record this version: its surface, a workspace with what the commands print of it, and a bundle."""

import json
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from modelassay import __version__
from releases.surface import surface
from support.colours import write_colours, write_manifest
from support.command import modelassay, modelassay_json
from support.words import write_tickets, write_words
from testbed.host import KEPT_CACHE

RECORD = Path(__file__).with_name(__version__)


def fill_workspace(manifests):
    write_colours(manifests, claims=[{"metric": "top1", "value": "80.00%", "dataset": "swatches"}])
    write_manifest(manifests, "model", "watched", extends="colours")
    cells = {"models": ["watched"], "targets": ["local-cpu"], "matrix": {"scenario": ["none"]}}
    write_manifest(manifests, "sweep", "nightly", **cells, regressions={})
    modelassay(
        "run", "colours", "--repeats", 2, "--trace", "hardware", "--mode", "both", "--layer-benchmarks"
    )
    modelassay("sweep", "nightly")
    bgr = [{"decode": {"color": "BGR"}}, {"center_crop": {"size": 8}}]
    write_manifest(manifests, "model", "watched", extends="colours", preprocess=bgr)
    modelassay("sweep", "nightly")
    modelassay("diagnose", "watched")

    write_words(Path("words")), write_tickets(Path("tickets.csv"))
    hints = ["--columns", "text=body,label=queue", "--label-map", "NEGATIVE=neg,POSITIVE=pos"]
    modelassay("run", "./words", "--dataset", "tickets.csv", *hints, "--scenario", "none")

    (manifests / "own.py").write_text("def first(answer, label): return answer[0]\n")
    np.savez(manifests / "arrays.npz", input=np.arange(960.0).reshape(5, 3, 8, 8), label=np.ones((5, 3)))
    write_manifest(manifests, "dataset", "arrays", task="tensors", format="npz", source="arrays.npz")
    own = {"name": "first", "source": "own.py", "function": "first", "higher_is_better": True}
    keys = {"task": "tensors", "preprocess": ["load"], "dataset": "arrays", "metrics": ["mae", own]}
    write_manifest(manifests, "model", "means", extends="colours", **keys, labels=None, claims=[])
    modelassay("run", "means", "--scenario", "none")

    write_manifest(manifests, "model", "broken", extends="colours", output={"name": "absent"})
    modelassay("run", "broken", status=2)


def printed():
    ids = [each["run"] for each in modelassay_json("runs")["runs"]]
    commands = [["runs"], ["regressions", "--all"], ["compare", "colours", "watched", "--no-steps"]]
    return [[words, modelassay_json(*words)] for words in (*commands, *(["show", each] for each in ids))]


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if RECORD.exists():
    sys.exit(f"{RECORD} is recorded already; raise the version.")
with tempfile.TemporaryDirectory(prefix="modelassay-") as folder:
    os.chdir(folder)
    home = Path(folder, "home")
    for name in [each for each in os.environ if each.startswith("MODELASSAY_")]:
        del os.environ[name]
    os.environ |= {"MODELASSAY_HOME": str(home), "AIRFLOW_HOME": f"{folder}/airflow"}
    for each in (home, Path("words"), KEPT_CACHE):
        each.mkdir(parents=True, exist_ok=True)
    (home / "cache").symlink_to(KEPT_CACHE)
    fill_workspace(Path("manifests"))
    RECORD.mkdir()
    modelassay("export", "colours", "--out", RECORD / "colours.assay")
    Path("printed.json").write_text(json.dumps({"home": str(home), "commands": printed()}))
    (home / "cache").unlink()
    # Megabytes, of a model that takes microseconds.
    for logs in home.glob("runs/*/mlperf/open/*/results/*/*/*/performance"):
        shutil.rmtree(logs)
    for latencies in home.glob("runs/*/timings.json"):
        latencies.unlink()
    with closing(sqlite3.connect(home / "results.db")) as database:
        database.execute("VACUUM")
    with tarfile.open(RECORD / "workspace.tar.xz", "w:xz") as archive:
        for name in ("home", "manifests", "printed.json"):
            archive.add(name, filter=anonymous)
    (RECORD / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface())))
