"""`sweep` and `regressions`."""

from modelassay.cli.grammar.commands import Commands


def add_commands(commands: Commands) -> None:
    pass
