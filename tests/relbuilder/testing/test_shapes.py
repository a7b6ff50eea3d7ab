import pytest

from relbuilder import ProgrammingError
from relbuilder.sample import connect_sample
from relbuilder.testing import expect

DB = connect_sample(engine="python")
SQL = "SELECT title FROM book b, author a WHERE b.author_id = a.author_id AND born > 1900"
READ = ("title", "author_id", "author.born")


def test_the_checks_hold_of_the_optimized_plan_and_of_the_physical_one(db):
    for checks in (expect(SQL, db), expect(db.optimize(SQL))):
        checks.has("Filter born", under="Join inner book author", above="Scan author")
        checks.lacks("Filter", above="Join").lacks("Sort").lacks("Filter title").lacks("Join left")
        checks.has_no_cross_product().reads_only(*READ).reads_only("book.*", "author.*")
    expect(SQL, db).fired("push_filters", "TRIM_FIELDS").never_fired("sort_remove")


@pytest.mark.parametrize(
    ("check", "message", "marked"),
    [
        (
            lambda x: x.has("Filter born", under="Join"),
            'no "Filter born" is under a "Join"',
            "LogicalFilter",
        ),
        (lambda x: x.has("Filter price"), 'the plan has no "Filter price"', "LogicalFilter"),
        (lambda x: x.has("Filter", under="Sort"), 'the plan has no "Sort"', None),
        (lambda x: x.lacks("Join", above="Scan"), 'has a "Join" above a "Scan"', "LogicalJoin"),
        (lambda x: x.has_no_cross_product(), "has a cross product", "LogicalJoin"),
        (lambda x: x.reads_only(*READ[:2]), "also reads author.born", "LogicalFilter"),
    ],
)
def test_a_failure_says_what_is_wrong_and_points_at_it(check, message, marked):
    with pytest.raises(AssertionError, match=message) as failure:
        check(expect(DB.plan(SQL)))
    lines = [x.strip() for x in str(failure.value).splitlines() if x.endswith("<--")]
    assert [line.split("(")[0] for line in lines] == ([marked] if marked else [])


def test_rules_that_did_fire_are_listed():
    with pytest.raises(AssertionError, match=r"sort_remove did not fire; .*push_filters"):
        expect(SQL, DB).fired("sort_remove")
    with pytest.raises(AssertionError, match="push_filters fired"):
        expect(SQL, DB).never_fired("push_filters")


def test_sub_queries_are_looked_into():
    sql = "SELECT name FROM author a WHERE EXISTS (SELECT * FROM book WHERE published = a.born)"
    checks = expect(DB.plan(sql)).has("Filter published", under="Filter")
    checks.reads_only("name", "born", "published")
    with pytest.raises(AssertionError, match=r"also reads author\.born"):
        checks.reads_only("name", "published")


def test_a_join_with_one_row_is_no_cross_product():
    expect(DB.plan("SELECT * FROM book, (SELECT MAX(born) FROM author)")).has_no_cross_product()


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda x: x.lacks("Fliter"), 'did you mean "Filter"'),
        (lambda x: x.lacks("Filter bron"), 'did you mean "born"'),
        (lambda x: x.lacks("Sort", under="Jion"), 'did you mean "Join"'),
        (lambda x: x.lacks(""), "not an operator"),
        (lambda x: x.reads_only("titel"), 'did you mean "title"'),
        (lambda x: x.never_fired("push_filter"), 'did you mean "push_filters"'),
        (lambda x: expect(x.plan).fired("push_filters"), "a connection is needed"),
        (lambda x: expect(SQL), "takes a plan, not a str; give it the connection"),
    ],
)
def test_a_check_that_could_never_match_is_an_error(check, message):
    with pytest.raises(ProgrammingError, match=message):
        check(expect(SQL, DB))
