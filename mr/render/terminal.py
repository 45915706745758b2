"""Pages on a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from .page import Code, Heading, Page, Table, printable, text_of

_STYLES = {"plain": "", "strong": "bold", "note": "dim"}


def to_text(page: Page, console: Console | None = None) -> str:
    """As wide, and as styled, as stdout takes it."""
    console = console or Console(highlight=False)
    with console.capture() as captured:
        _print(page, console)
    return captured.get()


def _print(page: Page, console: Console) -> None:
    after_table = False
    for index, block in enumerate(page):
        if after_table or (index and isinstance(block, Heading | Table) and not isinstance(page[index - 1], Heading)):
            console.print()
        after_table = isinstance(block, Table | Code) and index + 1 < len(page)
        if isinstance(block, Heading):
            console.print(RichText(printable(block.text), "bold"))
        elif isinstance(block, Table):
            console.print(_table(block, console.width))
        elif isinstance(block, Code):
            console.print()
            console.print(RichText("\n".join(map(printable, block.text.splitlines()))), soft_wrap=True)
        elif block.tone == "note":
            first, *rest = RichText(printable(block.text)).wrap(console, console.width - 2)
            for prefix, line in [("- ", first), *(("  ", line) for line in rest)]:
                console.print(RichText(prefix + line.plain.rstrip(), _STYLES["note"]))
        else:
            console.print(RichText(printable(block.text), _STYLES[block.tone]))


def _table(table: Table, width: int) -> RichTable:
    cells = [[printable(text_of(cell)) for cell in row] for row in table.rows]
    # A header wraps between words; figures never do.
    widths = [
        max(*(len(word) for word in name.split() or [""]), *(len(row[i]) for row in cells))
        for i, name in enumerate(table.columns)
    ]
    for titles in (table.columns, [name.partition(" (")[0] for name in table.columns]):  # or with units below
        roomier = [max(len(title), each) for title, each in zip(titles, widths, strict=True)]
        if sum(each + 2 for each in roomier) - 2 <= width:
            widths = roomier
            break
    shown = list(range(len(widths)))
    for column in reversed(range(len(widths))):
        if table.columns[column] in table.spare and sum(widths[i] + 1 for i in shown) - 1 > width:
            shown.remove(column)
    roomy = sum(widths[i] + 2 for i in shown) - 2 <= width
    rich = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, int(roomy), 0, 0))
    for i in shown:
        if table.is_numeric(i):
            rich.add_column(RichText(printable(table.columns[i])), justify="right", width=widths[i], overflow="fold")
        else:
            rich.add_column(RichText(printable(table.columns[i])), overflow="fold", max_width=widths[i])
    for row in cells:
        rich.add_row(*(RichText(row[i]) for i in shown))
    return rich
