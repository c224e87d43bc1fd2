"""Print each figure beside its reference, and fail if one is off. Arguments choose cases: 'whisper*'."""

import os
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

import modelassay
from reference.figures import CASES, write_manifests
from support.parts import REFERENCE


def is_met(case, manifests):
    began = time.monotonic()
    result = modelassay.evaluate(
        case.model,
        dataset=case.dataset,
        limit=case.limit,
        manifests=manifests,
        scenario="none",
        **case.choices,
    )
    print(f"{case.model} on {result['samples']} of {case.dataset}, {time.monotonic() - began:.0f} s")
    verdicts = [case.note in " ".join(result["notes"])]
    for name, (expected, tolerance) in case.figures.items():
        found = result["metrics"][name]
        verdicts.append(abs(found["value"] - expected) <= tolerance + 1e-12)
        print(
            f"  {name} {found['value']:.5f} ({found['low']:.4f} to {found['high']:.4f}), "
            f"against {expected:.5f} ± {tolerance:.2g}: {'met' if verdicts[-1] else 'MISSED'}"
        )
    for each in result["claims"]:
        print(f"  the claim of {each['metric']} {each['claimed']:g} is {each['verdict']}: {each['reason']}")
    print(*(f"  {note}\n" for note in result["notes"]), sep="", flush=True)
    return all(verdicts)


if not (REFERENCE / "data").is_dir():
    sys.exit("This needs the reference data; docs/development.md says what it is.")
if not (chosen := [each for each in CASES if any(fnmatch(each.name, name) for name in sys.argv[1:] or "*")]):
    sys.exit(f"Choose among {', '.join(each.name for each in CASES)}.")
os.environ["MODELASSAY_MIRRORS"] = str(REFERENCE / "data")
with tempfile.TemporaryDirectory() as folder:
    manifests = write_manifests(Path(folder), REFERENCE)
    missed = [case.name for case in chosen if not is_met(case, manifests)]
print(f"{len(chosen) - len(missed)} of {len(chosen)} cases are within their tolerance.")
sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
