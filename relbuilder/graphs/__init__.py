"""Plans as drawings, in the languages of Graphviz and Mermaid."""

from relbuilder.graphs.dot import to_dot
from relbuilder.graphs.mermaid import to_mermaid

__all__ = ["to_dot", "to_mermaid"]
