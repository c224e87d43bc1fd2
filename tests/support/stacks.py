"""The shipped stacks, built once into the kept cache."""

from modelassay.artifacts.cache import Cache
from modelassay.runner.timing import loadgen
from modelassay.spec.catalog import Catalog
from modelassay.spec.stack import Stack
from modelassay.stacks.locks import lock_for
from modelassay.stacks.venvs import ensure_venv
from testbed.host import KEPT_CACHE


def stack_python(name):
    cache = Cache(KEPT_CACHE)
    stack = Catalog([]).find(Stack, name).manifest
    return ensure_venv(
        cache, name, lock_for(cache, name, [*stack.packages, loadgen.REQUIREMENT], stack.python)
    )


def lend_stacks(cache):
    """Makes a cache of a test's own, in which only the built stacks and their locks are the kept ones."""
    (cache / "notes").mkdir(parents=True)
    for part in ("stacks", "locks", "notes/locks"):
        (KEPT_CACHE / part).mkdir(parents=True, exist_ok=True)
        (cache / part).symlink_to(KEPT_CACHE / part)
