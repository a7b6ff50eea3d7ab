"""Model files: Calcite's way to say which schemas a connection has."""

from relbuilder.model.recognition import is_model

__all__ = ["is_model"]
