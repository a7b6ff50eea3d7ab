"""MongoDB's collections as tables, through PyMongo."""

from relbuilder.adapters.mongodb.schema import MongoSchema

__all__ = ["MongoSchema"]
