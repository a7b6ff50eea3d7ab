import contextlib
import copy
import datetime
import json
import random
import runpy
import uuid
from decimal import Decimal
from pathlib import Path

import attrs
import pytest

from planner import nodes
from planner.nodes import Filter, Project, RelNode, Union
from relbuilder import (
    Error,
    NotSupportedError,
    ProgrammingError,
    RelBuilder,
    connect,
    lit,
    to_json,
)
from relbuilder.plan_json.classes import CLASSES, fields_of
from relbuilder.plan_json.functions import read_function, write_function
from relbuilder.sample import connect_sample
from rex import nodes as rex_nodes
from rex import types
from rex.functions.table import FUNCTIONS, Computed
from rex.interning import node
from rex.values import Months

HERE = Path(__file__).parent
QUERIES = [
    "SELECT title FROM book WHERE published IN (1813, 1949) OR published > 2000 ORDER BY 1 LIMIT 3",
    """SELECT genre, COUNT(DISTINCT price) FILTER (WHERE price > 1.50), SUM(price)
       FROM book GROUP BY ROLLUP (genre)""",
    """SELECT name FROM author a WHERE EXISTS (SELECT 1 FROM book WHERE author_id = a.author_id)
       AND born > ALL (SELECT stars FROM loan WHERE stars > 0)""",
    """SELECT lent + INTERVAL '1' MONTH, EXTRACT(YEAR FROM lent), SUM(stars) OVER (
       PARTITION BY reader_id ORDER BY lent, book_id ROWS 1 PRECEDING) FROM loan""",
    """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3)
       SELECT i, x FROM n, UNNEST(ARRAY[i, 2]) AS u (x)""",
    """SELECT name || '!', CASE WHEN born < 1900 THEN 1e0 END FROM author a
       LEFT JOIN book b ON a.author_id = b.author_id EXCEPT SELECT title, 2 FROM book""",
]
NOT_RUN = [
    "SELECT RAND(), RAND(), NULL + NULL, CAST(? AS INTEGER) FROM book TABLESAMPLE BERNOULLI (12.5)",
    "SELECT TRANSFORM(ARRAY[1], x -> x + 1), MAP['a', ROW(1, 2)]",
    "UPDATE book SET price = price * 2 WHERE genre = 'x'",
    """SELECT * FROM loan MATCH_RECOGNIZE (ORDER BY lent MEASURES LAST(up.stars) AS top
       PATTERN (low up+ | low) DEFINE up AS up.stars > PREV(up.stars))""",
]


@pytest.fixture(scope="module")
def sample():
    return connect_sample(engine="python")


@pytest.mark.parametrize("sql", QUERIES)
def test_logical_and_physical_plans_come_back_equal(db, sql):
    for plan in (db.plan(sql), db.optimize(sql)):
        assert db.from_json(to_json(plan)) == plan


@pytest.mark.parametrize("sql", NOT_RUN)
def test_rarer_operators_come_back_equal(sample, sql):
    assert sample.from_json(to_json(sample.plan(sql)).encode()) == sample.plan(sql)


def test_random_queries_come_back_equal():
    queries, db = runpy.run_path(HERE.parent / "random_queries.py"), connect(engine="python")
    db.executescript(";".join(queries["random_tables"](0)))
    for seed in range(25):
        plan = db.plan(queries["random_query"](seed).sql)
        for each in (plan, db.optimize(plan)):
            assert db.from_json(to_json(each)) == each


def test_every_kind_of_value_is_kept_exactly(sample):
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 456)
    values = [None, True, 2**62 + 1, -0.0, 0.1, float("nan"), float("inf"), Decimal("1.500")]
    values += ['"\\\n\ud800é ', b"\0\xff", moment, moment.date(), moment.time(), Months(-14)]
    values += [moment.replace(tzinfo=datetime.UTC), datetime.timedelta(-9, 0, 1), uuid.UUID(int=7)]
    plan = RelBuilder(sample).scan("book").project(*map(lit, values)).build()
    text, before = to_json(plan), [repr(x.value) for x in plan.exprs]
    json.loads(text, parse_constant=pytest.fail, parse_float=pytest.fail)
    assert [repr(x.value) for x in sample.from_json(text).exprs] == before


def test_deep_and_shared_plans_stay_flat(sample):
    plan = sample.plan("SELECT * FROM book")
    for _ in range(40):
        plan = Union((plan, plan), True)
    for _ in range(1500):
        plan = Filter(plan, rex_nodes.TRUE)
    assert to_json(plan).count("\n") < 1560
    assert sample.from_json(to_json(plan)) is plan


def test_every_function_can_be_named_even_with_bare_nulls():
    for function in {x for overloads in FUNCTIONS.values() for x in overloads}:
        for count in range(5):
            if isinstance(function, Computed) and function.parameters(count) is not None:
                assert read_function(write_function(function, [types.NULL] * count), {}) is function


def test_every_operator_and_expression_has_a_place_in_the_format():
    declared = [*vars(nodes).values(), *vars(rex_nodes).values()]
    bases = (RelNode, rex_nodes.RexNode)
    classes = {x for x in declared if isinstance(x, type) and issubclass(x, bases)}
    assert classes - {*CLASSES.values()} == {*bases, nodes.SetOp}


def current_fields():
    def default(value):
        if value is attrs.NOTHING:
            return "required"
        is_part = isinstance(value, rex_nodes.Bound)
        return repr(value.field_values() if is_part else value)

    return {
        name: {key: default(field.default) for key, field in fields_of(cls).items()}
        for name, cls in CLASSES.items()
    }


# The files in version_1/ are never written again. If one fails, teach the reader the old form.
def test_the_names_and_defaults_of_version_1_still_hold():
    now = current_fields()
    for name, fields in json.loads((HERE / "version_1/fields.json").read_text()).items():
        assert fields.items() <= now[name].items(), name
        assert "required" not in [now[name][key] for key in now[name] if key not in fields], name


@pytest.mark.parametrize("path", sorted(HERE.glob("version_1/plan_*.json")), ids=lambda x: x.stem)
def test_plans_stored_by_version_1_open_and_run(sample, path):
    plan = sample.from_json(path.read_text())
    assert str(plan) == path.with_suffix(".txt").read_text(encoding="utf-8").rstrip("\n")
    if (number := int(path.stem.removeprefix("plan_"))) < len(QUERIES):
        rows, expected = (sample.execute(x).fetchall() for x in (plan, QUERIES[number]))
        assert sorted(rows, key=repr) == sorted(expected, key=repr)


def test_a_users_function_is_found_by_name():
    def twice(x: int) -> int:
        return 2 * x

    def spelled(x: int) -> str:
        return str(x)

    first, second = connect(), connect()
    first.register_function(twice)
    text = to_json(first.plan("SELECT twice(21)"))
    with pytest.raises(ProgrammingError, match=r"no function TWICE.*register_function"):
        second.from_json(text)
    second.register_function(twice)
    assert second.execute(second.from_json(text)).fetchall() == [(42,)]
    second.register_function(spelled, "twice")
    with pytest.raises(ProgrammingError, match=r"TWICE gave BIGINT .* now gives VARCHAR"):
        second.from_json(text)


def test_a_table_must_still_fit():
    db = connect()
    db.register("t", [{"a": 1}])
    text = to_json(db.plan("SELECT (SELECT MAX(a) FROM t)"))
    db.register("t", [{"a": "one"}])
    with pytest.raises(ProgrammingError, match='"t" has changed since'):
        db.from_json(text)
    with pytest.raises(ProgrammingError, match='no table "t"'):
        connect().from_json(text)


def test_only_plans_of_built_in_operators_are_written(sample):
    @node
    class Mine(Project):
        pass

    with pytest.raises(NotSupportedError, match="cannot write a Mine"):
        to_json(Mine(*sample.plan("SELECT title FROM book").field_values()))
    with pytest.raises(ProgrammingError, match="expected a plan, not a str"):
        to_json("SELECT 1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2, and this release reads 1"),
        ("relbuilder-plan", "other", "not a plan"),
        ("\n]}", "", "damaged: Expecting"),
        ('"Filter"', '"os.system"', 'no kind of node "os.system"'),
        ('"condition"', '"conditoin"', 'did you mean "condition"'),
        ('"index": 4', '"index": 99999999999', "not an ordinal"),
        ('"index": 4', '"index": 1', "reads .1 as INTEGER"),
        ('"value": 1900', '"value": {"date": "soon"}', "is not a value"),
        ('"name": ">"', '"name": "$SEARCH"', "a Sarg is the second operand"),
        ('"name": ">"', '"name": "eval"', 'no function "eval"'),
    ],
)
def test_damage_is_named(sample, old, new, message):
    text = to_json(sample.plan("SELECT * FROM book WHERE published > 1900"))
    assert old in text
    with pytest.raises(ProgrammingError, match=message):
        sample.from_json(text.replace(old, new))


def damaged(document, pick):
    """The document with one value replaced, or one entry removed."""
    document = copy.deepcopy(document)
    holder = pick(document["nodes"])
    key = pick([key for key in holder if key != "node"])
    while isinstance(holder[key], list | dict) and holder[key] and pick([0, 1, 1]):
        holder = holder[key]
        key = pick(list(holder) if isinstance(holder, dict) else range(len(holder)))
    other = copy.deepcopy(pick(list(pick(document["nodes"]).values())))
    junk = pick([None, True, -1, 10**30, 1.5, "", "ROW", [], [[]], {}, pick(list(CLASSES))])
    holder[key] = pick([other, junk, pick(range(len(document["nodes"])))])
    if pick(range(8)) == 0:
        del holder[key]
    return json.dumps(document)


def test_damage_raises_only_our_errors(sample):
    pick, refused = random.Random(0).choice, 0
    documents = [json.loads(to_json(sample.plan(sql))) for sql in QUERIES + NOT_RUN]
    for _ in range(800):
        try:
            plan = sample.from_json(damaged(pick(documents), pick))
        except ProgrammingError:
            refused += 1
        else:
            assert str(plan)
            with contextlib.suppress(Error):
                sample.optimize(plan)
    assert refused > 600


@pytest.mark.parametrize(
    ("value", "type"),
    [("ROUND(born, 1)", "price + 1e0"), ("born + 1", "name"), ("ROW(born, 1)", "ROW(born)")],
)
def test_a_call_cannot_be_given_a_type_that_it_does_not_compute(sample, value, type):
    plan = sample.plan(f"SELECT {value}, {type} FROM author, book")
    call, other = plan.exprs
    text = to_json(Project(plan.input, (call.replace(type=other.type),), ("x",)))
    with pytest.raises(ProgrammingError, match=r"gives .* here, not"):
        sample.from_json(text)
