"""The engine that runs plans on Apache Spark. It imports PySpark on first use.

`lowering` wraps what Spark lacks in calls of Python, which `workers` answers. `script` gives each
input a view from `sources`, and writes one query. A `Job` runs that in a copy of the session.
"""

from relbuilder.engines.spark.engine import SparkEngine

__all__ = ["SparkEngine"]
