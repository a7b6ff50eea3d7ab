"""Plans in DOT and Mermaid."""

import re

import pytest

from relbuilder import RelBuilder, col, to_dot, to_mermaid

ODD_TEXTS = [
    '"]; x [',
    "<b>&lt;#35;",
    "\\N\\",
    "%%{init}%%",
    "`**a**` $$x$$",
    "direction LR",
    "fa:fa-x",
]


def test_a_shared_operator_is_drawn_once(library):
    plan = library.plan("SELECT * FROM book UNION SELECT * FROM book")
    assert to_dot(plan).splitlines()[3:] == [
        '  n0 [label="LogicalUnion\\nall: false"];',
        '  n1 [label="LogicalTableScan\\ntable: [book]"];',
        '  n0 -> n1 [label="left"];',
        '  n0 -> n1 [label="right"];',
        "}",
    ]


def test_a_sub_query_has_boxes_of_its_own(library):
    plan = library.plan("SELECT * FROM book WHERE EXISTS (SELECT * FROM loan)")
    assert to_mermaid(plan).splitlines() == [
        "flowchart BT",
        '  n0["LogicalFilter<br>condition: EXISTS(query 1)"]',
        '  n1["LogicalTableScan<br>table: [loan]"]',
        '  n2["LogicalTableScan<br>table: [book]"]',
        "  n2 --> n0",
        "  n1 -.->|query 1| n0",
    ]


@pytest.mark.parametrize("text", ODD_TEXTS)
def test_text_stays_text(library, text):
    plan = RelBuilder(library).scan("book").filter(col("title") == text).build()
    dot = re.fullmatch(r'  n0 \[label="((?:[^"\\]|\\["\\n])*)"\];', to_dot(plan).splitlines()[3])
    assert text in re.sub(r'\\(["\\])', r"\1", dot[1]).replace("&amp;", "&")
    mermaid = re.fullmatch(
        r'  n0\["LogicalFilter<br>([^"<>&%`]*)"\]', to_mermaid(plan).splitlines()[1]
    )
    assert text not in mermaid[1]
    assert text in re.sub(r"#(\d+);", lambda match: chr(int(match[1])), mermaid[1])


def test_a_line_break_in_a_value_starts_no_statement(library):
    plan = RelBuilder(library).scan("book").filter(col("title") == "a\nb\r\x00\u2028").build()
    assert [len(draw(plan).splitlines()) for draw in (to_dot, to_mermaid)] == [7, 4]
