"""Puts documents into a store through its maker's client."""

import itertools
import json
import os

_numbers = itertools.count(1)
_json = json.JSONEncoder(default=lambda moment: moment.isoformat()).encode


def new_name():
    return f"trial{os.getpid()}x{next(_numbers)}"


def search_client(url):
    import opensearchpy

    return opensearchpy.OpenSearch(url.replace("opensearch", "http"), timeout=120)


def fill_index(url, documents, properties=None, *, name=None, shards=2, **mappings):
    """The name of a new index. A document's `_id` is its position, from 0."""
    name = name or new_name()
    settings = {"number_of_shards": shards, "number_of_replicas": 0, "refresh_interval": -1}
    with search_client(url) as client:
        mappings["properties"] = properties or {}
        client.indices.create(index=name, body={"settings": settings, "mappings": mappings})
        numbered = enumerate(documents)
        while lines := [
            f'{{"index":{{"_id":"{i}"}}}}\n{_json(document)}\n'
            for i, document in itertools.islice(numbered, 20_000)
        ]:
            reply = client.bulk(index=name, body="".join(lines), filter_path="items.*.error")
            assert not reply, reply
        client.indices.refresh(index=name)
    return name


def fill_collection(url, documents, name="t", **options):
    """The URL of a database, which is new unless `url` has one. `_id` is the position, from 0."""
    import pymongo

    url = url if url.count("/") > 2 else f"{url}/{new_name()}"
    with pymongo.MongoClient(url, uuidRepresentation="standard") as client:
        collection = client.get_database().create_collection(name, **options)
        numbered = ({"_id": i, **document} for i, document in enumerate(documents))
        while batch := list(itertools.islice(numbered, 20_000)):
            collection.insert_many(batch)
    return url
