"""Redis's hashes and JSON strings as tables, through redis-py."""

from relbuilder.adapters.redis.schema import RedisSchema

__all__ = ["RedisSchema"]
