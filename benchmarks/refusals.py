"""How long the command takes to refuse an input past each limit, from its start, with 1 GB of memory.

Run it with PYTHONPATH=tests, twice: the first time builds the stacks.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from benchmarks.common import COMMAND
from support.capped import cap_memory
from support.excess import BEFORE_THE_STACK, IN_THE_STACK

MOST_SECONDS = 5


def main() -> None:
    misses = 0
    print(f"{'past the limit of':28}{'wall s':>8}{'CPU s':>8}")
    for name, (write, refusal) in (BEFORE_THE_STACK | IN_THE_STACK).items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            command = [*COMMAND, *write()]
            start, before = time.perf_counter(), os.times()
            result = subprocess.run(
                command, capture_output=True, text=True, check=False, preexec_fn=cap_memory
            )
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
        is_refused = result.returncode == 2 and refusal in result.stdout + result.stderr
        misses += wall > MOST_SECONDS or not is_refused
        print(
            f"{name:28}{wall:8.2f}{cpu:8.2f}",
            "" if is_refused else f"not refused: {result.stderr[-300:]}",
            flush=True,
        )
    sys.exit(f"{misses} were not refused within {MOST_SECONDS} s" if misses else 0)


if __name__ == "__main__":
    main()
