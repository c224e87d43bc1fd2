"""The manual's pages, as a reader copies from them."""

import shlex

from markdown_it import MarkdownIt

from support.parts import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    return [(each.info, each.content) for each in tokens(page) if each.type == "fence"]


def commands_in(language, block):
    """The words after `modelassay` of each command, up to any pipe or redirection."""
    for line in block.replace("\\\n", " ").splitlines():
        if language == "sh" or (language == "console" and line.startswith("$ ")):
            words = shlex.split(line.removeprefix("$ "), comments=True)
            while words and "=" in words[0]:
                del words[0]
            if words[:1] == ["modelassay"]:
                yield words[1 : next((at for at, word in enumerate(words) if word in ("|", ">", "&&")), None)]
