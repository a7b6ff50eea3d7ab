"""How much the constructors simplify."""

import attrs

from rex.type_system import DEFAULT, TypeSystem


@attrs.frozen(kw_only=True)
class Settings:
    """The defaults are Calcite's builder's, and are what rules use."""

    system: TypeSystem = DEFAULT
    #: The name of a column that was given none is this and its position.
    unnamed: str = "$f"
    #: Simplify expressions in `filter`, `project` and `join`.
    simplify: bool = True
    #: How many expression nodes merging two projects may add. Negative never merges.
    bloat: int = 100
    #: Fold projects of literals, and unions of Values, into Values.
    simplify_values: bool = True
    #: Fetching no rows gives empty Values.
    simplify_limit: bool = True
    #: Drop the columns that an aggregate does not use from the project under it.
    prune_input_of_aggregate: bool = True
    #: Compute equal aggregate calls once.
    dedup_aggregate_calls: bool = True
    #: COUNT of what cannot be NULL becomes COUNT(*).
    count_rows: bool = True
    #: Keep an aggregate whose input is unique already.
    aggregate_unique: bool = False
    #: Drop DISTINCT from a call whose arguments are unique within each group.
    remove_redundant_distinct: bool = False
    #: An aggregate with no keys and no calls has one column, `dummy`, and not none.
    prevent_empty_field_list: bool = True
    #: Compute the expressions of a join's condition in projects under the join.
    push_join_condition: bool = False
    #: A join whose right input ignores its variable stays a join.
    convert_correlate_to_join: bool = True


STANDARD = Settings()
