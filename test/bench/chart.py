"""Draw ratios as an SVG bar chart.

It has a background of its own, so it reads the same on light and dark pages.
"""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

WIDTH, LEFT, LONGEST, TOP, PITCH = 760, 250, 340, 56, 28
INK, FAINT, BAR = "#1f2328", "#59636e", "#336791"


class Bar(NamedTuple):
    label: str
    rival: str
    ratio: float


def text(x: float, y: float, words: str, anchor: str = "start",
         colour: str = INK) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
            f' fill="{colour}">{escape(words)}</text>')


def draw(bars: Sequence[Bar]) -> str:
    unit = LONGEST / max([1.0, *(bar.ratio for bar in bars)])
    bottom = TOP + PITCH * len(bars)
    height = bottom + 36
    level = round(LEFT + unit)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}"'
        f' height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#f6f8fa"/>',
        text(WIDTH / 2, 30, "syncsub's throughput, as a multiple of its"
             " rival's", "middle"),
        f'<path d="M{level} {TOP - 8}V{bottom + 2}" stroke="{FAINT}"/>',
        text(level, bottom + 18, "1 = as fast", "middle", FAINT)]
    for number, bar in enumerate(bars):
        y = TOP + PITCH * number
        length = unit * bar.ratio
        parts += [
            text(LEFT - 10, y + 14, bar.label, "end"),
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="18"'
            f' fill="{BAR}"/>',
            text(max(LEFT + length, level) + 8, y + 14,
                 f"{bar.ratio:.2f} × {bar.rival}")]
    return "\n".join([*parts, "</svg>\n"])
