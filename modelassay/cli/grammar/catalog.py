"""The commands that search the catalog and add to it."""

from pathlib import Path

from modelassay.cli.grammar.commands import Commands


def add_commands(commands: Commands) -> None:
    search = commands.add("search", "search", "find models by their manifests and results", manifests=True)
    search.add_argument(
        "terms",
        nargs="*",
        metavar="TERM",
        help="a word, or a condition such as task=image-classification, 'top1>75%%', 'p90_ms<50' or "
        "'claimed.top1>=0.8'; quote those with > or <",
    )
    convert = commands.add("import", "importing", "convert the manifests of MLModelScope")
    convert.add_argument("path", type=Path, metavar="PATH", help="a manifest, or a folder of them")
    convert.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write; nothing is overwritten"
    )
