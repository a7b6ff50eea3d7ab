"""Looking for a small database on which two plans differ.

`outlines` reads what a plan asks of its rows, and `witnesses` makes rows that meet it. `search`
varies them by `changes`, while a `Judge` runs both plans. What it finds goes to `shrinking`.
"""

from relbuilder.counterexamples.report import Counterexample
from relbuilder.counterexamples.rule_checks import RuleCheck, check_rule
from relbuilder.counterexamples.search import counterexample

__all__ = ["Counterexample", "RuleCheck", "check_rule", "counterexample"]
