"""Bundles as a stranger might change them, and workspaces that share nothing but the stacks."""

import json
import zipfile

from testbed.host import KEPT_CACHE


def move_to_empty_workspace(patch, home):
    """Building a stack would take the test's whole allowance."""
    (home / "cache/notes").mkdir(parents=True)
    for name in ("stacks", "locks", "notes/locks"):
        (KEPT_CACHE / name).mkdir(parents=True, exist_ok=True)
        (home / "cache" / name).symlink_to(KEPT_CACHE / name)
    patch.setenv("MODELASSAY_HOME", str(home))


def edit_bundle(file, change):
    """`change` gets the members by name, parsed. It may put bytes in a member's place."""
    with zipfile.ZipFile(file) as archive:
        parts = {name: json.loads(archive.read(name)) for name in ("bundle.json", "receipt.json")}
        parts["predictions.jsonl"] = list(map(json.loads, archive.read("predictions.jsonl").splitlines()))
    change(parts)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            lines = part if isinstance(part, list) else [part]
            archive.writestr(name, part if isinstance(part, bytes) else "\n".join(map(json.dumps, lines)))
