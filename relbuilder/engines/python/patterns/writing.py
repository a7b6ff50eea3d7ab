"""A Match in a generated loop. The rest of this package is imported only for a plan with one."""

from __future__ import annotations

from relbuilder.engines.python import nodes
from relbuilder.engines.python.pipeline import Pipeline
from relbuilder.engines.python.program import Program, write


@write.register
def _match(rel: nodes.EnumerableMatch, program: Program) -> Pipeline:
    from planner.patterns.readings import check_match
    from relbuilder.engines.python.patterns.recognizer import Recognizer

    check_match(rel)
    compiler, rows = program.compiler, program.rows(program.input(rel.input), rel.input)
    pipeline = Pipeline(compiler)
    recognizer = compiler.apply(Recognizer, compiler.bind(rel), "context", "run.cancellation")
    matches = compiler.apply(Recognizer.matches, recognizer, rows)
    pipeline.fields = pipeline.each(matches, range(rel.width))
    return pipeline
