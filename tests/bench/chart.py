"""The ratios as a bar chart, in SVG."""
import html

from .race import Row

LABEL, SCALE, STEP = 520, 300, 22


def draw(rows: list[Row]) -> str:
    height = STEP * len(rows) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL + 2 * SCALE - 100}" height="{height}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABEL}" y="18">Our cost over the peer\'s (the line). Shorter is better.</text>',
    ]
    for number, row in enumerate(rows):
        label = html.escape(f"{row.work} ({row.peer})")
        top, width = 30 + STEP * number, round(SCALE * min(row.ratio, 1.5))
        colour = "#2a7f62" if row.ratio <= 1 else "#b5482f"
        parts += [
            f'<text x="{LABEL - 8}" y="{top + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{LABEL}" y="{top}" width="{width}" height="16" fill="{colour}"/>',
            f'<text x="{LABEL + width + 6}" y="{top + 13}">{row.ratio:.2f}</text>',
        ]
    parts.append(f'<path d="M{LABEL + SCALE} 26V{height - 16}" stroke="#555" stroke-dasharray="4"/></svg>')
    return "\n".join(parts) + "\n"
