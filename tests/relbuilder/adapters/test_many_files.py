from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relbuilder import DataError, NotSupportedError, OperationalError, ProgrammingError, connect
from relbuilder.adapters import FileSet, FolderSchema, table_of


@pytest.fixture
def save(tmp_path, monkeypatch):
    # The name of the working directory must not be taken for a pattern.
    (folder := tmp_path / "[here]").mkdir()
    monkeypatch.chdir(folder)

    def save(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return save


def test_columns_unite_by_name_in_their_widest_type(save, read_every_way):
    save(
        {
            "a.csv": "id,price,at,rate,late\n1,2,2024-01-02,0.1,\n",
            "b.csv": "Late;rate;at;price;ID\ntrue;1e3;2024-01-02 10:00;2,50;2\n",
            "c.csv": "id,price,at,rate,late\n",
            "empty.csv": "",
        }
    )
    table = table_of("*.csv")
    assert repr(read_every_way(table)) == repr(
        [
            (1, Decimal("2.00"), datetime(2024, 1, 2), 0.1, None),
            (2, Decimal("2.50"), datetime(2024, 1, 2, 10), 1000.0, True),
        ]
    )
    assert "UNION ALL" in FileSet(["a.csv", "b.csv"]).duckdb_query()
    assert list(table.scan_fields([4, 0])) == [(None, 1), (True, 2)]
    statistics = table.statistics()
    assert (statistics.rows, statistics.columns[0].distinct, statistics.columns[0].high) == (
        2,
        2,
        2,
    )


def test_a_list_may_mix_formats(save, read_every_way):
    save({"a.csv": "n,s\n1,a\n", "b.jsonl": '{"s": "b", "n": 2}'})
    pq.write_table(pa.table({"n": pa.array([3], pa.int8()), "s": [None]}), "c.parquet")
    rows = read_every_way(table_of(["b.jsonl", "a.csv", "c.parquet"]))
    assert rows == [("b", 2), ("a", 1), (None, 3)]


def test_json_files_may_leave_out_keys(save, read_every_way):
    save(
        {
            "a.json": '{"at": {"x": 1}, "tags": [], "more": {}}',
            "b.json": '{"at": {"y": [1], "x": 0.5}, "tags": [2], "more": {"z": 1}, "new": 1}',
        }
    )
    rows = [((1.0, None), [], (None,), None), ((0.5, [1]), [2], (1,), 1)]
    assert read_every_way(table_of("?.json")) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,t\n1,a\n", r'b\.csv lacks the column "s" and has a column "t", unlike .*a\.csv'),
        ("n,s\n007,a\n", r'b\.csv: column "n" is VARCHAR, but earlier files have BIGINT.*types='),
        ("n,s\n1,a\n2\n", r"b\.csv, line 3"),
    ],
)
def test_a_file_that_does_not_fit_is_named(text, message, save):
    save({"a.csv": "n,s\n1,a\n", "b.csv": text})
    with pytest.raises(DataError, match=message):
        _ = table_of("*.csv").row_type


def test_a_pattern_must_match(save):
    with pytest.raises(OperationalError, match="no data file matches"):
        table_of("*.csv")


@pytest.mark.parametrize("path", ["sales", "sales/**/*.csv", "sales/*/*/*"])
def test_folders_named_key_and_value_add_columns(path, save, engine):
    save(
        {
            "sales/day=2024-01-02/town=K%C3%B6ln's/a.csv": "n\n1\n",
            "sales/day=2024-01-03/town=__HIVE_DEFAULT_PARTITION__/a.csv": "n\n2\n",
            "sales/_SUCCESS": "",
        }
    )
    db = connect(engine=engine)
    db.register("t", path)
    rows = [(1, date(2024, 1, 2), "Köln's"), (2, date(2024, 1, 3), None)]
    assert db.execute("SELECT n, t.day, town FROM t ORDER BY n").fetchall() == rows


def test_a_pattern_notices_new_files(save, engine):
    save({"a.csv": "n\n1\n"})
    db = connect(engine=engine)
    db.register("t", "*.csv")
    assert db.execute("SELECT SUM(n) FROM t").fetchall() == [(1,)]
    save({"b.csv": "n\n2.5\n"})
    assert db.execute("SELECT SUM(n) FROM t").fetchall() == [(Decimal("3.5"),)]


def test_a_folder_is_a_schema(save, engine):
    save(
        {
            "shop/item.csv": "id,name\n1,pen\n",
            "shop/old/sale.jsonl": '{"item": 1}',
            "shop/stock/year=2024/part-0.csv": "item\n1\n",
            "shop/bad.json": "{oops",
        }
    )
    db = connect(engine=engine)
    db.register("shop", "shop")
    query = 'SELECT name, "year" FROM shop.item JOIN shop.old.sale ON id = item, shop.stock'
    assert db.execute(query).fetchall() == [("pen", 2024)]
    with pytest.raises(DataError, match=r"bad\.json, line 1"):
        db.execute("SELECT * FROM shop.bad")


def test_which_files_of_a_folder_are_tables(save):
    names = "a.csv a.json B.TSV.gz v1.2.parquet .hidden.csv ~$a.csv README.txt notes.md"
    save(dict.fromkeys(names.split(), ""))
    assert set(FolderSchema(".").tables()) == {"a.csv", "a.json", "B", "v1.2"}


def test_files_that_come_and_go_are_noticed(save, engine):
    save({"shop/a.csv": "n\n1\n"})
    db, schema = connect(engine=engine), FolderSchema("shop")
    db.register("shop", schema)
    assert db.execute("SELECT n FROM shop.a").fetchall() == [(1,)]
    (schema.path / "a.csv").unlink()
    save({"shop/b.json": '{"n": 2}'})
    assert db.execute("SELECT n FROM shop.b").fetchall() == [(2,)]
    with pytest.raises(ProgrammingError, match='no table "a"'):
        db.execute("SELECT n FROM shop.a")
    schema.path.rename("gone")
    assert db.execute("SELECT 1").fetchall() == [(1,)]
    with pytest.raises(OperationalError, match="shop: No such file"):
        db.execute("SELECT n FROM shop.b")


def test_each_file_takes_the_options_that_apply_to_it(save):
    save({"a.csv": "zip,x\n1,?\n", "b.json": '{"n": 2}'})
    tables = FolderSchema(".", nulls=["?"], types={"zip": "varchar"}).tables()
    assert [list(table.scan()) for table in tables.values()] == [[("1", None)], [(2,)]]
    with pytest.raises(ProgrammingError, match='did you mean "nulls"'):
        FolderSchema(".", null=["?"])


def test_a_missing_folder_is_an_error_when_it_is_used(save):
    with pytest.raises(OperationalError, match="shop: No such file"):
        FolderSchema("shop").tables()


def test_a_pattern_passes_over_unfinished_output(tmp_path):
    (tmp_path / "_temporary/0").mkdir(parents=True)
    (tmp_path / "part-0.csv").write_text("n\n1\n")
    (tmp_path / "_temporary/0/part-0.csv").write_text("n\n2\n")
    with connect() as db:
        for pattern, expected in [("**/*.csv", [(1,)]), ("_temporary/*/*.csv", [(2,)])]:
            db.register("t", tmp_path / pattern)
            assert db.execute("TABLE t").fetchall() == expected


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie"])
def test_a_folder_whose_log_says_which_files_count_is_refused(tmp_path, log):
    (tmp_path / log).mkdir()
    for version in (0, 1):
        (tmp_path / f"part-{version}.csv").write_text(f"n\n{version}\n")
    with connect() as db, pytest.raises(NotSupportedError, match="deleted or replaced"):
        db.register("t", tmp_path)
