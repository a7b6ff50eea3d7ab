"""The cost-based planner, after Graefe's Volcano and Cascades. Read its modules in this order.

`memo` holds many equivalent plans in little space, and `exploration` fills it by applying rules.
`conventions` says how an engine offers to run an operator, and `costs` what that costs. `search`
finds the cheapest plan, as a graph of `choices`. `volcano_planner` puts the parts together.
"""

from planner.volcano.choices import Choice
from planner.volcano.conventions import LOGICAL, Convention, Converter, Offer, Order, Traits
from planner.volcano.costs import CostModel, row_steps
from planner.volcano.exploration import BudgetWarning
from planner.volcano.volcano_planner import VolcanoPlanner

__all__ = [
    "LOGICAL",
    "BudgetWarning",
    "Choice",
    "Convention",
    "Converter",
    "CostModel",
    "Offer",
    "Order",
    "Traits",
    "VolcanoPlanner",
    "row_steps",
]
