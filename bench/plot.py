"""Draws latency against tuning time, as SVG."""

import itertools
import math
from collections.abc import Mapping, Sequence
from html import escape

Curve = Sequence[tuple[float, float]]  # Seconds, and latency as a share of the untuned one.

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555"]
LEFT, TOP, WIDTH, HEIGHT = 55, 30, 480, 240


def plot(curves: Mapping[str, Curve]) -> str:
    end = 10 * math.ceil(max(seconds for curve in curves.values() for seconds, _ in curve) / 10)

    least = min(share for curve in curves.values() for _, share in curve)
    span = 0.2 * math.ceil((1.001 - least) / 0.2)

    def x(seconds: float) -> str:
        return f"{LEFT + WIDTH * seconds / end:.0f}"

    def y(share: float) -> str:
        return f"{TOP + HEIGHT * (1 - share) / span:.0f}"

    def text(left: object, top: object, words: str, style: str = "") -> str:
        return f'<text x="{left}" y="{top}" dy="4" {style}>{escape(words)}</text>'

    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 310" font-size="12"'
        ' font-family="sans-serif"><rect width="660" height="310" fill="white"/>',
        text(LEFT, 12, "Latency, as a share of the untuned model's, against tuning time"),
    ]
    for share in (1 - span * step / 4 for step in range(5)):
        parts.append(f'<path d="M{LEFT} {y(share)}h{WIDTH}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(share), f"{share:.0%}", 'text-anchor="end"'))
    for seconds in range(0, end + 1, end // 10 * 2):
        parts.append(text(x(seconds), TOP + HEIGHT + 16, f"{seconds} s", 'text-anchor="middle"'))
    for number, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[number % len(COLOURS)]
        changes = (next(run) for _, run in itertools.groupby(curve, lambda point: y(point[1])))
        steps = "".join(f"H{x(seconds)}V{y(share)}" for seconds, share in changes)
        line = f"M{LEFT} {y(1)}{steps}H{x(end)}"
        parts.append(f'<path d="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(LEFT + WIDTH + 12, TOP + 18 * number, name, f'fill="{colour}"'))
    return "\n".join([*parts, "</svg>\n"])
