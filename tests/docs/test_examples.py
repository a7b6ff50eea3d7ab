"""Runs the examples in the README and in docs/, each page in an empty folder of its own.

A block with `>>>` is a doctest, any other `python` block must run, and in a `console` block each
`$ relbuilder ...` must print what follows it. The blocks of a page share their variables.
Sphinx checks the links.
"""

import doctest
import importlib
import operator
import re
import shlex
from pathlib import Path

import pytest

import relbuilder.testing
from relbuilder.shell import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PATH = r"`((?:rex|planner|relbuilder|tests|\.ci)/[\w./]*)`"
COMMAND = re.compile(r"^\$ relbuilder (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_do_what_the_page_says(page, tmp_path, monkeypatch, capsys, request):
    if page.name == "spark.md":
        request.getfixturevalue("spark")  # Which the page then finds as the active session.
    for store in ("mongodb", "opensearch", "redis") if page.name == "document-stores.md" else ():
        monkeypatch.setenv(f"{store.upper()}_URL", request.getfixturevalue(f"{store}_url"))
    monkeypatch.chdir(tmp_path)
    text, variables = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2))
        if language in ("python", "pycon") and code.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
            test.globs, report = variables, []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            runner.run(test, out=report.append, clear_globs=False)
            assert not report, "".join(report)
        elif language == "python":
            exec(compile("\n" * line + code, page, "exec"), variables)
        elif language == "console":
            for arguments, expected in COMMAND.findall(code):
                capsys.readouterr()
                main(shlex.split(arguments))
                assert "".join(capsys.readouterr()) == expected


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_and_functions_that_a_page_names_exist(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    assert [path for path in re.findall(PATH, prose) if not (ROOT / path).exists()] == []
    for names, path in re.findall(rf"(`[\w.]+`(?:\s+and\s+`[\w.]+`)?)\s+in\s+{PATH}", prose):
        if path.endswith(".py"):
            module = importlib.import_module(path.removesuffix(".py").replace("/", "."))
            operator.attrgetter(*re.findall("`(.+?)`", names))(module)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_api_reference_has_every_public_name():
    reference = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.rst"))
    names = [*relbuilder.__all__, *relbuilder.testing.__all__]
    assert [name for name in names if not re.search(rf"\b{name}\b", reference)] == []
