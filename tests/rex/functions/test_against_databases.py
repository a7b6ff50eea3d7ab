"""In a database's dialect, a function gives what that database gives, or fails where it fails."""

# ruff: noqa: E501

import contextlib
import sqlite3
from decimal import Decimal

import duckdb
import pytest

from relbuilder import DataError, connect

LEAP = "TIMESTAMP '2024-02-29 13:05:09.012345'"
FIELDS = "millennium century decade year quarter month week day hour minute dow isodow doy isoyear"
UNITS = "year quarter month week day hour minute second"

# Each line is a select list. One that should fail has a line to itself.
POSTGRES_AND_DUCKDB = rf"""
upper('cafe'), lower('AB'), length('café'), reverse('abc'), repeat('ab', -1), ascii('é'), chr(233)
concat('a', NULL, 1), concat_ws('-', 'a', NULL, ''), concat_ws(NULL, 'a'), 'a' || NULL
substring('abcde', 0, 3), substring('abcde', -2, 4), substring('abcde' FROM 9), substr('abcde', 2, 0)
left('abcde', -2), right('abcde', -2), right('abc', 0), right('abc', 9), right('abc', -9)
position('' IN 'abc'), position('c' IN 'éac'), strpos('abc', 'z'), starts_with('abc', '')
trim(BOTH 'xy' FROM 'xaxy'), ltrim('  a '), rtrim('axx', 'x'), trim(' a ')
lpad('abc', 2, 'x'), lpad('abc', 8, 'xy'), rpad('abc', 8, 'xy'), lpad('abc', -1, 'x')
replace('aaa', 'aa', 'b'), replace('ab', '', 'x'), translate('12345', '143', 'ax')
split_part('a,b', ',', 3), split_part('a,b', ',', -2), string_to_array('a,,b', ','), md5('é')
'a%' LIKE 'a\%', 'abc' LIKE '_b_', 'ABC' ILIKE 'a%', 'a_' LIKE 'a#_' ESCAPE '#', '' LIKE '%%'
'abc' SIMILAR TO 'a.c', 'abc' SIMILAR TO '%(b|d)%', 'abc' SIMILAR TO '[a-c]+'
regexp_replace('banana', '(an)', '[\1]'), regexp_replace('banana', '(a)(n)', '\2\1', 'g')
regexp_replace('abc', 'x*', '-', 'g'), regexp_replace('aBb', 'b', '', 'gi')
regexp_split_to_array('a  b c', '\s+'), regexp_split_to_array('abc', 'x*')
abs(-2.5), sign(-0.5), ceil(-1.5), floor(-1.5), trunc(-1.99), round(1.255, 2), mod(-7, 2)
power(2, 10), sqrt(2.0), exp(1), ln(10), log(1000), log(2, 1024), cbrt(27), degrees(pi()), cot(1)
gcd(12, -18), lcm(4, 6), factorial(10), 12 & 10, 12 | 10, ~5, 1 << 10, -9 >> 1
greatest(1, NULL, 3), least('b', 'a', NULL), nullif(1, 1), nullif(1, 2)
{", ".join(f"extract({field} FROM {LEAP})" for field in FIELDS.split())}
{", ".join(f"extract({field} FROM DATE '2021-01-03')" for field in ("week", "isoyear", "dow"))}
{", ".join(f"date_trunc('{unit}', {LEAP})" for unit in UNITS.split())}
DATE '2024-01-31' + INTERVAL '1' MONTH, DATE '2024-03-01' - 1, DATE '2024-03-01' - DATE '2023-03-01'
{LEAP} - INTERVAL '1' YEAR, {LEAP} - TIMESTAMP '2024-01-01 00:00:00', TIME '23:00:00' + INTERVAL '2' HOUR
INTERVAL '1' DAY * 2, INTERVAL '3' HOUR / 2, extract(minute FROM INTERVAL '-90' MINUTE)
make_date(2024, 2, 29), make_time(1, 2, 3.5), make_timestamp(2024, 2, 29, 1, 2, 3)
make_date(2023, 2, 29)
TIMESTAMP '2024-03-10 02:30:00' AT TIME ZONE 'America/New_York' AT TIME ZONE 'UTC'
TIMESTAMP '2024-11-03 01:30:00' AT TIME ZONE 'America/New_York' AT TIME ZONE 'UTC'
ARRAY[1, 2] || ARRAY[3], array_append(nullif(ARRAY[1], ARRAY[1]), 1), array_append(ARRAY[1], NULL), array_prepend(0, ARRAY[1])
array_position(ARRAY[1, NULL], NULL), array_position(ARRAY[1], 2), array_length(ARRAY[1, 2], 1)
1 = ANY(ARRAY[2, NULL]), 2 = ANY(ARRAY[2, NULL]), 1 < ALL(ARRAY[2, 3])
array_to_string(ARRAY[1, NULL, 3], ',')
"""
POSTGRES = rf"""
substring('abc', 1, -1)
sqrt(-1)
ln(0)
power(0, -1)
acos(2)
overlay('abcdef' PLACING 'XY' FROM 2 FOR 3), overlay('abc' PLACING 'XY' FROM 9), initcap('aB c-d 1e')
string_to_array('', ','), string_to_array('ab', '')
lpad('abc', 5, ''), btrim('xax', 'x'), octet_length('é'), bit_length('ab'), quote_literal('a''b')
to_hex(255), encode('abc', 'base64'), format('%s, %L, %2$s, %%', 'a', 'b''c')
regexp_like('Ab', 'a', 'i'), regexp_count('a1b22', '\d'), regexp_substr('a1b22', '\d+', 3)
regexp_instr('a1b22', '\d+', 1, 2), regexp_match('ab', '(a)(x)?'), 'abc' ~ '^a', 'abc' ~* 'B'
extract(second FROM {LEAP}), extract(epoch FROM {LEAP}), extract(year FROM {LEAP}) / 10
extract(epoch FROM INTERVAL '1.5' SECOND), json_extract_path_text('[[1, 2]]', '0', '1')
width_bucket(5.35, 0.024, 10.06, 5), width_bucket(3, 10, 0, 5), width_bucket(-1, 0, 10, 5)
date_trunc('century', {LEAP}), date_trunc('decade', {LEAP}), date_trunc('millennium', {LEAP})
date_bin(INTERVAL '15' MINUTE, {LEAP}, TIMESTAMP '2030-01-01 00:02:00')
to_char({LEAP}, 'YYYY-MM-DD HH24:MI:SS.US'), to_char({LEAP}, 'Day, DDth Month YY, HH12 am')
to_char({LEAP}, 'FMDay FMMM/FMDD "at" FMHH:MI PM, DY MON Q WW IW DDD D ID MS')
to_date('05 Dec 2000', 'DD Mon YYYY'), to_date('2000123', 'YYYYDDD'), to_date('1/2/69', 'MM/DD/YY')
to_date('2023-02-30', 'YYYY-MM-DD')
(DATE '2001-02-16', DATE '2001-12-21') OVERLAPS (DATE '2002-10-30', DATE '2001-10-30')
(DATE '2001-10-29', DATE '2001-10-30') OVERLAPS (DATE '2001-10-30', DATE '2001-10-31')
(DATE '2001-10-30', DATE '2001-10-30') OVERLAPS (DATE '2001-10-30', DATE '2001-10-31')
(DATE '2001-10-30', NULL) OVERLAPS (DATE '2001-10-29', DATE '2001-10-31')
array_remove(ARRAY[1, NULL, 1, 2], 1), cardinality(ARRAY[1]), array_cat(ARRAY[1], ARRAY[2])
array_cat(ARRAY[1], NULL), ARRAY[1] || NULL, ARRAY[1] || 2, 0 || ARRAY[1], 'a' || 1
"""
DUCKDB = rf"""
substring('abcde', -2), substring('abcde', 3, -2), substring('abcde', -7, 4), contains('abc', 'bc')
hex('é'), to_hex(255), bin(5), to_base64(encode('é')), sha1('a'), sha256('a'), url_encode('a b/~')
printf('%5s|%-3d|%.2f', 'a', 1, 2.5), format('{{}} {{:.1f}}', 'a', 2.25::DOUBLE), levenshtein('ab', 'ba')
regexp_extract('a1', '(\d)', 1), regexp_extract('a', '\d'), regexp_extract_all('a1b22', '\d+')
regexp_matches('a' || chr(10), 'a$'), regexp_matches('é', '\w'), regexp_matches('É', 'é', 'i')
'a.csv' GLOB '*.[a-c]s?', 'a' GLOB '[!a]', strip_accents('Müller'), xor(12, 10), bit_count(7)
{", ".join(f"date_diff('{unit}', TIMESTAMP '2022-12-31 23:59:59', {LEAP})" for unit in UNITS.split())}
{", ".join(f"date_sub('{unit}', TIMESTAMP '2024-01-31 13:05:09', {LEAP})" for unit in UNITS.split())}
last_day({LEAP}), dayname({LEAP}), monthname({LEAP}), dayofweek({LEAP}), epoch_ms({LEAP}), epoch_ms(1500)
epoch({LEAP}), extract(epoch FROM {LEAP}), extract(second FROM {LEAP})
time_bucket(INTERVAL '2' WEEK, {LEAP}), time_bucket(INTERVAL '5' MONTH, {LEAP})
strftime({LEAP}, '%a %A %w %u %-d %b %y %-I %p %j %U %W %V %G %g %c %x %X')
strptime('2/3/99 1:05 pm', '%d/%m/%y %I:%M %p'), try_strptime('x', '%Y'), strptime('12:30', '%H:%M')
list_slice([1, 2, 3], 0, 2), list_slice([1, 2, 3], -2, 9), list_slice([1, 2, 3], 3, 1), list_extract([1, 2], -1)
list_sort([2, NULL, 1]), list_reverse([1, 2]), list_max([1, NULL]), flatten([[1], NULL, [2]])
list_has_any([1, NULL], [NULL, 2]), list_has_all([1, 2], [2, NULL]), list_contains([1, NULL], 2)
range(3), range(5, 0, -2), generate_series(1, 3), generate_series(3, 1), list_concat([1], NULL, [2])
generate_series(DATE '2024-01-01', DATE '2024-03-01', INTERVAL '1' MONTH)
json_extract('{{"a": [1, {{"b": "x"}}]}}', '$.a[1].b'), '{{"a": "x"}}' ->> 'a', '[1, 2]' -> '$[#-1]'
json_array_length('[1, 2]'), json_valid('{{'), json_object('a', [1, 2], 'b', NULL), json_array(1, NULL)
"""
SQLITE = """
substr('abcde', 0, 3), substr('abcde', -2), substr('abcde', 3, -2), instr('abc', 'c'), hex('é')
'ABC' LIKE 'a%', 'É' LIKE 'é', 'abc' GLOB 'a[b-c]?', trim('xax', 'x'), unicode('é'), char(233)
iif(1 > 2, 'a', 'b'), ifnull(NULL, 2), printf('%03d', 7), strftime('%Y/%m/%d %H', '2024-02-29 13:00:00')
json_set('{"a": 1}', '$.b', 'x'), json_remove('[1, 2]', '$[0]'), json_insert('[1]', '$[#]', 2)
strftime('%f %%f', '2024-02-29 13:00:01.5'), json_object('a', json_array(1, NULL)), json('[1, 2]'), json_quote('a')
"""
AGGREGATES = """
var_pop(x), var_samp(x), stddev_pop(x), stddev_samp(x), covar_pop(y, x), covar_samp(y, x), corr(y, x)
regr_slope(y, x), regr_intercept(y, x), regr_r2(y, x), regr_count(y, x), regr_avgx(y, x), regr_sxy(y, x)
corr(y, 1), regr_slope(y, 1), regr_r2(1, x), var_samp(x) FILTER (WHERE x = 9)
bit_and(x), bit_or(x), bit_xor(x), bool_and(x > 1), every(x > 0), bool_or(x > 8)
percentile_cont(0.3) WITHIN GROUP (ORDER BY x), percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC)
percentile_disc(0.3) WITHIN GROUP (ORDER BY x DESC), mode() WITHIN GROUP (ORDER BY y)
string_agg(CAST(x AS VARCHAR), '; ' ORDER BY x DESC), array_agg(y ORDER BY x, y)
"""
PAIRS = "(VALUES (1, 4), (2, NULL), (2, 7), (9, 4), (NULL, 7), (5, 1)) AS t (x, y)"


def each_line(*texts):
    lines = [line for text in texts for line in text.strip().splitlines()]
    return pytest.mark.parametrize("expressions", lines, ids=lambda line: line[:40])


@pytest.fixture(scope="module", params=["python", "duckdb"])
def check(request):
    """Checks a query in a dialect against a function that runs it in the real database."""
    opened = {
        name: connect(dialect=name, engine=request.param)
        for name in ("postgres", "duckdb", "sqlite")
    }

    def outcome(run, query, error):
        try:
            row = run(query).fetchall()[0]
        except error:
            return "an error"
        return [round(float(x), 9) if isinstance(x, float | Decimal) else x for x in row]

    def compare(dialect, query, database, error):
        expected = outcome(database.execute, query, error)
        assert outcome(opened[dialect].execute, query, DataError) == expected

    yield compare
    for db in opened.values():
        db.close()


@each_line(POSTGRES_AND_DUCKDB, POSTGRES)
def test_postgres(expressions, check, postgres):
    import psycopg

    check("postgres", f"SELECT {expressions}", postgres, psycopg.DataError)


@each_line(AGGREGATES)
def test_postgres_aggregates(expressions, check, postgres):
    check("postgres", f"SELECT {expressions} FROM {PAIRS}", postgres, ())


@each_line(POSTGRES_AND_DUCKDB, DUCKDB)
def test_duckdb(expressions, check):
    check("duckdb", f"SELECT {expressions}", duckdb, duckdb.DataError)


@each_line(SQLITE)
def test_sqlite(expressions, check):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        check("sqlite", f"SELECT {expressions}", database, ())
