"""Draws the kernel table's speedups as an SVG whose colours suit both light and dark pages."""

import math
from xml.sax.saxutils import escape

INK, FASTER, SLOWER = "#767d87", "#2f81f7", "#d9730d"
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 320, 700, 58, 22


def _text(x: float, y: float, words: str, anchor: str = "start", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{extra}>{escape(words)}</text>'


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 1.095 else f"{ratio:.1f}x"


def speedups(bars: list[tuple[str, float]], mean: float) -> str:
    """One bar for each title and ratio, from 1 on a logarithmic axis."""
    bars = sorted(bars, key=lambda bar: -bar[1])
    low = min(math.floor(math.log2(bars[-1][1])), 0)
    high = max(math.ceil(math.log2(bars[0][1])), 1)
    bottom = TOP + ROW * len(bars)

    def place(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    title = "Speed against the fastest of PyTorch, NumPy, SciPy and TensorFlow"
    note = f"Geometric mean {_times(mean)}. Resident float32 operands; N is 2^24."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" '
        f'width="{WIDTH}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" '
        f'fill="{INK}">',
        f"<title>{title}</title>",
        _text(WIDTH / 2, 20, title, "middle", ' font-size="16" font-weight="bold"'),
        _text(WIDTH / 2, 40, note, "middle"),
    ]
    for power in range(low, high + 1):
        x, opacity = place(2**power), 1 if power == 0 else 0.2
        parts.append(f'<path d="M{x:.1f} {TOP}V{bottom}" stroke="{INK}" opacity="{opacity}"/>')
        parts.append(_text(x, bottom + 18, f"{2**power:g}x", "middle"))
    for row, (name, ratio) in enumerate(bars):
        y = TOP + ROW * row
        start, end = sorted([place(1), place(ratio)])
        parts += [
            _text(LEFT - 12, y + 15, name, "end"),
            f'<rect x="{start:.1f}" y="{y + 4}" width="{end - start:.1f}" height="{ROW - 8}" '
            f'fill="{FASTER if ratio >= 1 else SLOWER}"/>',
            _text(end + 6, y + 15, _times(ratio), extra=' font-weight="bold"'),
        ]
    return "\n".join([*parts, "</svg>\n"])
