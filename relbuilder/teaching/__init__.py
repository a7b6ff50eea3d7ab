"""For teaching: a query at each stage, operator by operator and rule by rule; and grading."""

from importlib import resources

from relbuilder.teaching.evaluation import Intermediate, evaluate
from relbuilder.teaching.examining import Grade
from relbuilder.teaching.exercises import Exercise, Sheet, load_exercises, parse_exercises
from relbuilder.teaching.grading import grade
from relbuilder.teaching.laws import Law
from relbuilder.teaching.limits import LimitExceeded
from relbuilder.teaching.queries import language_of, read_query
from relbuilder.teaching.query_stages import Stage, stages
from relbuilder.teaching.stepping import OptimizerStep, optimizer_rules, optimizer_steps
from relbuilder.teaching.worker import Worker

#: The exercises of the short course, on the sample tables.
COURSE = parse_exercises(resources.files(__name__).joinpath("course.md").read_text("utf-8"))

__all__ = [
    "COURSE",
    "Exercise",
    "Grade",
    "Intermediate",
    "Law",
    "LimitExceeded",
    "OptimizerStep",
    "Sheet",
    "Stage",
    "Worker",
    "evaluate",
    "grade",
    "language_of",
    "load_exercises",
    "optimizer_rules",
    "optimizer_steps",
    "parse_exercises",
    "read_query",
    "stages",
]
