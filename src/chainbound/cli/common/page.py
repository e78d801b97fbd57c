"""A page of HTML that needs no other file. Every text is escaped here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
lazy from importlib.metadata import version

import chainbound as cb
from chainbound.cli.common.figures import Rows
from chainbound.display import html_table, printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #222; background: #fff;
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { margin-top: 2rem; border-bottom: 1px solid #ccc; font-size: 1.2rem; break-after: avoid }
.lead { padding: .6rem .9rem; border-left: 4px solid #0072b2; background: #eef6fa; font-size: 1.1rem }
.wide { margin: 1rem 0; overflow-x: auto }
svg { display: block; width: 100%; min-width: 26rem; max-width: 48rem; height: auto }
table { width: max-content; border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap }
th:first-child, td:first-child { min-width: 4rem; max-width: 14rem; text-align: left; white-space: normal;
  overflow-wrap: break-word }
pre { padding: .6rem; background: #f4f4f4; white-space: pre-wrap }
tr, figure { break-inside: avoid }
@media print {
  body { max-width: none; margin: 0; font-size: 10pt }
  .wide { overflow: visible }
  svg { max-height: 13cm }
  table { width: auto; font-size: 8pt }
  th, td { padding: 2pt 4pt; white-space: normal; overflow-wrap: break-word }
}
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._body = title, [_element("h1", title)]

    def heading(self, text: str) -> None:
        self._body.append(_element("h2", text))

    def lead(self, text: str) -> None:
        self._body.append(f'<p class="lead">{escape(printable(text))}</p>')

    def paragraphs(self, *texts: str) -> None:
        self._body += [_element("p", text) for text in texts]

    def bullets(self, texts: Iterable[str]) -> None:
        self._body.append(f"<ul>{''.join(_element('li', text) for text in texts)}</ul>")

    def how_to_repeat(self, command: str) -> None:
        self.heading("To repeat this")
        self.paragraphs(f"Made by chainbound {version('chainbound')}, with this command:")
        self._body.append(_element("pre", command))

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self._body.append(f'<div class="wide">{html_table(columns, rows)}</div>')

    def figure(self, rows: Rows) -> None:
        start, inside = cb.render_figure(rows, format="svg").decode().partition("<svg")[2].split(">", 1)
        start = re.sub(r'xmlns(:\w+)?="[^"]*"', "", start)
        self._body.append(f'<figure class="wide"><svg{start}>{inside}</figure>')

    def content(self) -> bytes:
        head = [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            _element("title", self._title),
            f"<style>{_STYLE}</style>",
        ]
        return "\n".join([*head, "<main>", *self._body, "</main>\n</html>\n"]).encode()


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(printable(text))}</{tag}>"
