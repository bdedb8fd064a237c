"""A report as one HTML page that needs nothing else: no scripts, fonts or links."""

from base64 import b64encode
from html import escape

from ..text import printable
from . import plots, sheets
from .records import Report

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2430 }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
table { display: block; overflow-x: auto }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e3e7ee }
th, td { white-space: nowrap }
th { border-bottom: 2px solid #9aa4b2 } .name { text-align: left }
.lead { font-size: 1.1rem } .caption, li { color: #566070 } img { max-width: 100% }
"""


def page(report: Report) -> str:
    lead = " ".join(report.summary)
    first, *rest = map(_table, sheets.all_sheets(report))
    figures = [
        f'<h2>{_text(title)}</h2><img alt="{_text(title)}"'
        f' src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
        for title, svg in plots.figures(report)
    ]
    notes = "".join(f"<li>{_text(note)}</li>" for note in report.notes)
    name = _text(report.run)
    head = (
        '<meta charset="utf-8"><meta name="viewport"'
        f' content="width=device-width"><title>{name}</title><style>{STYLE}</style>'
    )
    body = "\n".join(
        [
            f'<h1>{name}</h1><p class="lead">{_text(lead)}</p><ul>{notes}</ul>',
            first,
            *figures,
            *rest,
        ]
    )
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _text(text: str) -> str:
    return escape(printable(text))


def _table(sheet: sheets.Sheet) -> str:
    def row(tag: str, cells: list[str]) -> str:
        opening = (
            f'<{tag} class="name">' if n < sheet.names else f"<{tag}>" for n in range(len(cells))
        )
        return (
            "<tr>"
            + "".join(f"{o}{_text(cell)}</{tag}>" for o, cell in zip(opening, cells, strict=True))
            + "</tr>"
        )

    rows = "\n".join([row("th", sheet.header), *(row("td", cells) for cells in sheet.rows)])
    return (
        f"<h2>{_text(sheet.title)}</h2><table>{rows}</table><p"
        f' class="caption">{_text(sheet.caption)}</p>'
    )
