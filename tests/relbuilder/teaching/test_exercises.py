import pytest

from relbuilder import OperationalError, ProgrammingError
from relbuilder.teaching import load_exercises, parse_exercises

SHEET = """\
# Week 3
Language: algebra
References: loan.book_id -> book.book_id

## Part A
- **Order:** ignore

### Exercise 1: Títles
List them, as in

```
title
```
Hint: project.
```ra
π title (book)
```

## 2b) Genres
language: any
~~~
  # not a heading
  b.scan("book")
~~~
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_sheet(tmp_path, encoding, newline):
    (tmp_path / "week.md").write_text(SHEET, encoding, newline=newline)
    sheet = load_exercises(tmp_path / "week.md")
    keys = {"loan.book_id": "book.book_id"}
    assert sheet.title == "Week 3"
    assert [(x.id, x.title, x.hint) for x in sheet] == [
        ("1", "Títles", "project."),
        ("2b", "Genres", ""),
    ]
    assert sheet[1].question == "List them, as in\n\n```\ntitle\n```"
    assert sheet[1].options == {"language": "algebra", "order": False, "references": keys}
    assert sheet["2B"].options == {"language": None, "references": keys}
    assert sheet["2b"].reference == '# not a heading\nb.scan("book")'


def test_a_folder_of_references(tmp_path):
    for name in ("q10.sql", "q9.ra", "notes.txt"):
        (tmp_path / name).write_text("book")
    assert [x.id for x in load_exercises(tmp_path)] == ["q9", "q10"]
    assert [x.id for x in load_exercises(tmp_path / "q9.ra")] == ["q9"]
    with pytest.raises(OperationalError, match=r"q8\.ra"):
        load_exercises(tmp_path / "q8.ra")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Just words", "no exercise"),
        ("## 1. A\nSELECT 1\n## 2. B\n```\nbook\n```", r"no reference answer \(line 1"),
        ("## 1. A\n```\nbook", r"never ends \(line 2"),
        ("## 1\n```\nbook\n```\n## 1\n```\nbook\n```", r"two exercises .* \(line 5"),
        ("## 1\nOrder: ignor\n```\nbook\n```", 'did you mean "ignore"'),
        ("References: loan to book", "not a foreign key"),
    ],
)
def test_a_mistake_in_a_sheet(text, words):
    with pytest.raises(ProgrammingError, match=words):
        parse_exercises(text)
