"""`db upgrade`."""

from argparse import Namespace

from modelassay.store import database, schema
from modelassay.workspace import Workspace


def upgrade(arguments: Namespace) -> int:
    database.upgrade(database.engine_for(database.parse_url(Workspace.from_environment().database_url())))
    print(f"The database has the schema {schema.REVISION}.")
    return 0
