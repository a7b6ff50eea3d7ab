"""Sphinx's settings. From the top of the checkout: `sphinx-build -W -c docs . docs/_build`.

The source folder is the checkout, so that one link serves both the site and a repository browser.
"""

import re
import shutil
from importlib import metadata

import attrs

from rex.interning import Node

project = "relbuilder"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]

root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "docs/api/*.rst"]
exclude_patterns = [".*", "docs/_build"]
myst_heading_anchors = 4

# Docstrings mark code with single backticks, and their dashes and quotes are meant as typed.
default_role = "code"
smartquotes = False
add_module_names = False
autodoc_default_options = {"members": True, "show-inheritance": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False


def _toctree(caption, pages):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def _add_contents(app, name, source):
    """The sidebar follows the README's tables, so that the pages are listed in one place."""
    if name == root_doc:
        for caption, table in re.findall(r"^\| (.+) \| Covers \|\n((?:\|.*\n)+)", source[0], re.M):
            source[0] += _toctree(caption, re.findall(r"^\| \[.+?\]\((.+?)\.md\)", table, re.M))
    elif name == "docs/api":
        source[0] += _toctree("Modules", re.findall(r"\]\((api/\w+)\.rst\)", source[0]))


def _node_signature(app, what, name, cls, *_):
    """A node's constructor takes `*values`, and its fields say which."""
    if what == "class" and issubclass(cls, Node) and attrs.has(cls):
        parameters = (
            f"{x.name}: {x.type}" + ("" if x.default is attrs.NOTHING else f" = {x.default!r}")
            for x in attrs.fields(cls)
            if x.init
        )
        return f"({', '.join(parameters)})", None


def _drop_tuple_boilerplate(app, what, name, member, options, lines):
    lines[:] = [line for line in lines if not line.startswith("Alias for field number")]


def _add_front_page(app, error):
    if not error and app.builder.name == "html":
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", _add_contents)
    app.connect("autodoc-process-signature", _node_signature)
    app.connect("autodoc-process-docstring", _drop_tuple_boilerplate)
    app.connect("build-finished", _add_front_page)
