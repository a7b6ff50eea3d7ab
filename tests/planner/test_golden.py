"""The cases in golden/*.test, and the example in each rule's docstring.

A case is its reason as a comment, a command, a query, `----` and the plan. The commands:

    optimize            the default pipeline
    rules A B           each of these rules in turn, and each must fire
    never C after A B   C must not fire, once A and B have

`--snapshot-update` rewrites the plans. It cannot bless wrong rows: those are compared with
DuckDB's, for the query or for the one that follows `-- same as`.
"""

import doctest
import re
from pathlib import Path

import pytest

from planner import HepPlanner, rules
from planner.hep import Phase
from planner.pipeline import DEFAULT

CASE = re.compile(r"^((?:#.*\n)+)(.+)\n((?:.+\n)+?)----\n((?:.+\n)*)", re.MULTILINE)
CASES = [
    pytest.param(path, *case.groups(), id=f"{path.stem}-{case[1].splitlines()[0][2:62]}")
    for path in sorted(Path(__file__).with_name("golden").glob("*.test"))
    for case in CASE.finditer(path.read_text(encoding="utf-8"))
]


def brief(plan):
    return re.sub(
        r"TableScan\(table=\[\[(\w+)\]\]\)", r"Scan(\1)", str(plan).replace("Logical", "")
    )


def fired(plan, *each, mq=None, limit=None):
    for rule in each:
        before, plan = plan, HepPlanner(Phase([rule], limit=limit), check=True).optimize(plan, mq)
        assert plan != before, f"{rule} did not fire on\n{plan}"
    return plan


@pytest.mark.parametrize(("path", "reason", "command", "query", "expected"), CASES)
def test_case(path, reason, command, query, expected, company, check_rows, mq, request):
    sql, _, judged = query.partition("-- same as")
    before = company.plan(sql)
    match command.split():
        case ["optimize"]:
            after = DEFAULT.checked()(before)
            assert after.row_type == before.row_type
        case ["rules", *names]:
            after = fired(before, *(getattr(rules, name) for name in names))
        case ["never", name, *names]:
            after = fired(before, *(getattr(rules, name) for name in names[1:]))
            assert HepPlanner([getattr(rules, name)]).optimize(after, mq) == after
        case _:
            pytest.fail(f"no such command: {command}")
    check_rows(judged or sql, before, after)
    if request.config.option.update_snapshots:
        case = f"{reason}{command}\n{query}----\n"
        text = path.read_text(encoding="utf-8").replace(case + expected, f"{case}{brief(after)}\n")
        path.write_text(text, encoding="utf-8")
    else:
        assert brief(after) + "\n" == expected


@pytest.mark.parametrize("rule", rules.all_rules().values(), ids=str)
def test_example(rule, company, check_rows, mq):
    def show(sql, after="", limit=None):
        """Prints what the rule makes of a query, once the rules named in `after` have fired."""
        sql, _, judged = sql.partition("-- same as")
        before = fired(company.plan(sql), *(getattr(rules, name) for name in after.split()))
        result = fired(before, rule, mq=mq, limit=limit)
        check_rows(judged or sql, before, result)
        print(brief(result))

    example = doctest.DocTestParser().get_doctest(rule.doc, {"show": show}, rule.name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
