"""Plans as JSON: a stored format, which later releases must still open. See docs/json.md."""

from relbuilder.plan_json.reading import from_json
from relbuilder.plan_json.writing import to_json

__all__ = ["from_json", "to_json"]
