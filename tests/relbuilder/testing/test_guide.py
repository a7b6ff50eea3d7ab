"""Follows docs/testing.md in an empty project: writes each file, and runs each command."""

import re
import shlex
from pathlib import Path

GUIDE = Path(__file__).parents[3] / "docs/testing.md"
BLOCK = re.compile(r"(?:^`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ pytest(.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def words(output):
    """Without pytest's margin, and the numbers that the search happened to choose."""
    text = re.sub(r"^E |--+(?!\w)", "", output, flags=re.MULTILINE)
    return " ".join(re.sub(r"\d+", "N", text).split())


def test_the_guide_leads_to_a_passing_test_and_then_to_a_failure_that_explains_itself(pytester):
    statuses = []
    for name, language, text in BLOCK.findall(GUIDE.read_text(encoding="utf-8")):
        path = pytester.path / name
        if name.startswith("__snapshots__"):
            assert path.read_text() == text
        elif name:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        elif language == "console":
            for arguments, expected in COMMAND.findall(text):
                result = pytester.runpytest_subprocess(*shlex.split(arguments))
                statuses.append(result.ret)
                assert words(expected) in words(result.stdout.str())
    assert statuses == [0, 0, 1, 0]
