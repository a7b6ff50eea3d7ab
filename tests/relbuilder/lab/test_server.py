"""What the lab answers, and what it refuses."""

import http.client
import json
import signal
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from relbuilder.lab.examples import EXAMPLES
from relbuilder.shell import main

ENDLESS = """WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n)
    SELECT COUNT(*) FROM n"""
LINK = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document", "Sec-Fetch-User": "?1"}


def request(lab, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(urlsplit(lab).netloc)
    token = {"X-Token": urlsplit(lab).query.removeprefix("token=")} if method == "POST" else {}
    connection.request(method, path, body, token | (headers or {}))
    with connection.getresponse() as response:
        content = response.read()
    connection.close()
    return response, content


def ask(lab, name, **question):
    return json.loads(request(lab, "POST", f"/api/{name}", json.dumps(question))[1])


@pytest.mark.parametrize("text", EXAMPLES.values(), ids=list(EXAMPLES))
def test_each_example_works_in_each_view(sample_lab, text):
    result = ask(sample_lab, "plan", text=text)["operators"][-1]["rows"]["cells"]
    assert result and ask(sample_lab, "optimizer", text=text)["steps"]
    forms = {x["title"]: x["text"] for x in ask(sample_lab, "translations", text=text)["forms"]}
    for title in ("Algebra", "Algebra in words", "SQL", "Builder code"):
        rows = ask(sample_lab, "rows", text=forms[title])["rows"]["cells"]
        assert sorted(rows, key=str) == sorted(result, key=str)


def test_operators_that_a_query_implies_are_named_in_words(sample_lab):
    operators = ask(sample_lab, "plan", text="π title (loan ⋈ book ⋈ reader)")["operators"]
    assert {"π book_id only once", "δ no duplicates"} <= {x["label"] for x in operators}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", **LINK, "Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
def test_other_sites_are_refused(sample_lab, headers, status):
    assert request(sample_lab, "POST", "/api/setup", "{}", headers)[0].status == status
    assert request(sample_lab, "GET", "/", None, headers)[0].status == status


@pytest.mark.parametrize("token", ["", "0" * 48, "é"])
def test_a_question_needs_the_token(sample_lab, token):
    response, content = request(sample_lab, "POST", "/api/setup", "{}", {"X-Token": token})
    assert (response.status, list(json.loads(content))) == (403, ["error"])


def test_a_link_on_another_site_opens_the_page_and_nothing_else(sample_lab):
    headers = {"Sec-Fetch-Site": "cross-site", **LINK}
    response, _ = request(sample_lab, "GET", "/", None, headers)
    assert response.status == 200
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert request(sample_lab, "POST", "/api/setup", "{}", headers)[0].status == 403


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/plan", "[1]", 400),
        ("/api/plan", '{"text": 1}', 400),
        ("/api/plan", '{"without": "x"}', 400),
        ("/api/plan", "[" * 100_000, 400),
        ("/api/plan", [b" " * (4 << 20), b"{}"], 413),
        ("/api/_read", "{}", 404),
        ("/../server.py", None, 404),
    ],
    ids=range(7),
)
def test_malformed_requests(sample_lab, path, body, status):
    assert request(sample_lab, "POST" if body else "GET", path, body)[0].status == status


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM book",
        "DROP TABLE book",
        "SELECT 1; DELETE FROM book",
        "WITH gone AS (DELETE FROM book RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM book",
        "EXPLAIN ANALYZE DELETE FROM book",
        r"\sqlexec_{DELETE FROM book};",
        'b.scan("book").execute()',
    ],
)
def test_it_only_reads(sample_lab, text):
    assert all("error" in ask(sample_lab, name, text=text) for name in ("plan", "rows"))
    assert ask(sample_lab, "rows", text="book")["rows"]["count"] == 10


@pytest.mark.parametrize(
    "text", ["SELECT * FROM '{}'", "SELECT * FROM read_csv('{}')", 'b.scan("t", data="{}")']
)
def test_it_reads_no_file_that_it_was_not_given(sample_lab, tmp_path, text):
    (path := tmp_path / "private.csv").write_text("a\n1\n")
    assert "error" in ask(sample_lab, "rows", text=text.format(path))


def test_values_keep_their_digits(sample_lab):
    rows = ask(sample_lab, "rows", text="SELECT 9007199254740993, 1.50, NULL, 'NULL'")["rows"]
    assert rows["cells"] == [["9007199254740993", "1.50", None, "NULL"]]


def test_rows_and_time_are_bounded(pets_lab):
    assert "more than 4 s" in ask(pets_lab, "plan", text=ENDLESS)["error"]["message"]
    rows = ask(pets_lab, "plan", text="pets")["operators"][-1]["rows"]
    assert (len(rows["cells"]), rows["count"]) == (2, 3)


def test_a_quick_query_with_an_endless_part_shows_its_result(pets_lab):
    text = f"SELECT name FROM (SELECT *, ({ENDLESS}) AS unused FROM pets) WHERE age = 2"
    *parts, result = ask(pets_lab, "plan", text=text)["operators"]
    assert result["rows"]["cells"] == [["Rex"]]
    assert not any(part["rows"] for part in parts)


def test_the_reference_stays_on_the_server(pets_lab):
    texts = ("pets", "π name (pets)", "π name (σ age > 3 (pets))", "π (")
    grades = [ask(pets_lab, "grade", text=text, exercise="2b") for text in texts]
    assert [grade.get("verdict") for grade in grades] == ["wrong", "wrong", "right", None]
    assert "hidden_reference" not in str([ask(pets_lab, "setup"), grades])


def test_it_listens_on_loopback_and_stops_with_its_worker(start_lab):
    with start_lab() as (process, address):
        assert ask(address, "check", text="book") == {"language": "algebra"}
        lab = psutil.Process(process.pid)
        assert {x.laddr.ip for x in lab.net_connections()} == {"127.0.0.1"}
        [worker] = lab.children()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert not worker.is_running()


def test_faults_stop_it_from_starting(tmp_path, capsys):
    (sheet := tmp_path / "sheet.md").write_text("## 1. Titles\n```\nπ titel (book)\n```\n")
    assert main(["lab", "--port", "0", "--exercises", str(sheet)]) == 1
    assert 'the reference of exercise 1: no column "titel"' in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["lab", "--port", str(taken.getsockname()[1])]) == 1
    assert "cannot listen on port" in capsys.readouterr().err
