"""`export`, `reproduce` and `gc`."""

from modelassay.cli.grammar.commands import Commands


def add_commands(commands: Commands) -> None:
    pass
