"""The indexes of Elasticsearch and OpenSearch as tables, through their makers' clients."""

from relbuilder.adapters.search.schema import SearchSchema

__all__ = ["SearchSchema"]
