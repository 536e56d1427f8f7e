"""Lists reveal what people rated, so all but a few paths need the token or a session."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from tasteflow.http.credentials import SESSION_SECONDS, Credentials
from tasteflow.http.responses import asset, refusal

_OPEN_PATHS = {"/healthz", "/signin", "/explorer/style.css", "/explorer/signin.js"}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class TokenRequired:
    """ASGI middleware, so that a new route is closed without anyone's having to remember it."""

    app: ASGIApp
    credentials: Credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN_PATHS or self._admits(HTTPConnection(scope)):
            await self.app(scope, receive, send)
        elif scope["path"] in ("/", "/report"):
            await asset("signin.html", 401, _CHALLENGE)(scope, receive, send)
        else:
            advice = "Send the token as `Authorization: Bearer TOKEN`. `tasteflow token` prints it."
            await refusal(401, advice, _CHALLENGE)(scope, receive, send)

    def _admits(self, request: HTTPConnection) -> bool:
        own = self.credentials
        return own.is_token(_bearer(request)) or own.is_session(request.cookies.get(own.cookie_name, ""))


def sign_in_routes(credentials: Credentials) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def with_session(request: Request, response: Response) -> Response:
        session, secure = credentials.new_session(), request.url.scheme == "https"
        response.set_cookie(credentials.cookie_name, session, SESSION_SECONDS, httponly=True, secure=secure)
        return response

    @router.get("/signin")
    def by_link(request: Request, code: str = "") -> Response:
        if credentials.redeem(code):
            return with_session(request, RedirectResponse("./", 303))
        if credentials.is_session(request.cookies.get(credentials.cookie_name, "")):
            return RedirectResponse("./", 303)
        return asset("signin.html", 401, _CHALLENGE)

    @router.post("/signin")
    def by_token(request: Request) -> Response:
        if credentials.is_token(_bearer(request)):
            return with_session(request, Response(status_code=204))
        return refusal(401, "That is not this server's token.", _CHALLENGE)

    return router


def _bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
