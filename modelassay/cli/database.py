"""`db upgrade`."""

from argparse import Namespace
from contextlib import ExitStack

import filelock

from modelassay.cli.postgres import private_postgres
from modelassay.errors import InputError
from modelassay.store import database, schema
from modelassay.workspace import Workspace


def upgrade(arguments: Namespace) -> int:
    workspace = Workspace.from_environment()
    with ExitStack() as cleanup:
        url = _private_url(workspace, cleanup) if arguments.postgres else workspace.database_url()
        database.upgrade(database.engine_for(database.parse_url(url)))
    print(f"The database has the schema {schema.REVISION}.")
    return 0


def _private_url(workspace: Workspace, cleanup: ExitStack) -> str:
    if not workspace.postgres_home.exists():
        raise InputError("this workspace has no PostgreSQL of its own; leave out --postgres")
    try:
        cleanup.enter_context(workspace.server_lock().acquire(timeout=1))
    except filelock.Timeout:
        raise InputError("Airflow is up in this workspace; stop it first") from None
    _, url_of = cleanup.enter_context(private_postgres(workspace.postgres_home))
    return url_of("modelassay")
