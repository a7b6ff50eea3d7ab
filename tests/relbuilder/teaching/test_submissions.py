import bz2

import pytest

from relbuilder.teaching import COURSE, Sheet, load_exercises
from relbuilder.teaching.submissions import read_submissions


def read(folder, files, sheet=COURSE):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = read_submissions(folder, sheet)
    answers = {
        student: {id: answer.problem or answer.text for id, answer in own.items()}
        for student, own in found.answers.items()
    }
    return answers, found.notes


@pytest.mark.parametrize(
    "name",
    [
        *("ada/2.sql", "ada/Q2.RA", "ada/ex02.py", "ada/Exercise 2.txt", "ada/2.sql.txt"),
        *("ada/week3/2.sql", "ada/lovelace_q2.sql", "ada_2.sql", "ada - exercise 2.ra"),
    ],
)
def test_a_file_is_named_for_its_exercise(tmp_path, name):
    assert read(tmp_path, {name: "book\n"}) == ({"ada": {"2": "book"}}, [])


@pytest.mark.parametrize(
    "start",
    [
        *("-- Exercise {}\n", "-- {}\n", "# Q{}: a title\n", "/* {}. */\n", "// task {}\n"),
        *("--- {}) ---\n", "-- {}. A title\n", "Question {}:\n", "{}) ", "{}.\n"),
    ],
)
def test_a_file_has_a_line_before_each_answer(tmp_path, start):
    text = f"Ada Lovelace\n{start.format(1)}book\n\n{start.format(12)}author\n"
    assert read(tmp_path, {"ada.txt": text}) == ({"ada": {"1": "book", "12": "author"}}, [])


def test_what_only_looks_like_such_a_line_stays_in_its_answer(tmp_path):
    answer = "-- 1. Find them\n-- 3 tables\n-- 2. Count them\nSELECT (\n4)"
    files = {"ada.sql": f"-- Exercise 1\n{answer}\n-- Exercise 2\nbook", "ben/1.sql": answer}
    assert read(tmp_path, files)[0] == {"ada": {"1": answer, "2": "book"}, "ben": {"1": answer}}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be", "utf-32-le"]
)
def test_any_encoding(tmp_path, encoding):
    text = "## 1\r\nMy answer:\r\n```\r\nπ title (book)\r\n```\r\n"
    assert read(tmp_path, {"ada.md": text.encode(encoding)})[0] == {"ada": {"1": "π title (book)"}}


def test_a_compressed_file_does_not_get_round_the_limit_of_size(tmp_path):
    answers, _ = read(tmp_path, {"ada/1.sql": bz2.compress(b"x" * 2_000_000), "ada/2.ra": "book"})
    assert answers == {"ada": {"1": "the file is compressed, and not text", "2": "book"}}


def test_with_one_exercise_a_file_is_its_answer(tmp_path):
    files = {"student_1.sql": "book", "ben/mine.ra": "author"}
    answers, _ = read(tmp_path, files, Sheet("", COURSE.exercises[:1]))
    assert answers == {"ben": {"1": "author"}, "student_1": {"1": "book"}}


def test_nothing_is_dropped_or_chosen_in_silence(tmp_path):
    (tmp_path / "cy").mkdir()
    (tmp_path / "cy" / "1.sql").symlink_to(tmp_path / "ada" / "1.sql")
    files = {
        **{"ada/1.sql": "book", "ada/1.ra": "author", "ada/2.sql": "-- to do", "ada/2.ra": "book"},
        **{"ada/3.sql": "x" * 2_000_000, "ada/.DS_Store": "", "__MACOSX/ada/._1.sql": ""},
        **{"ben.sql": "book", "dev.sql": "-- Exercise 99\nbook", "eve.pdf": ""},
    }
    answers, notes = read(tmp_path, files)
    assert answers.pop("ada") == {
        "1": "there are 2 different answers, in ada/1.ra and ada/1.sql",
        "2": "book",
        "3": "the file has over 1,000,000 bytes",
    }
    assert answers == {"ben": {}, "cy": {}, "dev": {}}
    assert [note.partition(":")[0] for note in notes] == [
        "ben.sql",
        "cy/1.sql",
        "dev.sql",
        "eve.pdf",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("π name (σ born > 1 (author))", "cp1253"),
        ("π name (sigma born ≥ 1 (author))", "mac_roman"),
        ("SELECT 'Köln'", "mac_roman"),
        ("SELECT 'Köln', 'Gijón'", "cp1252"),
    ],
)
def test_the_references_and_operators_tell_the_code_page(tmp_path, text, encoding):
    (tmp_path / "1.sql").write_text("SELECT 'Köln'", "utf-8")
    files = {"ada/1.sql": text.encode(encoding), "ben/1.sql": "SELECT 'Ko\u0308ln'"}
    answers, _ = read(tmp_path / "answers", files, load_exercises(tmp_path / "1.sql"))
    assert answers == {"ada": {"1": text}, "ben": {"1": "SELECT 'Köln'"}}


def test_the_number_of_a_download_or_of_a_step_is_no_exercise(tmp_path):
    steps = "-- 1. Select\n-- 3. Project\nbook"
    files = {"ada/Aufgabe 2 (1).sql": "book", "ben.sql": f"-- Exercise 2\n{steps}"}
    assert read(tmp_path, files)[0] == {"ada": {"2": "book"}, "ben": {"2": steps}}
