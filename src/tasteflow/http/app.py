"""The application: the API, the pages, and what stands in front of them."""

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tasteflow.config.schema import ServeConfig
from tasteflow.errors import InputError
from tasteflow.http.access import TokenRequired, sign_in_routes
from tasteflow.http.credentials import Credentials
from tasteflow.http.following import Follower
from tasteflow.http.listening import is_loopback
from tasteflow.http.metrics import Measured, exposition
from tasteflow.http.origins import SameOriginOnly
from tasteflow.http.responses import as_json, asset, page, refusal
from tasteflow.http.routes import add_api, site_of
from tasteflow.reports.pages import page_of

_WORDING = {
    404: "There is nothing at this path. /openapi.json lists what there is.",
    405: "This path does not take that method. /openapi.json lists what there is.",
}


def bare_app() -> FastAPI:
    """With no telemetry, and none of the pages of documentation, which load from other sites."""
    return FastAPI(
        title="tasteflow",
        version="1",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )


def create_app(follower: Follower, settings: ServeConfig, credentials: Credentials | None) -> ASGIApp:
    app = bare_app()
    add_api(app, follower)
    _add_pages(app, follower)
    _add_refusals(app)
    guarded: ASGIApp = app
    if credentials:
        app.include_router(sign_in_routes(credentials))
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
        guarded = TokenRequired(guarded, credentials)
    if settings.origins:
        origins = [origin.lower() for origin in settings.origins]
        guarded = CORSMiddleware(guarded, origins, ("GET", "POST"), ("Authorization", "Content-Type"))
    local = not credentials and is_loopback(settings.host)
    return Measured(SameOriginOnly(guarded, [*settings.origins, *filter(None, [settings.url])], local))


def _add_pages(app: FastAPI, follower: Follower) -> None:
    @app.get("/healthz", openapi_extra={"security": []})
    @app.head("/healthz", include_in_schema=False)
    async def health() -> Response:
        """ok; degraded, if an earlier version or earlier settings answer; or unavailable, with the status 503."""
        state = follower.state
        status = "unavailable" if not state.site else "degraded" if state.problems else "ok"
        version = state.site and state.site.version.manifest.version
        return as_json({"status": status, "version": version, "problems": [*state.problems]}, 200 if version else 503)

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(exposition(follower.state), media_type=CONTENT_TYPE_LATEST)

    @app.get("/report", include_in_schema=False)
    def report(version: str = "") -> Response:
        opened = site_of(follower.state).version
        try:
            return page(page_of(opened.store, opened.store.manifest(version or opened.manifest.version)))
        except InputError:
            return refusal(404, "The store has no report of that version. Old versions are removed.")

    @app.get("/", include_in_schema=False)
    def explorer() -> Response:
        return asset("index.html")

    @app.get("/explorer/{name}", include_in_schema=False)
    def explorer_file(name: str) -> Response:
        return asset(name)


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return refusal(400, str(error))

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: ClientDisconnect) -> Response:
        return refusal(400, "The body was cut short.")

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        is_sentence = error.detail.endswith(".")
        message = error.detail if is_sentence else _WORDING.get(error.status_code, error.detail)
        return refusal(error.status_code, message, error.headers)

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> Response:
        return refusal(500, "The server failed. Its log has the cause.")
