"""The tables that every source is loaded with, and the queries on which sources tend to differ."""

from datetime import date, datetime

from ..random_queries import random_tables

TABLES = [
    *random_tables(1),
    """CREATE TABLE item (id INTEGER PRIMARY KEY, n INTEGER, big BIGINT, price DECIMAL(6, 2),
         x DOUBLE, name VARCHAR(20), sold DATE, seen TIMESTAMP(6), ok BOOLEAN)""",
    r"""INSERT INTO item VALUES
      (1, 7, 9007199254740993, 2.75, 2.5, 'a', '2024-01-31', '2024-01-31 23:59:59.999999', TRUE),
      (2, -7, 9007199254740992, 0.10, -0.5, 'A', '2023-12-25', '2024-02-01 00:00:00', FALSE),
      (3, 0, 9223372036854775807, 0.20, 0.1, 'a ', NULL, '1969-12-31 12:00:00.5', TRUE),
      (4, NULL, NULL, NULL, NULL, NULL, '2024-02-29', NULL, NULL),
      (5, 2, -1, -2.50, 8, 'B', '2024-03-01', '2024-03-01 08:30:00', FALSE),
      (6, 2147483647, 0, 2.50, 1e300, '_', '1999-12-31', '2024-03-01 08:30:00', TRUE),
      (7, 2, 5, 1.00, 3.5, 'é', '2024-01-31', NULL, NULL),
      (8, 3, 5, 3.00, 0, 'e', '2000-01-01', NULL, FALSE),
      (9, -2147483648, 6, 9999.99, -2.5, '', '2024-12-30', NULL, TRUE),
      (10, 10, 7, 0.05, 0.2, 'it''s "q"', NULL, NULL, TRUE),
      (11, 11, 7, 1.15, 1.5, 'a\b\', NULL, NULL, FALSE),
      (12, 12, 8, NULL, NULL, '5%s ?_ :x', NULL, NULL, NULL),
      (13, NULL, 8, 0.00, 1, '😀', NULL, NULL, NULL),
      (14, 1, 9, 1.00, 1, 'ｚ', NULL, NULL, NULL),
      (15, 1, 9, 1.00, 1, '10', NULL, NULL, NULL),
      (16, 1, 9, 1.00, 1, 'ß', NULL, NULL, NULL)""",
    "CREATE TABLE tag (item INTEGER, label VARCHAR(20), weight DECIMAL(6, 2))",
    """INSERT INTO tag VALUES (1, 'a', 1.5), (1, 'a', 1.5), (2, 'A', 0.1), (3, 'b', NULL),
         (NULL, 'a ', 2), (99, NULL, 3), (5, 'E', 2.5), (5, 'ss', -1)""",
    r"""CREATE TABLE odd ("select" INTEGER, "it's" VARCHAR(9), "a""b`c" INTEGER,
         "back\slash" INTEGER, "100%s ?" INTEGER, "Mixed é" INTEGER)""",
    "INSERT INTO odd VALUES (1, 'x', 2, 3, 4, 5), (6, 'y', 7, 8, 9, 10)",
]

#: These stay in memory, whichever source has the others.
LOCAL = [
    "CREATE TABLE wanted (id INTEGER, word VARCHAR, amount DECIMAL(6, 3), due DATE)",
    r"""INSERT INTO wanted VALUES (1, 'a', 2.750, '2024-01-31'), (1, 'E', 0.101, NULL),
          (5, 'a\b\', 1, '2024-02-29'), (NULL, NULL, NULL, NULL), (77, 'it''s "q"', 0.1, NULL)""",
    "CREATE TABLE unwanted (id INTEGER)",
]


def _where(*conditions):
    return [f"SELECT id FROM item WHERE {condition}" for condition in conditions]


def _values(*expressions):
    """A source is more likely to be given an expression that it can group by."""
    return [
        f"SELECT id, {x}, COUNT(*) FROM item WHERE id < 6 GROUP BY id, {x}" for x in expressions
    ]


#: By topic: SQL, or SQL and its parameters. A last ORDER BY fixes the order of every row.
QUERIES = {
    "letter case and blanks": [
        *_where("name = 'a'", "name <> 'a'", "name = 'a '", "name = ''", "name = 'E'"),
        *_where("name IN ('a', 'b', 'ss')", "name NOT IN ('a', 'e')", "UPPER(name) = 'É'"),
        "SELECT name, COUNT(*) FROM item GROUP BY name",
        "SELECT DISTINCT label FROM tag",
        "SELECT COUNT(DISTINCT name), MIN(name), MAX(name) FROM item",
        "SELECT id, item FROM item JOIN tag ON name = label",
        "SELECT name FROM item INTERSECT SELECT label FROM tag",
        "SELECT name FROM item EXCEPT SELECT label FROM tag",
        "SELECT name FROM item UNION SELECT label FROM tag",
    ],
    "the order of text": [
        *_where("name < 'a'", "name > 'a'", "name BETWEEN 'B' AND 'e'", "name > 'ｚ'"),
        "SELECT id FROM item ORDER BY name LIMIT 7",
        "SELECT id FROM item ORDER BY name DESC LIMIT 4",
        "SELECT id, RANK() OVER (ORDER BY name) FROM item",
    ],
    "LIKE": _where(
        *("name LIKE 'a%'", "name LIKE 'a'", "name LIKE '_'", "name NOT LIKE '%e%'"),
        *(r"name LIKE '%\'", r"name LIKE 'a\b%'", "name LIKE '%!%%' ESCAPE '!'"),
        *("name LIKE '%?%'", "name LIKE '.*'", "name LIKE '[a]'", "name ILIKE 'A'"),
    ),
    "text": [
        *_values("name || '!'", "CONCAT(name, '!')", "SUBSTRING(name FROM 0 FOR 2)", "TRIM(name)"),
        *_where("CHAR_LENGTH(name) = 1", "POSITION('A' IN name) > 0", "LOWER(name) = 'a'"),
        *_where("REPLACE(name, 'a', 'z') = 'z'", "SUBSTRING(name FROM -2 FOR 4) = 'a'"),
    ],
    "division": [
        *_values("n / 2", "MOD(n, 2)", "price / 3", "n / 2.0", "x / 2"),
        *_where("n / 2 = 3", "n / 2 = -3", "n <> 0 AND 14 / n > 1", "price / 3 > 0.3333333"),
        *_where("14 / n > 1", "MOD(14, n) = 0", "1 / x > 0", "1 / price > 0"),
        "SELECT SUM(CASE WHEN n <> 0 THEN 14 / n END) FROM item",
        "SELECT SUM(14 / n) FROM item",
    ],
    "overflow": [
        *_where("n + id > 0", "n * id > 0", "-n > id", "ABS(n) > 0", "big + id > 0", "big * n > 0"),
        *_where("n + 1 > 0", "n * 2 = 4", "-n > 0", "1 - n < 0", "big + 1 BETWEEN 0 AND 9"),
        *_where("CAST(big AS INTEGER) > 0", "CAST(price AS DECIMAL(3, 2)) > 0", "x * x > 0"),
        *_where("big = 9007199254740993", "big > 9007199254740992", "n < 3000000000"),
        "SELECT SUM(big) FROM item",
        "SELECT SUM(big) FROM item WHERE id <> 3",
        "SELECT SUM(n) FROM item WHERE n > 0",
    ],
    "rounding and casts": [
        *_values("CAST(price AS INTEGER)", "CAST(x AS INTEGER)", "ROUND(x)", "ROUND(price, 1)"),
        *_values("CAST(price AS DECIMAL(4, 1))", "CAST(price AS VARCHAR)", "FLOOR(x)"),
        *_where("price + 0.1 = 0.3", "price * 3 = 0.3", "price = 0.1", "x = 0.1", "n > 2.5"),
        *_where("CAST(name AS INTEGER) = 10", "name = '10' AND CAST(name AS INTEGER) = 10"),
        "SELECT SUM(price), SUM(price * price), AVG(price), MIN(price) FROM item",
        "SELECT AVG(n), STDDEV_SAMP(n), VAR_POP(x) FROM item WHERE id < 6",
    ],
    "NULL": [
        *_where("n IS NULL", "n <> 2", "NOT (n < 3)", "n NOT IN (1, 2)", "n NOT IN (1, NULL)"),
        *_where("n IS DISTINCT FROM 2", "ok", "NOT ok", "ok IS NOT TRUE", "n > 5 OR x < 1"),
        *_where("id NOT IN (SELECT item FROM tag)", "id IN (SELECT item FROM tag)", "n < big"),
        *_values("GREATEST(n, id)", "COALESCE(n, 0)", "NULLIF(n, 7)", "n > 0"),
        "SELECT id FROM item ORDER BY n, id LIMIT 15",
        "SELECT id FROM item ORDER BY n DESC, id LIMIT 3",
        "SELECT id FROM item ORDER BY price NULLS FIRST, id LIMIT 3 OFFSET 1",
        "SELECT id FROM item ORDER BY sold DESC NULLS LAST, id OFFSET 13",
        "SELECT ok, COUNT(*), COUNT(n), MAX(price) FROM item GROUP BY ok",
    ],
    "no rows": [
        "SELECT SUM(n), SUM(price), AVG(x), MIN(name), COUNT(*), COUNT(n) FROM item WHERE id > 99",
        "SELECT id, SUM(n), SUM(price), MAX(x) FROM item WHERE id IN (4, 12) GROUP BY id",
        "SELECT ok, COUNT(*) FROM item WHERE id > 99 GROUP BY ok",
        "SELECT id FROM item LIMIT 0",
    ],
    "dates": [
        *_values("sold + INTERVAL '1' MONTH", "sold - INTERVAL '2' DAY", "EXTRACT(DOW FROM sold)"),
        *_values("EXTRACT(YEAR FROM sold)", "CAST(seen AS DATE)", "FLOOR(seen TO MONTH)"),
        *_where("sold = DATE '2024-01-31'", "sold < '2024-01-01'", "seen > sold", "seen = sold"),
        *_where("seen < TIMESTAMP '2024-02-01 00:00:00'", "seen = '2024-03-01 08:30:00'"),
        *_where("seen > TIMESTAMP '2024-01-31 23:59:59.999'", "EXTRACT(WEEK FROM sold) = 1"),
        "SELECT MIN(sold), MAX(sold), MIN(seen), MAX(seen) FROM item",
    ],
    "quotes": [
        *_where("""name = 'it''s "q"'""", r"name = 'a\b\'", "name = '5%s ?_ :x'", "name = '😀'"),
        *_where(r"name = '\'' OR 1 = 1 -- '", "name = '$name'"),
        r"""SELECT "select", "back\slash" FROM odd WHERE "a""b`c" = 2 AND "it's" = 'x' """,
        '''SELECT "100%s ?", SUM("Mixed é") AS "; --" FROM odd GROUP BY "100%s ?"''',
    ],
    "parameters": [
        *(
            ("SELECT id FROM item WHERE name = ?", [text])
            for text in ("a", "a ", "a\\b\\", 'it\'s "q"', "5%s ?_ :x", "a\0", None)
        ),
        ("SELECT id FROM item WHERE name LIKE ?", ["a%"]),
        ("SELECT id FROM item WHERE n = ? OR big = ?", [2, 9007199254740993]),
        ("SELECT id FROM item WHERE n > ?", [2.5]),
        ("SELECT id FROM item WHERE x < ?", [float("inf")]),
        ("SELECT id FROM item WHERE ok = ?", [True]),
        ("SELECT id FROM item WHERE sold = ?", [date(2024, 1, 31)]),
        ("SELECT id FROM item WHERE seen >= ?", [datetime(2024, 2, 1)]),
        ("SELECT id FROM item WHERE id / ? = 1", [0]),
        ("SELECT id FROM item ORDER BY id LIMIT ? OFFSET ?", [2, 1]),
        ('SELECT "100%s ?" FROM odd WHERE "select" = ?', [6]),
    ],
    "joins": [
        "SELECT id, label FROM item LEFT JOIN tag ON id = item AND weight > 1",
        "SELECT id, label FROM item FULL JOIN tag ON id = item",
        "SELECT COUNT(*) FROM item FULL JOIN tag ON id < item",
        "SELECT COUNT(*) FROM item FULL JOIN tag ON id + 1 = item AND 6 / id > 1",
        "SELECT name, SUM(weight * price) FROM item JOIN tag ON id = item GROUP BY name",
        "SELECT id FROM item WHERE NOT EXISTS (SELECT 1 FROM tag WHERE item = id)",
        "SELECT id, (SELECT MAX(weight) FROM tag WHERE item = id) FROM item",
        "SELECT id, (SELECT label FROM tag WHERE item = id) FROM item",
        "SELECT item FROM tag INTERSECT ALL SELECT n FROM item",
        "SELECT ok, n, COUNT(*) FROM item GROUP BY ROLLUP (ok, n)",
        "SELECT n FROM item WHERE n = 1 GROUP BY GROUPING SETS ((n, x), n, x) ORDER BY n DESC",
        "SELECT DISTINCT a, b FROM (SELECT n a, n b FROM item) GROUP BY CUBE (a, b) ORDER BY b, a",
        "SELECT n, item FROM item JOIN tag ON n = item GROUP BY CUBE (n, item) ORDER BY item, n",
        "SELECT id, COUNT(*) OVER (PARTITION BY n ORDER BY n GROUPS 1 PRECEDING) FROM item",
        "SELECT id, SUM(price) OVER (ORDER BY id ROWS 1 PRECEDING) FROM item",
    ],
    "joins with a local table": [
        "SELECT i.id, word FROM item i JOIN wanted w ON i.id = w.id",
        "SELECT i.id, word FROM item i JOIN wanted w ON name = word",
        "SELECT i.id, word FROM item i JOIN wanted w ON price = amount",
        "SELECT i.id, word FROM item i JOIN wanted w ON sold = due",
        "SELECT i.id, word FROM item i JOIN wanted w ON i.id = w.id AND name = word",
        "SELECT i.id, word FROM item i JOIN wanted w ON n IS NOT DISTINCT FROM w.id",
        "SELECT i.id, word FROM wanted w LEFT JOIN item i ON i.id = w.id",
        "SELECT i.id, word FROM item i LEFT JOIN wanted w ON i.id = w.id",
        "SELECT word, SUM(weight), COUNT(*) FROM tag JOIN wanted ON item = id GROUP BY word",
        *_where("id IN (SELECT id FROM wanted)", "id NOT IN (SELECT id FROM wanted)"),
        *_where("id IN (SELECT id FROM unwanted)", "n NOT IN (SELECT id FROM unwanted)"),
    ],
}
