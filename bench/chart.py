"""Draws the bar chart of docs/internals/performance.md."""

from collections.abc import Sequence
from html import escape

from bench.report import Bar

WIDTH = 760
MARGIN = 16
LINE = 24
BARS_LEFT = 270
LONGEST_BAR = 400


def draw(bars: Sequence[Bar]) -> str:
    """An SVG image with one panel below another. Bars whose label starts with "ptx" stand out."""
    shapes = []
    y = MARGIN
    for panel in dict.fromkeys(bar.panel for bar in bars):
        members = [bar for bar in bars if bar.panel == panel]
        largest = max(bar.value for bar in members)
        shapes.append(f'<text x="{MARGIN}" y="{y + 14}" font-weight="bold">{escape(panel)}</text>')
        y += LINE
        for bar in members:
            length = round(LONGEST_BAR * bar.value / largest)
            colour = "#0969da" if bar.label.startswith("ptx") else "#afb8c1"
            shapes += [
                f'<text x="{BARS_LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(bar.label)}</text>',
                f'<rect x="{BARS_LEFT}" y="{y}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{BARS_LEFT + length + 6}" y="{y + 14}">{escape(bar.text)}</text>',
            ]
            y += LINE
        y += MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#ffffff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
