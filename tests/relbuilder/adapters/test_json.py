import json
from datetime import date
from decimal import Decimal

import pytest

from relbuilder import DataError, ProgrammingError, connect
from relbuilder.adapters import JsonTable
from relbuilder.adapters.json import records

RECORDS = [
    {"id": 1, "name": 'Zoë "}{" \\', "tags": ["a", None], "at": {"x": 1, "ok": True}},
    {"name": "", "id": 2, "tags": [], "at": {"x": -2.5}, "parts": [{"n": 1}, {"m": "z"}]},
    {"id": 3},
]
ROW_TYPE = (
    "RecordType(BIGINT id, VARCHAR name, VARCHAR ARRAY tags, RecordType(DOUBLE x, BOOLEAN ok) at,"
    " RecordType(BIGINT n, VARCHAR m) ARRAY parts)"
)
ROWS = [
    (1, 'Zoë "}{" \\', ["a", None], (1.0, True), None),
    (2, "", [], (-2.5, None), [(1, None), (None, "z")]),
    (3, None, None, None, None),
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "lines": LINES,
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "CRLF and empty lines": "\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "comments": f"/* a\n[b] */ // c\n{json.dumps(RECORDS)} // d",
    "a last comma": json.dumps(RECORDS)[:-1] + ",]",
    "byte-order mark": LINES.encode("utf-8-sig"),
    "array with a byte-order mark": json.dumps(RECORDS).encode("utf-8-sig"),
    "UTF-16": LINES.encode("utf-16"),
    "UTF-16 with no mark": LINES.encode("utf-16-be"),
    "Windows-1252": LINES.encode("cp1252"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        path = tmp_path / "data.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return JsonTable(path, **options)

    return save


def column(*values):
    return "".join(f'{{"x": {value}}}\n' for value in values)


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_gives_the_clean_rows(way, saved, read_every_way, monkeypatch):
    table = saved(SAVED[way])
    assert str(table.row_type) == ROW_TYPE
    assert read_every_way(table) == ROWS
    for size in range(1, 40):
        monkeypatch.setattr(records, "_BLOCK_SIZE", size)
        assert list(table.scan()) == ROWS


@pytest.mark.parametrize("way", ["lines", "array"])
def test_duckdb_scans_a_regular_file_itself(way, saved):
    assert "read_json" in saved(SAVED[way]).duckdb_query()


@pytest.mark.parametrize(
    ("written", "type", "values"),
    [
        ([2**63 - 1, -(2**63)], "BIGINT", [2**63 - 1, -(2**63)]),
        ([10**30 + 1, 1], "DECIMAL(38, 0)", [10**30 + 1, 1]),
        ([2**53 + 1, 0.5], "DECIMAL(18, 1)", [2**53 + 1, Decimal("0.5")]),
        (["12345678901234567.89"], "DECIMAL(38, 2)", [Decimal("12345678901234567.89")]),
        (
            [0.1 + 0.2, 1, "0.00012345678901234567"],
            "DOUBLE",
            [0.1 + 0.2, 1, 0.00012345678901234567],
        ),
        (["1e3", "-Infinity"], "DOUBLE", [1000, float("-inf")]),
        (['"007"', '"2024-01-02"'], "VARCHAR", ["007", "2024-01-02"]),
        (["null"], "VARCHAR", [None]),
        (["[]", "[[1], null]"], "BIGINT ARRAY ARRAY", [[], [[1], None]]),
        (["{}", "null"], "(VARCHAR NOT NULL, VARCHAR) MAP", [{}, None]),
    ],
)
def test_a_column_gets_the_type_that_loses_nothing(written, type, values, saved, read_every_way):
    table = saved(column(*written))
    assert str(table.row_type.types[0]) == type
    assert [x for (x,) in read_every_way(table)] == values


def test_a_surprise_on_row_60_000_counts(saved, read_every_way):
    rows = read_every_way(saved(column(*[2] * 59_999) + '{"x": 2.7, "late": true}'))
    assert repr((rows[0], rows[-1])) == "((2.0, None), (2.7, True))"


def test_objects_whose_keys_are_data_are_maps(saved, read_every_way, monkeypatch):
    monkeypatch.setattr(records, "_BLOCK_SIZE", 4000)
    table = saved(column('{"a": 0.5}', *[f'{{"k{n}": {n}}}' for n in range(1100)]))
    assert read_every_way(table)[:3] == [({"a": 0.5},), ({"k0": 0},), ({"k1": 1},)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column(1, 2, '"3"'), "line 3: record 3: in \"x\", '3' is not a number.*'varchar'"),
        ('[{"x": {"y": [1]}}, {"x": {"y": [2, true]}}]', "line 1: record 2: in \"x.y\", 'true'"),
        (column(1, 10**38), "line 2.*no type that holds every number"),
        (column(2**53 + 1, "1e-3"), "no type that holds every number"),
        (column(1, "1e999"), "line 2.*too large for a DOUBLE"),
        (column("9" * 5000), "thousands of digits"),
        (column('"a"', '"\\ud800"'), "line 2.*half of a character"),
        (column("[" * 40 + "]" * 40), "nested more than 32 deep"),
        (column("[" * 100_000), "nested too deeply"),
        ('{"x": 1}\n{"x": 1, "x": 2}', 'line 2.*the key "x" twice'),
        ('{"x": 1}\n{"x": oops}\n{"x": 1}', "line 2: this is not JSON.*oops"),
        ('{"x": 1}\n{"x": 2', "line 2.*has no end"),
        ('[{"x": 1},\n{"x": 2}', "the array has no end"),
        ('[{"x": 1}\n{"x": 2}]', "line 2: expected a comma"),
        ('[{"x": 1}] [', "expected nothing more"),
        ("[1, 2]", "expected an object, not '1, 2]'"),
        (b"\0\0\0\0\1", "this is not text"),
        ("[]", "columns are unknown"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_file_is_an_error(text, message, saved):
    with pytest.raises(DataError, match=message):
        _ = saved(text).row_type


def test_types_can_be_declared(saved, read_every_way):
    text = '{"d": "25.01.2024", "p": 19.9, "any": 1.50}\n{"p": "2", "any": {"a": [null, "é"]}}'
    table = saved(text, types={"d": "date", "p": "decimal(5,2)", "any": "varchar"})
    rows = [(date(2024, 1, 25), Decimal("19.90"), "1.50"), (None, 2, '{"a":[null,"é"]}')]
    assert read_every_way(table) == rows
    with pytest.raises(DataError, match=r"line 2: cannot read '2\.5'"):
        _ = saved(column(1, 2.5), types={"x": "int"}).row_type
    with pytest.raises(ProgrammingError, match='no column "y"'):
        _ = saved(column(1), types={"y": "int"}).row_type
    assert list(saved("[]", types={"x": "int"}).scan()) == []


def test_odd_keys_read_the_same_on_both_engines(saved, engine):
    db = connect(engine=engine)
    for keys in (["a", "A", ""], ["it's", 'b"c', "a.b", "$", "x y"]):
        inner = dict(zip(keys, range(9), strict=False))
        db.register("t", saved(json.dumps({**inner, "in": inner})))
        values = tuple(inner.values())
        assert db.execute("SELECT * FROM t").fetchall() == [(*values, values)]


def test_the_whole_record_can_be_one_column(saved, engine):
    db = connect(engine=engine)
    db.register("t", saved(LINES, map_column=True))
    query = "SELECT _MAP['id'], _MAP['tags'][1] FROM t WHERE _MAP['id'] < 3"
    assert db.execute(query).fetchall() == [(1, "a"), (2, None)]


USUAL = {"id": "1", "x": "1.5", "s": '"a"', "none": "null", "at": '{"n": [1]}'}
LATE = [
    *("null", "true", "2", "2.0", "1e2", "1e999", "NaN", "Inf", "9007199254740993", "1" + "0" * 19),
    *("0.12345678901234567891", '"2024-01-31"', r'"\udc00"', "[]", "{}", '{"n": [1.5]}'),
    *('{"m": null}', '1, "id": 2', '1, "new": null', "1,", "1} null {", "1} // a\n{"),
]


@pytest.mark.parametrize("key", USUAL)
@pytest.mark.parametrize("last", ["1.5", "0.123456789012345678"])
def test_a_late_value_in_a_long_file_counts_as_in_a_short_one(key, last, saved, monkeypatch):
    def line(**changes):
        return "{" + ", ".join(f'"{k}": {v}' for k, v in (USUAL | changes).items()) + "}\n"

    def outcome(text, block_size):
        monkeypatch.setattr(records, "_BLOCK_SIZE", block_size)
        try:
            table = saved(text)
            return table.row_type, table.statistics().rows, repr(list(table.scan()))
        except DataError as error:
            return error.message.partition(", at ")[0]

    for value in LATE:
        text = line() * 20 + line(**{key: value}) + line() * 20 + line(x=last)
        assert outcome(text, 200) == outcome(text, 100_000), value
