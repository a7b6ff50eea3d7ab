"""Serves the page, and passes its questions to a worker that is held to limits."""

from __future__ import annotations

import contextlib
import functools
import json
import mimetypes
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from relbuilder.algebra import SYMBOLS
from relbuilder.connection import Connection
from relbuilder.lab.guard import HOSTS, guard
from relbuilder.lab.messages import Json, Question, error_json
from relbuilder.lab.tables import tables_json
from relbuilder.lab.views import VIEWS, Views
from relbuilder.teaching import Exercise, LimitExceeded, Sheet, Worker, language_of, read_query
from rex.errors import Error, OperationalError

_MAX_REQUEST_BYTES = 4 << 20


def listen(port: int) -> socket.socket:
    """A socket on the loopback address. Port 0 is any that is free."""
    try:
        return socket.create_server((HOSTS[0], port))
    except (OSError, OverflowError) as error:
        raise OperationalError(f"cannot listen on port {port}: {error}", "try another") from None


class Lab:
    """`connect` is called in the worker, and again each time that a limit has ended the worker."""

    def __init__(
        self,
        connect: Callable[[], Connection],
        *,
        sheet: Sheet | None,
        examples: Mapping[str, str],
        seconds: float,
        rows: int,
    ) -> None:
        self._sheet, self._examples = sheet, examples
        #: Whoever has it may query the data.
        self.token = secrets.token_hex(24)
        self._worker = Worker(
            functools.partial(_prepared, connect, sheet, rows, seconds), seconds=seconds
        )

    def __enter__(self) -> Self:
        """Opens the data, so that a fault in it or in the sheet stops the lab from starting."""
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.close()

    def serve(self, listener: socket.socket) -> None:
        """Answers requests until it is interrupted."""
        # Windows' registry may call scripts plain text, which a browser will not run.
        mimetypes.add_type("text/javascript", ".js")
        app = Starlette(
            routes=[
                Route(
                    "/api/{name}", self._respond, methods=["POST"], max_body_size=_MAX_REQUEST_BYTES
                ),
                Mount("/", StaticFiles(packages=[(__package__, "page")], html=True)),
            ],
            middleware=[
                Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS),
                Middleware(BaseHTTPMiddleware, dispatch=functools.partial(guard, self.token)),
            ],
        )
        config = uvicorn.Config(app, log_level="error", proxy_headers=False, ws="none")
        _Server(config, self._worker).run([listener])

    async def _respond(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in ("setup", "stop") and name not in VIEWS:
            return Response(status_code=404)
        try:
            question = Question.from_json(await request.body())
        except Error as error:
            return _response({"error": error_json(error)}, 400)
        return _response(await run_in_threadpool(self._answer, name, question))

    def _answer(self, name: str, question: Question) -> Json:
        if name == "stop":
            self._worker.close()
            threading.Thread(target=self._restart, daemon=True).start()
            return {}
        try:
            return self._setup() if name == "setup" else self._worker.run(_answer, name, question)
        except LimitExceeded as error:
            error.hint = "ask for less, or start the lab with a larger --seconds"
            threading.Thread(target=self._restart, daemon=True).start()
            return {"error": error_json(error)}
        except Error as error:
            return {"error": error_json(error)}

    def _restart(self) -> None:
        with contextlib.suppress(Error):  # The next question meets it again, and reports it.
            self._worker.start()

    def _setup(self) -> Json:
        examples = [
            {"title": title, "text": text, "language": language_of(text)}
            for title, text in self._examples.items()
        ]
        return {
            "tables": self._worker.run(_tables),
            "symbols": [symbol._asdict() for symbol in SYMBOLS],
            "examples": examples,
            "exercises": list(map(_exercise_json, self._sheet or ())),
        }


class _Server(uvicorn.Server):
    """Ends a running query as it stops, so that Ctrl-C need not wait for the time limit."""

    def __init__(self, config: uvicorn.Config, worker: Worker) -> None:
        super().__init__(config)
        self._worker = worker

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._worker.close()
        await super().shutdown(sockets)
        self._worker.close()


def _response(answer: Json, status: int = 200) -> Response:
    # As ASCII, since half of a surrogate pair has no UTF-8.
    return Response(json.dumps(answer), status, media_type="application/json")


def _exercise_json(exercise: Exercise) -> Json:
    """All but the reference, which never leaves the server."""
    return {
        "id": exercise.id,
        "title": exercise.title,
        "question": exercise.question,
        "hint": exercise.hint,
        "language": exercise.options.get("language"),
        "bags": exercise.bags,
    }


_State = tuple[Views, list[Json]]


def _prepared(
    connect: Callable[[], Connection], sheet: Sheet | None, rows: int, seconds: float
) -> _State:
    """No limit holds here, so this is where files are first looked at and engines loaded."""
    db = connect()
    for exercise in sheet or ():
        with exercise.blaming_reference():
            read_query(db, exercise.reference, bags=exercise.bags)
    views = Views(db, sheet, rows, seconds)
    views.answer("rows", Question("SELECT 1"))
    return views, tables_json(db)


def _tables(state: _State) -> list[Json]:
    return state[1]


def _answer(state: _State, name: str, question: Question) -> Json:
    return state[0].answer(name, question)
