"""Finding the user's session, or starting one."""

from __future__ import annotations

import os
import sys
from typing import Any

from relbuilder.engines.spark.errors import silence_logs, translated
from relbuilder.engines.spark.sessions import Classic, Connect, Session
from relbuilder.extras import optional_module
from rex.errors import ProgrammingError

_RETRIES = 3


def _is_spark(given: object) -> bool:
    """Whether it is a session or a Spark Connect URL."""
    if isinstance(given, str):
        return given.startswith("sc://")
    return type(given).__module__.startswith("pyspark.") and hasattr(given, "createDataFrame")


def session_of(given: Any) -> tuple[Session, bool]:
    """The session for a URL, for a SparkSession or for None, and whether it is ours to close."""
    if given is not None and not _is_spark(given):
        hint = 'give a SparkSession, or a URL such as "sc://host:15002"'
        raise ProgrammingError(f"this {type(given).__name__} does not lead to Spark", hint)
    optional_module("pyspark.sql", "spark")
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    silence_logs()
    with translated():
        try:
            given = given or SparkSession.active()
        except PySparkRuntimeError:
            given = os.environ.get("SPARK_REMOTE")
        if isinstance(given, str):
            return Connect(_dial(given)), True
        if given is None:
            # The workers need relbuilder, which the `python3` on the PATH may lack.
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            given = SparkSession.builder.getOrCreate()
        return (Connect if ".connect." in type(given).__module__ else Classic)(given), False


def _dial(url: str) -> Any:
    """PySpark's builder would make it the default session, and try a dead server for minutes."""
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    spark = SparkSession(connection=url)
    patient = spark.client.get_retry_policies()
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
    _ = spark.version
    spark.client.set_retry_policies(patient)
    return spark
