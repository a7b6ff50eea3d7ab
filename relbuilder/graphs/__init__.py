"""Plans as drawings: in SVG, and in the languages of Graphviz and Mermaid."""

from relbuilder.graphs.dot import to_dot
from relbuilder.graphs.mermaid import to_mermaid
from relbuilder.graphs.svg import to_svg

__all__ = ["to_dot", "to_mermaid", "to_svg"]
