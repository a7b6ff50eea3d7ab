"""Real labs, started as a user starts them, and a real browser."""

import contextlib
import re
import shutil
import subprocess
import sys

import pytest

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

SHEET = """\
# Pets

## 2b. Old <i>pets</i>
Name those whose `age` is over 3.
Hint: Select first.
```
SELECT name FROM pets AS hidden_reference WHERE age > 3
```
"""


@contextlib.contextmanager
def running_lab(*arguments):
    """Gives the process, and the page's address."""
    command = [sys.executable, "-m", "relbuilder", "lab", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def start_lab():
    return running_lab


@pytest.fixture(scope="package")
def sample_lab():
    with running_lab() as (_, address):
        yield address


@pytest.fixture(scope="package")
def pets_lab(tmp_path_factory):
    """A teacher's own data and sheet, with markup in both, and tight limits."""
    folder = tmp_path_factory.mktemp("pets")
    (folder / "pets.csv").write_text("name,age,<b>kind</b>\n<img src=x>,4,cat\nRex,2,dog\nIo,9,\n")
    (folder / "sheet.md").write_text(SHEET)
    options = "--exercises", folder / "sheet.md", "--rows", 2, "--seconds", 4
    with running_lab(folder / "pets.csv", *options) as (_, address):
        yield address


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=BROWSER_FLAGS)


@pytest.fixture
def page(browser):
    """A new tab, which must end with no script error and no breach of the page's policy."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        yield page
        assert faults == []
