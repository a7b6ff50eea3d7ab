"""Plans drawn as trees."""

import itertools
import re
from xml.etree import ElementTree

import pytest

from relbuilder import ProgrammingError, RelBuilder, col, to_svg


def nodes(picture):
    return [g for g in ElementTree.fromstring(picture) if "node" in g.get("class").split()]


def texts(node):
    return [text.text for text in node.findall("{*}text")]


def bounds(node):
    x, y = map(float, re.findall(r"[-\d.]+", node.get("transform")))
    box = node.find("{*}rect")
    half = float(box.get("width")) / 2
    return x - half, y, x + half, y + float(box.get("height"))


def test_labels_notes_and_marks(library):
    plan = library.plan("SELECT * FROM book WHERE price > 20")
    labels, notes = {plan: "σ price > 20", plan.input: "book"}, {plan: 0}
    top, scan = nodes(to_svg(plan, label=labels.get, note=notes.get, marked=[plan]))
    assert (texts(top), top.get("class")) == (["σ", "price > 20", "0"], "node marked")
    assert (texts(scan), scan.get("class")) == (["book"], "node leaf")
    assert plan.walk(sub_queries=True)[int(top.get("data-node"))] is plan


def test_boxes_stay_apart_and_inside_the_picture(library):
    plan = library.plan("""
        SELECT name FROM author JOIN book USING (author_id)
        WHERE book_id IN (SELECT book_id FROM loan JOIN reader USING (reader_id) WHERE stars > 3)
        UNION SELECT name FROM reader UNION SELECT title FROM book WHERE price > 20""")
    picture = to_svg(plan)
    boxes = [bounds(node) for node in nodes(picture)]
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    x, y, width, height = map(float, ElementTree.fromstring(picture).get("viewBox").split())
    assert all(x < b[0] and y < b[1] and b[2] < x + width and b[3] < y + height for b in boxes)
    assert picture.count("stroke-dasharray") == 1


@pytest.mark.parametrize(
    ("text", "shown"), [('</text><b a="&lt;', '</text><b a="&lt;'), ("\0\ud800", r"\x00\ud800")]
)
def test_names_are_text(library, text, shown):
    picture = to_svg(library.plan("SELECT * FROM book"), label=lambda _: text, note=lambda _: text)
    assert texts(nodes(picture)[0]) == [shown, shown]


def test_a_small_shared_plan_is_repeated_and_a_large_one_is_named(library):
    def doubled(times):
        plan = library.plan("SELECT * FROM book")
        for _ in range(times):
            plan = RelBuilder(library).push(plan).push(plan).union(True).limit(0, 5).build()
        return [texts(node) for node in nodes(to_svg(plan, label=lambda rel: rel.name))]

    assert doubled(2).count(["LogicalTableScan"]) == 4
    drawn = doubled(40)
    assert len(drawn) == 121
    assert ["same as #1"] in drawn and ["LogicalSort", "#1"] in drawn


def test_the_bottom_of_a_huge_plan_is_left_out(library):
    b = RelBuilder(library).scan("book")
    for i in range(1500):
        b.filter(col("published") > i).limit(0, 5000 - i)
    drawn = nodes(to_svg(b.build()))
    assert (len(drawn), texts(drawn[-1])) == (401, ["… 1 more input"])


def test_only_a_plan_is_drawn():
    with pytest.raises(ProgrammingError, match="expected a plan"):
        to_svg("SELECT 1")
