"""Draws the page's font of join signs, since many systems have no ⟕, ⟖ or ⟗.

pip install fonttools
python tests/relbuilder/lab/draw_join_font.py relbuilder/lab/page/joins.woff
"""

import math
import sys

LOW, MIDDLE, HIGH = 40, 330, 620
WIDTH, TAIL, MARGIN, PEN = 620, 200, 90, 36

CROSS = [(0, LOW, WIDTH, HIGH), (0, HIGH, WIDTH, LOW)]
LEFT, RIGHT = ([(x, LOW, x, HIGH)] for x in (0, WIDTH))
LEFT_TAILS, RIGHT_TAILS = ([(x, y, x + TAIL, y) for y in (LOW, HIGH)] for x in (-TAIL, WIDTH))
SIGNS = {
    "⋈": CROSS + LEFT + RIGHT,
    "⟕": CROSS + LEFT + RIGHT + LEFT_TAILS,
    "⟖": CROSS + LEFT + RIGHT + RIGHT_TAILS,
    "⟗": CROSS + LEFT + RIGHT + LEFT_TAILS + RIGHT_TAILS,
    "⋉": CROSS + LEFT,
    "⋊": CROSS + RIGHT,
    "▷": [*LEFT, (0, LOW, 520, MIDDLE), (0, HIGH, 520, MIDDLE)],
}


def outline(x0, y0, x1, y1):
    """The points around a stroke with round ends, clockwise."""
    along = math.atan2(y1 - y0, x1 - x0)
    for x, y, start in ((x1, y1, along + math.pi / 2), (x0, y0, along - math.pi / 2)):
        for angle in (start - math.pi * step / 6 for step in range(7)):
            yield round(x + PEN * math.cos(angle)), round(y + PEN * math.sin(angle))


def save(path):
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    names = {ord(sign): f"uni{ord(sign):04X}" for sign in SIGNS}
    glyphs, metrics = {".notdef": TTGlyphPen().glyph()}, {".notdef": (WIDTH, 0)}
    for name, strokes in zip(names.values(), SIGNS.values(), strict=True):
        pen, xs = TTGlyphPen(), [x for stroke in strokes for x in stroke[::2]]
        for stroke in strokes:
            first, *rest = ((x - min(xs) + MARGIN, y) for x, y in outline(*stroke))
            pen.moveTo(first)
            for point in rest:
                pen.lineTo(point)
            pen.closePath()
        glyphs[name], metrics[name] = pen.glyph(), (max(xs) - min(xs) + 2 * MARGIN, MARGIN - PEN)
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(names | {ord("⨝"): names[ord("⋈")]})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(metrics)
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Joins", "styleName": "Regular"})
    font.setupOS2(usWinAscent=800, usWinDescent=200)
    font.setupPost()
    font.font.flavor = "woff"
    font.save(path)


if __name__ == "__main__":
    save(sys.argv[1])
