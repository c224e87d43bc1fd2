"""Runs the command once in each folder that it is given, in one process that may take 1 GB."""

import io
import json
import os
import resource
import sys
from contextlib import redirect_stderr, redirect_stdout

MEMORY_BYTES = 10**9


def cap_memory():
    """Linux counts all the writable memory that a process asks for, used or not. Children inherit it."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # Each of its threads asks for a buffer, and it starts one for each core.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


if __name__ == "__main__":
    cap_memory()
    from modelassay.cli.main import main

    for folder, arguments in json.load(sys.stdin).items():
        os.chdir(folder)
        with redirect_stdout(output := io.StringIO()), redirect_stderr(output):
            status = main(arguments)
        print(json.dumps([status, output.getvalue()]), flush=True)
