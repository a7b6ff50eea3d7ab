import csv
import gzip
import io
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from relbuilder import DataError, OperationalError, ProgrammingError, connect
from relbuilder.adapters import CsvTable, table_of
from relbuilder.adapters.csv import records
from rex import types

CLEAN = """\
id,name,zip,day,amount
1,Zoë €,01234,2024-01-25,1234.50
2,"Ben, Jr.",90210,2024-02-03,-0.25
3,,00501,,
"""
ROW_TYPE = "RecordType(BIGINT id, VARCHAR name, VARCHAR zip, DATE day, DECIMAL(18, 2) amount)"
ROWS = [
    (1, "Zoë €", "01234", date(2024, 1, 25), Decimal("1234.50")),
    (2, "Ben, Jr.", "90210", date(2024, 2, 3), Decimal("-0.25")),
    (3, None, "00501", None, None),
]
GERMAN = """\
id;name;zip;day;amount
1;Zoë €;01234;25.01.2024;1.234,50
2;Ben, Jr.;90210;03.02.2024;-0,25
3;;00501;;
"""


def with_dates(first, second):
    return CLEAN.replace("2024-01-25", first).replace("2024-02-03", second)


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t").replace("Ben\t", "Ben,"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "semicolons and decimal commas": GERMAN,
    "Excel's sep line": f"sep=;\n{GERMAN}",
    "title": f"Orders\n{CLEAN}",
    "padded titles": f"Orders,,,,\nAs of,2024-03-01,,,\n,,,,\n{CLEAN}",
    "comments": f"# exported, by hand\n{CLEAN}",
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n,,,,\n  \n2") + "\n\n",
    "a spare delimiter on each line": CLEAN.replace("\n", ",\n"),
    "a spare delimiter on one line": CLEAN.replace("50\n", "50,\n", 1),
    "thousands": CLEAN.replace("1234.50", '"1,234.50"'),
    "quoted decimal commas": CLEAN.replace("1234.50", '"1.234,50"').replace("-0.25", '"-0,25"'),
    "padded numbers": CLEAN.replace("1234.50", " 1234.5 "),
    "NA": CLEAN.replace("00501,,", "00501,NA,#N/A"),
    "day first": with_dates("25/01/2024", "03/02/2024"),
    "month first": with_dates("1/25/2024", "2/3/2024"),
    "month names": with_dates("25-JAN-2024", "3-Feb-2024"),
    "long month names": with_dates('"January 25, 2024"', '"February 3, 2024"'),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CsvTable(path, **options)

    return save


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_gives_the_clean_rows(way, saved, read_every_way):
    table = saved(SAVED[way])
    assert str(table.row_type) == ROW_TYPE
    assert read_every_way(table) == ROWS
    assert table.statistics().rows == 3


@pytest.mark.parametrize(
    "way", ["clean", "byte-order mark", "gzipped", "CRLF", "semicolons and decimal commas", "title"]
)
def test_duckdb_scans_a_regular_file_itself(way, saved):
    assert "read_csv" in saved(SAVED[way]).duckdb_query()


def test_a_quote_after_a_space_means_the_same_on_both_engines(saved, read_every_way):
    assert read_every_way(saved('n,x\n1, "a"\n')) == [(1, ' "a"')]
    assert saved('n,x\n1,"a, "\n').duckdb_query()


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["T", "F"], "VARCHAR", None),
        (["NO", "NA"], "VARCHAR", None),
        (["+49301", "+49302"], "VARCHAR", None),
        (["12E3", "45E1"], "VARCHAR", None),
        (["1.2.10", "1.3.11"], "VARCHAR", None),
        (["123 456", "789 012"], "VARCHAR", None),
        (["1", "one"], "VARCHAR", None),
        (["1" * 39, "2"], "VARCHAR", None),
        (["TRUE", "false"], "BOOLEAN", [True, False]),
        (["1234567890123456789", "-7"], "BIGINT", [1234567890123456789, -7]),
        (["9" * 23, "1"], "DECIMAL(38, 0)", [Decimal("9" * 23), 1]),
        (["1.234", "5"], "DECIMAL(18, 3)", [Decimal("1.234"), 5]),
        (["1,234,567", "8"], "BIGINT", [1234567, 8]),
        (["1e3", "-inf"], "DOUBLE", [1000.0, float("-inf")]),
        (["0.30000000000000004", "1"], "DOUBLE", [0.1 + 0.2, 1.0]),
        (["12.123456789012345678"], "DECIMAL(38, 18)", [Decimal("12.123456789012345678")]),
        (["9:05:00", "23:59"], "TIME(6)", [time(9, 5), time(23, 59)]),
        (
            ["2024-01-02", "2024-01-02T10:30:00.5"],
            "TIMESTAMP(6)",
            [datetime(2024, 1, 2), datetime(2024, 1, 2, 10, 30, 0, 500000)],
        ),
        (["1/25/2024 1:05 PM"], "TIMESTAMP(6)", [datetime(2024, 1, 25, 13, 5)]),
        (["2024-01-02 10:00:00+02"], f"{types.ZONED}(6)", [datetime(2024, 1, 2, 8, tzinfo=UTC)]),
    ],
)
def test_a_column_gets_the_type_that_loses_nothing(cells, type, values, saved, read_every_way):
    table = saved("n,x\n" + "".join(f'1,"{cell}"\n' for cell in cells))
    assert str(table.row_type.types[1]) == type
    assert [x for _, x in read_every_way(table)] == (values or cells)


@pytest.mark.parametrize(
    ("usual", "late", "values"),
    [
        ("2", "2.7", (Decimal("2.0"), Decimal("2.7"))),
        ("2", "00123", ("2", "00123")),
        ("", "5", (None, 5)),
        ("2024-01-02", "2024-01-02 10:00", (datetime(2024, 1, 2), datetime(2024, 1, 2, 10))),
        ("01/02/2024", "13/02/2024", (date(2024, 2, 1), date(2024, 2, 13))),
        ("a", '"b,c"', ("a", "b,c")),
    ],
)
def test_a_surprise_on_row_60_000_counts(usual, late, values, saved, read_every_way):
    rows = read_every_way(saved("n,x\n" + f"1,{usual}\n" * 59_999 + f"1,{late}\n"))
    assert repr((rows[0][1], rows[-1][1])) == repr(values)


def test_a_late_fraction_leaves_room_for_an_earlier_large_number(saved, read_every_way):
    filler = "1,2\n" * 3000
    rows = read_every_way(saved(f"n,x\n{filler}1,{10**17}\n{filler}1,0.125\n"))
    assert rows[3000] == (1, 10**17)


@pytest.mark.parametrize(
    ("text", "message", "options", "last_row"),
    [
        (
            "n,d\n1,01/02/2024\n",
            "line 2: '01/02/2024'.*date_format='%d/%m/%Y' or date_format='%m/%d/%Y'",
            {"date_format": "%m/%d/%Y"},
            (1, date(2024, 1, 2)),
        ),
        (
            "n,d\n1,4/25/24\n",
            "line 2.*date_format='%m/%d/%y'",
            {"date_format": "%m/%d/%y"},
            (1, date(2024, 4, 25)),
        ),
        ("n,d\n1,01/02/24\n", "types=", {"types": {"d": "varchar"}}, (1, "01/02/24")),
        ("n;x\n1;7\n1;1.234\n", "line 3: '1.234'.*decimal=','", {"decimal": ","}, (1, 1234)),
        ('n,x\n1,"1,234"\n', "line 2.*decimal='.'", {"decimal": "."}, (1, 1234)),
        ('n,x\n1,"1,2"\n', "line 2: '1,2'.*decimal=','", {"decimal": ","}, (1, Decimal("1.2"))),
        ('n,x\n1,"1,2"\n', "types=", {"types": {"x": "varchar"}}, (1, "1,2")),
        (
            "n,x\n1,東京都\n".encode("cp932"),
            "line 2.*'cp932' for '東京都'",
            {"encoding": "cp932"},
            (1, "東京都"),
        ),
        (
            "n,x\n1,Łódź\n".encode("cp1250"),
            "'cp1250' for 'Łódź'",
            {"encoding": "cp1250"},
            (1, "Łódź"),
        ),
        ("1,Ada\n2,Ben\n", "line 1.*header=False", {"header": False}, (2, "Ben")),
        ("1,5;2,5\n3,5;4\n", "header=False", {"header": False}, (Decimal("3.5"), 4)),
        ("land,2020\nPeru,5\n", "header=True", {"header": True}, ("Peru", 5)),
        ("Staff\nname,town\nAda,Ely\n", "line 1.*skip=", {"skip": 1}, ("Ada", "Ely")),
        ("a,b\nn,x\n1,2\n3,4\n", "line 2.*skip=1", {"skip": 1}, (3, 4)),
        ("name\nLee, A\nRoy, B\n", "delimiter=", {"delimiter": ";"}, ("Roy, B",)),
        ("a,b\n1,2\n3\n", "line 3: the row has 1 cell, not 2.*pad=True", {"pad": True}, (3, None)),
        ("a,b\n1,2\n1 row\n", "line 3.*skip_footer=", {"skip_footer": 1}, (1, 2)),
        ("a,b\nx,2\nTotal,2\n", "line 3.*skip_footer=1", {"skip_footer": 1}, ("x", 2)),
        ("a,b\nx,2\nTotal,2\n", "skip_footer=0", {"skip_footer": 0}, ("Total", 2)),
        ('a\tb\n1\t"Hi" I said\n', "line 2.*quote=''", {"quote": ""}, (1, '"Hi" I said')),
    ],
)
def test_a_doubt_is_an_error_that_names_its_cure(
    text, message, options, last_row, saved, read_every_way
):
    with pytest.raises(DataError, match=message):
        _ = saved(text).row_type
    assert read_every_way(saved(text, **options))[-1] == last_row


@pytest.mark.parametrize(
    ("format", "cell", "value"),
    [
        ("%Y%m%d", "20240111", date(2024, 1, 11)),
        ("%Y%m%d", "2024111", 2024111),
        ("%d.%m.%y", "01.02.68", date(2068, 2, 1)),
        ("%d.%m.%y", "01.02.69", date(1969, 2, 1)),
        ("%d %B %Y at %H.%M", "1 May 2024 at 9.05", datetime(2024, 5, 1, 9, 5)),
    ],
)
def test_a_date_format_can_be_given(format, cell, value, saved, read_every_way):
    assert read_every_way(saved(f"n,d\n1,{cell}\n", date_format=format)) == [(1, value)]


def test_one_column_settles_the_doubt_of_another(saved, read_every_way):
    table = saved("a;b;c;d\n01/02/2024;25/02/2024;1.234;0,5\n")
    assert read_every_way(table) == [(date(2024, 2, 1), date(2024, 2, 25), 1234, Decimal("0.5"))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3: the row has 3 cells, not 2"),
        ('a,b\n1,"x\ny"\n2,"open\n3,z\n', "line 4: a quoted cell does not end"),
        ("a:int,b\n1,2\n2.5,3\n", "line 3: cannot read '2.5' in column \"a\" as INTEGER"),
        ("a:byte,b\n1,2\n300,3\n", "line 3: cannot read '300'"),
        ("a,b\n1,2024-02-30\n", "line 2: cannot read '2024-02-30' in column \"b\" as DATE"),
        ("a,é\n".encode() + b"1,some text\n" * 100_000 + b"2,\xe9\n", "line 100002.*encoding="),
        (gzip.compress(CLEAN.encode())[:-12], "is damaged"),
        ("id,weight\n,kg\n1,2\n3,4\n", "line 2.*units"),
        ("\n\n", "is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_file_is_an_error(content, message, saved):
    with pytest.raises(DataError, match=message):
        list(saved(content).scan())


@pytest.mark.parametrize("text", ["a,b\n½,x\n", "a,b\nSão Paulo,x\n€5,Zoë\n", "a,b\n°C,“q”\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_few_odd_characters_do_not_mislead_the_decoder(text, encoding, saved):
    assert list(saved(text.encode(encoding)).scan()) == [
        tuple(line.split(",")) for line in text.splitlines()[1:]
    ]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Łódź Wrocław Kraków Gdańsk"),
        ("cp1250", "Dvořák Plzeň Příbram Třebíč"),
        ("cp1251", "Москва Санкт-Петербург Казань"),
        ("cp1253", "Αθήνα Θεσσαλονίκη Πάτρα"),
        ("cp1254", "Şanlıurfa Muğla Çankırı Eskişehir"),
        ("cp1252", "Þórður Ærøskøbing ¿Qué? Œuvre d´Or cm³ µg/l £bn Nº1 Straße ÉTÉ Åland"),
        ("cp1252", "Rië Mübâ-Muçlönö"),
    ],
)
def test_a_code_page_is_told_by_its_words(encoding, words, saved):
    text = "n,x\n" + "".join(f"1,{word}\n" for word in words.split())
    assert [x for _, x in saved(text.encode(encoding)).scan()] == words.split()


def test_the_first_accent_may_come_late(saved):
    table = saved(b"a,b\n" + b"1,%b\n" % (b"x" * 999) * 1100 + b"2,caf\xe9\n")
    assert list(table.scan())[-1] == (2, "café")


def test_the_sizes_of_a_decimal_need_no_quotes(saved, read_every_way):
    table = saved("PAY:decimal(10,2),N:numeric,AT:TIMESTAMP(3),note: x\n1.5,2,,a\n")
    assert table.row_type.names == ("PAY", "N", "AT", "note: x")
    assert repr(read_every_way(table)) == repr([(Decimal("1.50"), 2, None, "a")])


def test_arrow_finds_the_same_rows_and_errors_as_python(saved, monkeypatch):
    usual = ["7", "1.5", "2024-01-25", "25/01/2024", '"1,234.5"', "a", '"b\nc"', "", "true", "NA"]
    odd = [*usual, "007", " 8 ", "1e3", '"x"y', 'x"y', ' "x"', '"', "1,2", "\n", "\r", "\u2003"]
    odd += ["0000-01-01", "2024-02-30", "9" * 19, "Total", '""', "\ufeffa", "１", '"1,234"']

    def outcome(text, start, size):
        for name in ("_BLOCK_SIZE", "_ARROW_BLOCK_SIZE"):
            monkeypatch.setattr(records, name, size)
        monkeypatch.setattr(records, "_ARROW_START", start)
        try:
            table = saved(text, delimiter=",", header=True, skip=0)
            return table.row_type, repr(list(table.scan())), table.duckdb_query()
        except DataError as error:
            return str(error)

    for chance in map(random.Random, range(100)):
        rows = [chance.choices(usual, k=3)] * 12
        rows = [[chance.choice(odd) if chance.random() < 0.05 else c for c in r] for r in rows]
        text = chance.choice(["\n", "\r\n"]).join(map(",".join, [["a", "b", "c"], *rows]))
        size = chance.choice([1, 30, 60])
        assert outcome(text, 0, size) == outcome(text, 10**9, size), text
        if not isinstance(whole := outcome(text, 10**9, 10**6), str):
            assert outcome(text, 0, size)[:2] == whole[:2], text


def test_a_large_file_is_not_judged_by_half_a_character(saved):
    table = saved("a,bc\n" + f"1,{'é' * 600_000}\n")
    assert next(table.scan()) == (1, "é" * 600_000)


def test_a_header_may_declare_types(saved, read_every_way):
    id = UUID(int=7)
    table = saved(
        'EMPNO:int,ID:VARCHAR,"PAY:decimal(7,2)",ON:boolean,AT:timestamptz,U:uuid,dc:title\n'
        f"007,12,5,Y,2024-01-02,{id},x\n"
    )
    assert table.row_type.names == ("EMPNO", "ID", "PAY", "ON", "AT", "U", "dc:title")
    assert table.row_type.types[0].name == "INTEGER"
    moment = datetime(2024, 1, 2, tzinfo=UTC)
    assert read_every_way(table) == [(7, "12", Decimal("5.00"), True, moment, id, "x")]


@pytest.mark.parametrize("between", ["", "\ufeff"])
def test_files_that_were_joined_end_to_end_have_one_header(saved, read_every_way, between):
    assert read_every_way(saved(between.join([CLEAN] * 3))) == ROWS * 3


def test_a_spreadsheets_error_leaves_a_column_of_numbers(saved, read_every_way):
    rows = read_every_way(saved("n,why\n9,a\n#DIV/0!,#REF!\n10,b\n"))
    assert rows == [(9, "a"), (None, "#REF!"), (10, "b")]


@pytest.mark.parametrize("last", ["12.123456789012345678", "1e-3", "0.0", "120"])
def test_a_late_number_among_floats_keeps_its_digits(saved, last):
    table = saved("n\n" + "0.30000000000000004\n" * 3000 + last)
    assert Decimal(str(list(table.scan())[-1][0])) == Decimal(last)


def test_among_words_a_row_like_the_header_is_data(saved, read_every_way):
    assert read_every_way(saved("a,b\na,b\nc,d\n")) == [("a", "b"), ("c", "d")]


def test_columns_without_names_of_their_own_get_some(saved):
    assert saved(",a,a\n0,1,2\n").row_type.names == ("column1", "a", "a0")


def test_nulls_can_be_chosen(saved, read_every_way):
    text = "n,x\n-1,?\n2,\n"
    assert read_every_way(saved(text, nulls=["-1", "?"])) == [(None, None), (2, "")]


def test_one_column_tells_a_null_from_an_empty_line(saved, read_every_way):
    assert read_every_way(saved('n\n1\n\n""\n')) == [(1,), (None,)]


def test_only_the_fields_asked_for_are_given(saved):
    assert next(saved(CLEAN).scan_fields([4, 0])) == (Decimal("1234.50"), 1)
    assert list(saved(CLEAN).scan_fields([])) == [(), (), ()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delimeter": ";"}, 'did you mean "delimiter"'),
        ({"delimiter": "::"}, "one character"),
        ({"encoding": "klingon"}, "an encoding"),
        ({"nulls": "NA"}, "a list"),
        ({"skip": -1}, "a count"),
        ({"date_format": "dd/mm/yyyy"}, "use %Y"),
        ({"types": {"amont": "int"}}, 'did you mean "amount"'),
        ({"types": {"id": "intger"}}, 'did you mean "integer"'),
    ],
)
def test_a_wrong_option_is_refused(options, message, saved):
    with pytest.raises(ProgrammingError, match=message):
        _ = saved(CLEAN, **options).row_type


def test_a_file_that_changes_during_a_scan_is_an_error(saved):
    rows = saved("a,b\n" + "1,2\n" * 5000).scan()
    next(rows)
    saved("a,b\n" + "1,2.5\n" * 5000)
    with pytest.raises(OperationalError, match="changed while it was read"):
        list(rows)


def test_what_a_csv_writer_wrote_is_read_back(tmp_path, read_every_way):
    chance = random.Random(7)
    pieces = ["a", '"', " ", "\n", "\r\n", "\\", "é", "'", ",", ";", "\t", "#"]
    path = tmp_path / "written.csv"
    for _ in range(60):
        rows = [(n, "x" + "".join(chance.choices(pieces, k=3))) for n in range(4)]
        text = io.StringIO()
        writer = csv.writer(
            text,
            delimiter=chance.choice(",;\t|"),
            lineterminator=chance.choice(["\n", "\r\n"]),
            quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        writer.writerows([("n", "text"), *rows])
        path.write_bytes(text.getvalue().encode())
        assert read_every_way(table_of(path)) == rows


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_wide_encoding_with_no_mark_and_no_latin_letter(encoding, saved, read_every_way):
    assert read_every_way(saved("имя\nЯков".encode(encoding))) == [("Яков",)]


@pytest.mark.parametrize(
    "text",
    [
        "id,price:decimal(9,2)\n1,1.234\n",
        "id,price:int\n1,1.234\n",
        "id\tprice:int\n1\t1.234\n",
        "id;price:decimal(9,2)\n1;1,234\n",
        "rate;price:int\n0.5;1.234\n",
    ],
)
def test_a_fraction_too_long_for_its_type_is_not_taken_for_thousands(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=r"line 2: cannot read '1.234'.*give decimal="):
        list(CsvTable(path).scan())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('id,price:int\n1,"1,234"\n', {}),
        ("id;price:int\n1;1.234\n", {}),
        ("rate\tprice:int\n0,5\t1.234\n", {}),
        ("id,price:int\n1,1.234\n", {"decimal": ","}),
    ],
)
def test_thousands_in_a_declared_column(tmp_path, read_every_way, text, options):
    (path := tmp_path / "t.csv").write_text(text)
    assert read_every_way(CsvTable(path, **options))[0][1] == 1234


@pytest.mark.parametrize("engine", ["python", "duckdb"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("2024-01-15", "2024-02-30"),
        ("15/01/2024", "30/02/2024"),
        ("2024-01-15 10:00:00", "2023-02-29 10:00:00"),
    ],
)
def test_each_engine_names_the_line_of_an_impossible_date(good, bad, engine, tmp_path):
    (path := tmp_path / "t.csv").write_text("id,d\n" + f"1,{good}\n" * 30_000 + f"2,{bad}\n")
    with connect(engine=engine) as db:
        db.register("t", path)
        with pytest.raises(DataError, match=f"line 30002: cannot read '{bad}' in column \"d\""):
            db.execute("SELECT MAX(d) FROM t").fetchall()
