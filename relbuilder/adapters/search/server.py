"""Where Elasticsearch and OpenSearch differ: their clients, and their points in time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from relbuilder.adapters.documents.stores import DocumentStore
from relbuilder.extras import optional_module
from rex.errors import unknown_name

KEEP_ALIVE = "30m"
_OPTIONS = ("ca_certs", "timeout")


class SearchStore(DocumentStore):
    schemes = ("opensearch", "opensearch+https", "elasticsearch", "elasticsearch+https")

    def __init__(self, url: Any, user: str | None = None, password: str | None = None) -> None:
        origin = url if isinstance(url, str) else " ".join(x.__module__ for x in type(url).__mro__)
        self._is_elastic = origin.startswith("elasticsearch") or " elasticsearch." in origin
        self.product = "Elasticsearch" if self._is_elastic else "OpenSearch"
        super().__init__(url, user, password)
        self._options = dict(parse_qsl(self.url.partition("?")[2]))
        if unknown := [key for key in self._options if key not in _OPTIONS]:
            raise unknown_name("option", unknown[0], _OPTIONS, "the URL")

    def connect(self) -> Any:
        parts, timeout = urlsplit(self.url), float(self._options.get("timeout", 300))
        scheme = "https" if parts.scheme.endswith("https") else "http"
        host = f"{scheme}://{parts.netloc}{'' if parts.port else ':9200'}{parts.path}"
        login = (self.user, self.password or "") if self.user else None
        trust = {"ca_certs": self._options["ca_certs"]} if "ca_certs" in self._options else {}
        if not self._is_elastic or find_spec("opensearchpy"):
            make = optional_module("opensearchpy", "opensearch").OpenSearch
            client = make(host, http_auth=login, timeout=timeout, **trust)
            if not self._is_elastic or _is_opensearch(client):
                self._is_elastic, self.product = False, "OpenSearch"
                return client
            client.close()
        make = optional_module("elasticsearch", "elasticsearch").Elasticsearch
        return make(host, basic_auth=login, request_timeout=timeout, **trust)

    def call(
        self, method: str, path: list[str], body: Any = None, tag: str = "", **parameters: str
    ) -> Any:
        """One request. Its tasks on the server can be found by the `tag`."""
        target = "".join(f"/{quote(step, safe='*,')}" for step in path) or "/"
        headers = {"accept": "application/json", "content-type": "application/json"}
        given = {"params": parameters, "body": body, "headers": headers}
        headers |= {"x-opaque-id": tag} if tag else {}
        client = self.client
        if self._is_elastic:
            return client.perform_request(method, target, **given).body
        return client.transport.perform_request(method, target, **given)

    def open_point(self, index: str) -> str:
        """A point in time: the index as it is now, for as many requests as it takes."""
        if self._is_elastic:
            reply = self.call("POST", [index, "_pit"], keep_alive=KEEP_ALIVE)
        else:
            path, whole = (
                [index, "_search", "point_in_time"],
                {"allow_partial_pit_creation": "false"},
            )
            reply = self.call("POST", path, None, "", keep_alive=KEEP_ALIVE, **whole)
        return str(complete(reply)["id" if self._is_elastic else "pit_id"])

    def close_point(self, point: str) -> None:
        if self._is_elastic:
            self.call("DELETE", ["_pit"], {"id": point})
        else:
            self.call("DELETE", ["_search", "point_in_time"], {"pit_id": [point]})

    @functools.cached_property
    def tie_breakers(self) -> list[str]:
        """Sort keys on which no two documents of a point in time agree."""
        if self.client and not self._is_elastic:
            version = self.call("GET", [])["version"]["number"].split(".")
            if (int(version[0]), int(version[1])) < (3, 3):
                return ["_doc", "_index", "_id"]
        return ["_shard_doc"]

    def cancel(self, tag: str) -> None:
        found = self.call("GET", ["_tasks"], actions="indices:data/read/search", group_by="none")
        for task in found["tasks"]:
            if task.get("headers", {}).get("X-Opaque-Id") == tag:
                self.call("POST", ["_tasks", f"{task['node']}:{task['id']}", "_cancel"])


def _is_opensearch(client: Any) -> bool:
    """A model for Calcite calls both servers Elasticsearch, whose client refuses the other."""
    with contextlib.suppress(Exception):
        return bool(client.info()["version"]["distribution"] == "opensearch")
    return False


def complete(reply: Mapping[str, Any]) -> Mapping[str, Any]:
    """A reply, unless it lacks some documents: the server calls that a success."""
    shards = reply.get("_shards", {})
    if reply.get("timed_out"):
        raise TimeoutError("the search timed out, so its reply is partial")
    if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
        reasons = [failure.get("reason") for failure in shards.get("failures", ())][:1]
        counts = f"only {shards['successful']} of {shards['total']} shards answered"
        raise ConnectionError(": ".join([counts, *map(str, reasons)]))
    return reply
