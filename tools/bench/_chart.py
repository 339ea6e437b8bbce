"""Draws our rates beside a peer's, as SVG."""

from html import escape

LABELS, PLOT, ROW, TOP = 200, 440, 34, 44
COLOURS = ("#2a6fbb", "#b4b8bf")


def bar_chart(rates: dict[str, list[float]], names: tuple[str, str], peak: float) -> str:
    """Two bars for each entry of `rates`, which are in FLOP/s, and a line at `peak`."""
    height, edge = TOP + ROW * len(rates) + 8, LABELS + PLOT

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'

    def bar(x: float, y: float, width: float, colour: str) -> str:
        return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="13" fill="{colour}"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{edge + 90}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LABELS - 8, 24, "GFLOP/s", "end"),
        f'<path d="M{edge} {TOP - 12}V{height - 8}" stroke="gray" stroke-dasharray="3"/>',
        text(edge, 24, f"FMA peak: {peak / 1e9:.0f}", "middle"),
    ]
    for i, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
        parts += [bar(LABELS + 100 * i, 13, 13, colour), text(LABELS + 100 * i + 18, 24, name)]
    for row, (label, pair) in enumerate(rates.items()):
        y = TOP + ROW * row
        parts += [text(LABELS - 8, y + 17, label, "end")]
        parts += [text(edge + 80, y + 17, f"{pair[0] / pair[1]:.2f}x", "end")]
        for i, (rate, colour) in enumerate(zip(pair, COLOURS, strict=True)):
            width = PLOT * rate / peak
            parts += [bar(LABELS, y + 14 * i, width, colour)]
            parts += [text(LABELS + width + 4, y + 14 * i + 11, f"{rate / 1e9:.0f}")]
    return "\n".join([*parts, "</svg>\n"])
