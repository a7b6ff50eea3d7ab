"""Spark's exceptions as ours, and ours on their way back from a worker."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Iterator

from rex import errors
from rex.compiler import data_errors
from rex.errors import DataError, Error, InternalError, OperationalError, ProgrammingError
from rex.functions.arithmetic import division_by_zero

_SEALED = re.compile(r"RuntimeError: relbuilder error ([0-9a-f]+)")
_CONDITION = re.compile(r"\[([A-Z][A-Z_]+)(?:\.[A-Z_]+)*\] (.*?) ?SQLSTATE: (\w{5})", re.DOTALL)
# Spark's advice is about its own functions and settings, which users have not seen.
_ADVICE = re.compile(r"\.? (Use `|Use '|If necessary set|Correct the value).*", re.DOTALL)
_PASSWORD = re.compile(r"(?i)(token=|://[^/:@\s]*:(?=[^/@\s]*@))[^;@\s'\"]*")
_MAX_TEXT = 2000
#: How the names begin of the threads on which we call Spark.
THREAD_NAME = "relbuilder-spark"


def silence_logs() -> None:
    """PySpark logs a query's error, Java stack and all, before it raises it. Not for ours."""
    from pyspark.logger import PySparkLogger

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).addFilter(_is_the_users)


def _is_the_users(record: logging.LogRecord) -> bool:
    return not (record.threadName or "").startswith(THREAD_NAME)


@contextlib.contextmanager
def sealed() -> Iterator[None]:
    """Only the text of a worker's traceback reaches the client, so our errors are put in that."""
    try:
        with data_errors():
            yield
    except Error as error:
        parts = [type(error).__name__, error.message, error.hint]
        raise RuntimeError(f"relbuilder error {json.dumps(parts).encode().hex()}") from None


@contextlib.contextmanager
def translated() -> Iterator[None]:
    """Lets only our own errors, and KeyboardInterrupt, out of a call of Spark."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        # Its text may hold the token of a URL.
        raise _ours(_PASSWORD.sub(r"\1***", str(error) or repr(error))) from None


def _ours(text: str) -> Error:
    if found := _SEALED.search(text):
        kind, message, hint = json.loads(bytes.fromhex(found[1]))
        ours: type[Error] = getattr(errors, kind, OperationalError)
        return ours(message, hint)
    if missing := re.search(r"ModuleNotFoundError: (.*)", text):
        hint = "install relbuilder, and what your functions import, in the Python of each worker"
        return OperationalError(f"a Spark worker failed: {missing[1]}", hint)
    # A task's failure comes wrapped in that of its job.
    conditions = _CONDITION.findall(text)
    for name, message, state in conditions:
        if name.endswith("_BY_ZERO"):
            return division_by_zero()
        if name == "ARITHMETIC_OVERFLOW":
            return DataError("overflow: a result is out of range", "cast to a wider type first")
        if name in ("USER_RAISED_EXCEPTION", "EXCEED_LIMIT_LENGTH") or state.startswith("22"):
            return DataError(_ADVICE.sub("", message))
        if name in ("PATH_NOT_FOUND", "FAILED_READ_FILE"):
            hint = "a file must be whole, and be at the same path for Spark's driver and workers"
            return OperationalError(message, hint)
        if name == "TABLE_OR_VIEW_NOT_FOUND" or name.endswith("ALREADY_EXISTS"):
            return ProgrammingError(message.partition("\n")[0])
        if name == "PARSE_SYNTAX_ERROR":
            return InternalError(f"Spark could not read our SQL: {text[:_MAX_TEXT]}")
    reason = re.split(r"\n\tat |\n+JVM stacktrace", text)[0]
    return OperationalError(f"Spark failed: {reason.strip()[:_MAX_TEXT]}")
