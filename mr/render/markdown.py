"""Pages as Markdown."""

import re

from .page import Code, Heading, Page, Table, printable, text_of


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))


def to_markdown(page: Page) -> str:
    parts = []
    for block in page:
        if isinstance(block, Heading):
            parts.append(f"### {_escaped(block.text)}")
        elif isinstance(block, Code):
            parts.append("\n".join(f"    {printable(line)}" for line in block.text.splitlines()))
        elif isinstance(block, Table):
            rule = ["---:" if block.is_numeric(i) else "---" for i in range(len(block.columns))]
            header = [_escaped(name) for name in block.columns]
            rows = [[_escaped(text_of(cell)) for cell in row] for row in block.rows]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
        else:
            parts.append({"plain": "{}", "strong": "**{}**", "note": "- {}"}[block.tone].format(_escaped(block.text)))
    return "\n\n".join(parts) + "\n"
