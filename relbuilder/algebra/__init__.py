"""Relational algebra as text, in and out: σ, π, ⋈ and the rest, as RelaX and radb write them."""

from relbuilder.algebra.datasets import Dataset, load_dataset, read_datasets
from relbuilder.algebra.extensions import read_algebra
from relbuilder.algebra.labels import label
from relbuilder.algebra.literal_text import name_text
from relbuilder.algebra.reading import syntax_tree
from relbuilder.algebra.recognizing import is_algebra, is_complete
from relbuilder.algebra.styles import STYLES
from relbuilder.algebra.symbols import SYMBOLS, Symbol
from relbuilder.algebra.writing import to_algebra

__all__ = [
    "STYLES",
    "SYMBOLS",
    "Dataset",
    "Symbol",
    "is_algebra",
    "is_complete",
    "label",
    "load_dataset",
    "name_text",
    "read_algebra",
    "read_datasets",
    "syntax_tree",
    "to_algebra",
]
