"""Damages valid inputs at random, and reports each error that is not ours or is an InternalError.

    python tests/long/fuzz.py [TARGET ...] [--count 5000] [--seed 0]

Besides the inputs below, it damages every query that it finds in the tests and the docs.
"""

# ruff: noqa: E501

import argparse
import ast
import collections
import contextlib
import copy
import functools
import json
import random
import re
import signal
import tempfile
import traceback
from pathlib import Path

from relbuilder import (
    Error,
    InternalError,
    connect,
    to_algebra,
    to_json,
    to_python,
    to_sql,
    to_substrait,
)
from relbuilder.algebra import is_algebra, is_complete, read_datasets
from relbuilder.model.syntax import BadSyntax, parse_json, parse_yaml
from relbuilder.sample import connect_sample

ROOT = Path(__file__).resolve().parents[2]
SECONDS_FOR_ONE = 4

SQL = [
    "WITH RECURSIVE t(n) AS (VALUES 1 UNION SELECT n % 3 + 1 FROM t) TABLE t",
    "SELECT TRIM(BOTH 'x' FROM title), price::INT, INTERVAL '1-2' YEAR TO MONTH FROM book",
    "SELECT * FROM book PIVOT (SUM(price) AS s FOR genre IN ('a' AS x, 'b')) AS p",
    "SELECT * FROM book UNPIVOT (v FOR k IN (book_id, published AS 'y'))",
    "SELECT * FROM UNNEST(ARRAY[1, 2]) WITH ORDINALITY AS u(a, b), LATERAL (SELECT a)",
    "SELECT SUM(price) FILTER (WHERE TRUE) OVER (w ROWS 1 PRECEDING) FROM book WINDOW w AS ()",
    "SELECT JSON_OBJECT(KEY 'a' VALUE 1 NULL ON NULL), MAP[1, 2][1], ROW(1 AS a).a",
    "SELECT * FROM book MATCH_RECOGNIZE (MEASURES a.price AS p PATTERN (a+ b{1,2}) DEFINE a AS TRUE)",
    "SELECT genre, COUNT(DISTINCT price) FROM book WHERE published IN (1, 2) OR price > 1.5 GROUP BY ROLLUP (genre) ORDER BY 2 DESC LIMIT 3",
    "SELECT name FROM author a LEFT JOIN book USING (author_id) WHERE born > ALL (SELECT stars FROM loan WHERE stars < a.born)",
    "SELECT CASE WHEN name LIKE 'a%' THEN joined + INTERVAL '1' DAY END, EXTRACT(YEAR FROM joined) FROM reader EXCEPT SELECT NULL, 1",
    "MERGE INTO book b USING author a ON a.born = b.book_id WHEN MATCHED THEN UPDATE SET genre = DEFAULT WHEN NOT MATCHED THEN INSERT (title) VALUES ('x')",
    "CREATE TABLE IF NOT EXISTS t (a DECIMAL(3, 1) DEFAULT 1 CHECK (a > 0), PRIMARY KEY (a)) AS SELECT 1",
    "CREATE UNIQUE INDEX i ON book (title DESC)",
    "DELETE FROM book AS b USING author WHERE b.price IN (SELECT 1) OR 1 = ANY (1, 2)",
]
ALGEBRA = [
    "π title, price * 2 → twice (σ price > 20 ∧ ¬(genre = 'a') (book ⋈ author))",
    "R = ρ a(id, who, land, year) (author)\nτ who desc (R ⟕ id = author_id book)",
    "use bags; γ genre grouping sets ((genre), ()); count(distinct price) → n (book)",
    "π reader_id, book_id (loan) ÷ π book_id (book) ∪ { a:number\n 1\n 2 }",
    r"Dear :- \select_{price > 25} book; \aggr_{genre: count(title)} Dear;",
    "π cast(price as DECIMAL(4, 1)), rank() over (partition by genre order by price) (book)",
]
DATA_SETS = [
    """group: Orchard
description[[ Trees, and when they were planted. ]]
category@en: fruit
exampleRelAlg - { π planted (Pears) }
exampleSql - { SELECT * FROM Tree }
Tree = {
  id:number, kind:string, planted:date, ripe:boolean
  1, pear, 2019-03-30, true
  2.5, 'crab apple', null, false
}
Pears = σ kind = 'pear' (Tree) -- a view
group: Other
R = { R.a b:INTEGER
  "x" 1 }
"""
]
FILES = {"emp.csv": "ID:int,PAY,ROWTIME\n1,2.5,2024-01-02 10:00:00\n", "dept.json": '[{"ID": 1}]'}
MODEL = """
version: 1.0
defaultSchema: S
materializationFolder: stored
schemas:
- name: S
  type: custom
  factory: folder
  operand: {directory: data, flavor: FILTERABLE, nulls: ['', NA], skip: 0, decimal: '.'}
  path: [M, [M, N]]
  cache: false
  tables:
  - {name: V, type: view, sql: [SELECT id, pay, FROM emp], columns: [A, B], path: [S]}
  materializations:
  - {view: W, table: T, sql: 'SELECT id, COUNT(*) AS n FROM emp GROUP BY id', maxStaleness: 1 day}
  lattices:
  - name: STAR
    sql: SELECT 1 FROM emp
    defaultMeasures: [{agg: count}]
    tiles: [{dimensions: [ID], measures: [{agg: sum, args: PAY}]}]
- name: M
  type: map
  schemas: [{name: N, autoLattice: true}]
  functions: [{name: ALG, className: relbuilder.algebra.is_algebra, volatile: false}]
  tables:
  - name: R
    factory: rows
    operand: {columns: ['A:DECIMAL(6, 2)', {name: B, type: DATE}, C], rows: [[1.5, 2024-12-01, [1]], {A: 2}]}
  - name: F
    factory: file
    operand: &file {file: emp.csv, delimiter: ',', quote: '"', header: true, encoding: utf-8, pad: true, skip_footer: 0, date_format: '%Y', types: {PAY: double}}
  - {name: J, factory: file, operand: {file: dept.json, map_column: false}, columns: ['ID:INTEGER']}
  - {name: E, factory: stream, stream: {stream: true}, operand: {file: emp.csv, time: ROWTIME, lateness: 5, follow: false}}
"""
#: A model may import any Python, and read any file or server. These alone are let through.
IMPORTS = ("folder", "file", "rows", "stream", "relbuilder.algebra.is_algebra")
LEADS_ELSEWHERE = re.compile(r"(?i)[/~$]|\.\.|jdbc|url")

ODD_WORDS = (
    *("0", "-1", "2147483648", "9" * 40, "1e999", ".5", "NULL", "''", "'%\\'", "'é\0'", "?", "*"),
    *("'", '"', "`", "\\", "\0", "\ud800", "²", "İ", "--", "/*", ";", "()", "[]", "{", "\n"),
)
ODD_VALUES = (None, True, 0, 1, -1, 10**30, 1.5, "", "x", "\0", "\ud800", [], [[]], [None], {})
WORD = re.compile(r"\s*(?:'[^'\n]*'|\d+(?:\.\d+)?|\w+\(?|[<>=!|:-]{2}|\S)")


def kind_of(word):
    first = word.lstrip()[0]
    if word.endswith("(") and first.isalpha():
        return "call"
    if first.isdigit() or first.islower() or first == "'":
        return "value"
    return "keyword" if first.isupper() else first if first in "()[]{}," else "operator"


class Damage:
    """Ways to change one of some inputs, with parts of the others."""

    def __init__(self, chance, inputs):
        self.chance, self.pick, self.inputs = chance, chance.choice, inputs

    def text(self):
        words = WORD.findall(self.pick(self.inputs))
        for _ in range(self.pick([1, 1, 1, 1, 2, 3])):
            others = WORD.findall(self.pick(self.inputs))
            at, start = self.chance.randrange(len(words)), self.chance.randrange(len(others))
            values = [i for i, word in enumerate(words) if kind_of(word) in ("value", "call")]
            at = self.pick([at, self.pick(values or [at])])
            # A word of the same kind often leaves text that parses, and so goes further.
            alike = [word for word in others if kind_of(word) == kind_of(words[at])] or others
            gone, new = self.pick(
                [
                    *[(1, [" ", self.pick(alike)])] * 3,
                    (1, [" ", self.pick(ODD_WORDS[:11])]),
                    (self.pick([0, 1, 1]), [" " + self.pick(ODD_WORDS)]),
                    (self.pick([1, 1, 2, 3, len(words)]), []),
                    (self.pick([0, 1, 3]), others[start : start + self.pick([1, 2, 3, 6])]),
                ]
            )
            words = WORD.findall("".join([*words[:at], *new, *words[at + gone :]])) or ["x"]
        return "".join(words)

    def document(self):
        document = copy.deepcopy(self.pick(self.inputs))
        places = list(places_in(document))
        for _ in range(self.pick([1, 1, 1, 2])):
            holder, key = self.pick(places)
            others = list(places_in(self.pick([document, self.pick(self.inputs)])))
            alike = [(h, k) for h, k in others if k == key] or others
            source, name = self.pick(self.pick([alike, alike, others]))
            value = copy.deepcopy(self.pick([source[name]] * 3 + [self.pick(ODD_VALUES)]))
            if isinstance(holder, dict) and self.chance.random() < 0.2:
                holder.pop(key, None) if self.pick([0, 1]) else holder.update({str(name): value})
            elif type(value) is int and self.chance.random() < 0.3:
                holder[key] = value + self.pick([-1, 1])
            else:
                holder[key] = value
        return document

    def data(self):
        data = bytearray(self.pick(self.inputs))
        for _ in range(self.pick([1, 1, 2])):
            at = self.chance.randrange(len(data))
            flipped = data[at] ^ 1 << self.chance.randrange(8)
            data[at] = self.pick([flipped, self.chance.randrange(12), self.pick(data)])
        return bytes(data[:at] if self.chance.random() < 0.03 else data)


def places_in(document):
    pending = [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            if key not in ("node", "nodes", "format"):
                yield holder, key
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])


@contextlib.contextmanager
def refusal_allowed():
    try:
        yield
    except InternalError:
        raise
    except Error as error:
        str(error)


def run(db, query):
    try:
        with contextlib.closing(db.execute(query)) as cursor:
            return cursor.description and cursor.fetchmany(50)
    finally:
        db.rollback()


def use(db, plan, chance):
    """What a program may do with a plan that it was given."""
    str(plan)
    with refusal_allowed():
        chance.choice([to_sql, to_json, to_algebra, to_python, to_substrait])(plan)
    run(db, plan)


def accepted(attempt, inputs):
    results = []
    for each in inputs:
        with contextlib.suppress(Error):
            results.append(attempt(each))
    return results


def sql(chance, found, dialect=None):
    db = connect_sample(dialect=dialect, engine="python")
    return Damage(
        chance, SQL * (1 + len(found["sql"]) // 30) + found["sql"]
    ).text, functools.partial(run, db)


def algebra(chance, found):
    db = connect_sample(engine="python")

    def attempt(text):
        is_algebra(text), is_complete(text)
        use(db, db.algebra(text), chance)

    return Damage(chance, ALGEBRA + found["algebra"]).text, attempt


def data_sets(chance, found):
    def attempt(text):
        with connect(engine="python") as db:
            group = chance.choice(read_datasets(text + "\n") or [None])
            for table in db.load_dataset(text + "\n", group and group.name).tables:
                run(db, 'TABLE "{}"'.format(table.replace('"', '""')))

    return Damage(chance, DATA_SETS).text, attempt


def stays_here(text, parse):
    try:
        model = parse(text).value
    except BadSyntax:
        return True
    return not any(
        (key in ("factory", "className") and isinstance(value, str | int) and value not in IMPORTS)
        or LEADS_ELSEWHERE.search(f"{key} {value if isinstance(value, str) else ''}")
        for holder, key in places_in([model])
        for value in [holder[key]]
    )


def models(chance, found):
    Path("data").mkdir(exist_ok=True)
    for name, text in FILES.items():
        Path(name).write_text(text), Path("data", name).write_text(text)
    model = parse_yaml(MODEL).value
    values = Damage(chance, [model])
    ways = [
        *[lambda: ("json", parse_json, json.dumps(values.document()))] * 6,
        lambda: ("json", parse_json, Damage(chance, [json.dumps(model)]).text()),
        lambda: ("yaml", parse_yaml, Damage(chance, [MODEL]).text()),
    ]

    def attempt(damaged):
        suffix, parse, text = damaged
        if not stays_here(text, parse):
            raise Error("not tried")
        (path := Path(f"model.{suffix}")).write_text(text, errors="surrogatepass")
        with connect(path, engine="python") as db:
            for table in ("emp", "dept", "v", "w", "m.r", "m.f", "m.j", "metadata.columns"):
                with refusal_allowed():
                    run(db, f"SELECT * FROM {table}")

    return lambda: chance.choice(ways)(), attempt


def plan_json(chance, found):
    db = connect_sample(engine="python")
    plans = accepted(db.plan, SQL + found["sql"])
    plans += accepted(db.optimize, plans[::4])
    damage = Damage(chance, [json.loads(text) for text in accepted(to_json, plans)])
    return lambda: json.dumps(damage.document()), lambda x: use(db, db.from_json(x), chance)


def substrait(chance, found):
    db = connect_sample(engine="python")
    damage = Damage(chance, accepted(lambda x: to_substrait(db.plan(x)), SQL + found["sql"]))
    return damage.data, lambda data: use(db, db.from_substrait(data), chance)


TARGETS = {
    **{x: functools.partial(sql, dialect=x) for x in ("calcite", "postgres", "mysql")},
    **{x.__name__: x for x in (sql, algebra, data_sets, models, plan_json, substrait)},
}


def fuzz(target, count, seed=0, found=None, guard=contextlib.nullcontext):
    """How many inputs were accepted, and an input for each fault. Files go to the working folder."""
    make, attempt = TARGETS[target](
        random.Random(f"{target} {seed}"), found or collections.defaultdict(list)
    )
    taken, faults = 0, {}
    for _ in range(count):
        damaged = make()
        try:
            with guard(), refusal_allowed():
                attempt(damaged)
                taken += 1
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
            ours = [x for x in frames if ".venv" not in x.filename and x.filename != __file__]
            where = " < ".join(f"{Path(x.filename).name}:{x.lineno}" for x in ours[:-4:-1])
            faults.setdefault(f"{type(error).__name__} at {where}", (f"{error!r:.200}", damaged))
    return taken, faults


class TooSlow(BaseException):
    """No `except Exception` on its way can swallow it."""


@contextlib.contextmanager
def time_limit():
    def stop(*_):
        # A query is free to ask for endless rows. It is all that comes before that must be quick.
        is_running = any(x.filename == "<generated>" for x in traceback.extract_stack())
        raise Error("stopped") if is_running else TooSlow

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_ONE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def found_queries():
    """The queries of the tests and docs that suit the sample tables."""
    texts = set()
    for path in ROOT.glob("tests/relbuilder/**/test_*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts |= {node.value, *node.value.splitlines()}
    texts |= set(re.findall("`(.+?)`", (ROOT / "docs/algebra.md").read_text()))
    examples = re.findall(r"\| `([^`]+)` →", (ROOT / "docs/functions.md").read_text())
    texts |= {"SELECT " + text.replace(r"\|", "|") for text in examples}
    db, found = connect_sample(engine="python"), {"sql": [], "algebra": []}
    for text in sorted(x for x in texts if 12 < len(x) < 600):
        with contextlib.suppress(Error):
            if re.match(r"\s*(CREATE|DROP|EXPLAIN|ANALYZE|REFRESH) ", text):
                found["sql"].append(text)
            elif re.match(r"\s*(SELECT|WITH|VALUES|INSERT|UPDATE|DELETE|MERGE) ", text):
                found["sql"] += [text] * bool(db.plan(text))
            elif is_algebra(text):
                found["algebra"] += [text] * bool(db.algebra(text))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options, found, failed = parser.parse_args(), found_queries(), False
    for target in options.targets or TARGETS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            taken, faults = fuzz(target, options.count, options.seed, found, time_limit)
        print(f"{target}: {options.count} inputs, {taken} accepted, {len(faults)} kinds of fault")
        for fault, (message, damaged) in faults.items():
            print(f"  {fault}\n    {message}\n    {damaged!r}", flush=True)
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    raise SystemExit(main())
