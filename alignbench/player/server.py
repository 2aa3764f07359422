"""The loopback HTTP server of one view. Every URL starts with a random token."""

import os
import secrets
import socket
import threading
from collections.abc import Callable
from typing import Annotated, Literal, Self

import uvicorn
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from alignbench.core.errors import AlignbenchError, InputError
from alignbench.player.realignment import preload_aligner
from alignbench.player.resources import (
    describe_status,
    encode_json,
    list_resources,
    list_static_resources,
)
from alignbench.player.session import Session
from alignbench.player.state import Change

_HOST = "127.0.0.1"
_PRELOAD_DELAY_SECONDS = 2  # after the page has loaded; it then prefetches audio
_LOADING_TIMEOUT_SECONDS = 20  # the page then asks again; browsers abandon a long request
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "json": "application/json",
    "svg": "image/svg+xml",
    "wav": "audio/wav",
}
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "script-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _EditRequest(BaseModel):
    action: Literal["move", "confirm", "delete", "rename", "add", "undo", "redo", "save"]
    revision: int
    label: int = -1
    recording: int = -1
    seconds: FiniteFloat = -1
    text: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00-\x1f]*$")] = ""


class ViewServer:
    """Serves a view from a background thread until `close`. It is a context manager."""

    url: str
    """The page's address, which includes the token."""

    def __init__(self, session: Session | None, listener: socket.socket) -> None:
        """Without a `session`, the page loads and waits for `start_session`."""
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        self.url = f"http://{_HOST}:{port}/{token}/"
        self._session = session
        self._resources = list_static_resources()
        self._has_finished_loading = threading.Event()
        self._preloader = threading.Timer(
            _PRELOAD_DELAY_SECONDS, lambda: preload_aligner(self.session.inputs.stores[0])
        )
        config = uvicorn.Config(
            _create_application(token, port, self._get_resource, self._post_edit),
            log_config=None,
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=30,
        )
        if session:
            self.start_session(session)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    @property
    def session(self) -> Session:
        assert self._session is not None
        return self._session

    def start_session(self, session: Session) -> None:
        self._session, self._resources = session, list_resources(session, is_export=False)
        self._has_finished_loading.set()

    def wait(self) -> None:
        """Block until the server is closed or the process is interrupted."""
        self._thread.join()

    def close(self) -> None:
        self._server.should_exit = True
        self._has_finished_loading.set()
        self._preloader.cancel()
        self._thread.join()
        if self._preloader.is_alive():
            self._preloader.join()
        if self._session:
            self._session.inputs.close()

    def _get_resource(self, name: str) -> Response:
        if name not in self._resources:
            if not self._has_finished_loading.wait(_LOADING_TIMEOUT_SECONDS):
                return Response(status_code=503, headers={"Retry-After": "1"})
            if self._session is None:
                return _create_error(422, "The command has stopped. See its message.")
        if name not in self._resources:
            return _create_error(404, "There is no such resource.")
        if name == "bars.json" and not self.session.is_read_only:  # the page's last request
            with self.session.lock:
                if self._preloader.ident is None:
                    self._preloader.start()
        media_type = _MEDIA_TYPES.get(name.rpartition(".")[2])
        return Response(self._resources[name](), media_type=media_type)

    def _post_edit(self, edit: _EditRequest) -> Response:
        if self._session is None:
            return _create_error(503, "The recordings are still being aligned.")
        return _apply_edit(self._session, edit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_listener(port: int) -> socket.socket:
    """Return a socket that listens on loopback, on a free port if `port` is 0."""
    if not 0 <= port <= 65_535:
        raise InputError(f"port={port} must be from 0 to 65535.")
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _create_application(
    token: str,
    port: int,
    get_resource: Callable[[str], Response],
    apply_edit: Callable[[_EditRequest], Response],
) -> Starlette:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (_HOST, "localhost")}

    async def check_request(request: Request, call_next: RequestResponseEndpoint) -> Response:
        host, path_token = request.headers.get("host"), request.scope["path"][1:].partition("/")[0]
        if (
            host in hosts
            and request.headers.get("origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(path_token.encode(), token.encode())
        ):
            response = await call_next(request)
        else:
            response = _create_error(403, "Open the address that `alignbench view` printed.")
        response.headers.update(_RESPONSE_HEADERS)
        return response

    def get_file(request: Request) -> Response:
        return get_resource(request.path_params["name"] or "index.html")

    async def post_edit(request: Request) -> Response:
        try:
            edit = _EditRequest.model_validate_json(await request.body())
        except ValidationError as error:
            detail = error.errors()[0]
            return _create_error(400, ": ".join([*map(str, detail["loc"]), detail["msg"]]))
        return await run_in_threadpool(apply_edit, edit)

    return Starlette(
        routes=[
            Route(f"/{token}/edit", post_edit, methods=["POST"]),
            Route(f"/{token}/{{name:path}}", get_file),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=check_request)],
    )


def _apply_edit(session: Session, edit: _EditRequest) -> Response:
    apply = session.apply_edit
    actions: dict[str, Callable[[], Change]] = {
        "move": lambda: apply(lambda editor: editor.move_label(edit.label, edit.seconds)),
        "confirm": lambda: apply(lambda editor: editor.confirm_label(edit.label)),
        "delete": lambda: apply(lambda editor: editor.delete_label(edit.label)),
        "rename": lambda: apply(lambda editor: editor.rename_label(edit.label, edit.text.strip())),
        "add": lambda: apply(lambda editor: editor.add_label(edit.recording, edit.seconds)),
        "undo": session.undo_edit,
        "redo": session.redo_edit,
        "save": session.save_labels,
    }
    with session.lock:
        if edit.revision != session.revision:
            return _create_error(409, "Another tab has changed the labels. Reload this one.")
        try:
            change = actions[edit.action]()
        except (AlignbenchError, OSError) as error:
            return _create_error(422, str(error))
        content = encode_json({"change": change, "status": describe_status(session)})
    return Response(content, media_type=_MEDIA_TYPES["json"])


def _create_error(status_code: int, message: str) -> Response:
    return JSONResponse({"error": message}, status_code)
