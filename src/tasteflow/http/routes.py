"""The API under /v1. Each route reads a query, asks the site, and gives its answer as JSON."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from tasteflow.errors import InputError, warnings_collected
from tasteflow.http.following import Follower, State
from tasteflow.http.requests import (
    MOST_BYTES,
    MOST_ROWS,
    ItemsQuery,
    PredictQuery,
    ProfileQuery,
    Query,
    RecommendQuery,
    SearchQuery,
    SimilarQuery,
)
from tasteflow.http.responses import as_json
from tasteflow.serving.answers import LiveRecommendations, Predictions, Similar
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.overview import overview, profile
from tasteflow.serving.search import describe_items, search_items, search_users
from tasteflow.serving.site import Site
from tasteflow.store.addresses import advertised

_QUICK_OPTIONS, _QUICK_N = {"n", "weights", "blend", "repeats"}, 100


def recommend(site: Site, query: RecommendQuery) -> LiveRecommendations:
    """The items that a user should like most. One who is unknown gets the visitor's list, and `visitor` says so."""
    users = query.user or []
    if len(users) * (query.n or site.rules.options.n) > MOST_ROWS:
        raise InputError(f"The number of users times n is at most {MOST_ROWS:,}. For more, publish or export.")
    if len(users) > 1 and (query.ratings or query.rated):
        raise InputError("New ratings are for one user. Send a request for each.")
    answer = site.recommend(users, query.given, query.reasons)
    return answer | {"visitor": False, "items": []} if query.user == [] else answer


def similar(site: Site, query: SimilarQuery) -> Similar:
    """The items most like one."""
    if site.version.items.get(query.item) == UNKNOWN:
        raise HTTPException(404, f"Unknown item {query.item[:200]!r}. /v1/items?q= finds items by name.")
    return site.similar(query.item, query.given)


def predict(site: Site, query: PredictQuery) -> Predictions:
    """A rating for each pair of a user and an item."""
    users = query.users * len(query.items) if len(query.users) == 1 else query.users
    return site.predict(users, query.items, query.given)


def items(site: Site, query: ItemsQuery) -> dict[str, Any]:
    """Items by name, with their attributes."""
    version = site.version
    found = search_items(version, query.q, query.n) if query.item is None else version.items.get_all(query.item)
    return {"version": version.manifest.version, "items": describe_items(version, found[found != UNKNOWN])}


def users(site: Site, query: SearchQuery) -> dict[str, Any]:
    """Users by part of their ID."""
    version = site.version
    found, counts = search_users(version, query.q, query.n, site.rules.hidden), version.rated.lengths
    rows = [{"user": version.users.texts[each], "count": int(counts[each])} for each in found.tolist()]
    return {"version": version.manifest.version, "users": rows}


def user_profile(site: Site, query: ProfileQuery) -> dict[str, Any]:
    """A user's favourites, and which aspects drive their overall ratings."""
    return profile(site, query.user)


def about(site: Site, query: Query) -> dict[str, Any]:
    """The version that answers: its models, aspects, scale and attributes."""
    return overview(site) | {"prefect_ui": advertised(site.version.store, "prefect-ui")}


def add_api(app: FastAPI, follower: Follower) -> None:
    def add[Asked: Query](
        path: str, kind: type[Asked], answer: Callable[[Site, Asked], Mapping[str, Any]], *methods: str
    ) -> None:
        def respond(state: State, query: Asked) -> Response:
            with warnings_collected() as warnings:
                return as_json({**answer(site_of(state), query), "warnings": [*warnings, *state.problems]})

        async def endpoint(request: Request) -> Response:
            if request.method == "GET":
                query = kind.from_query(request.query_params.multi_items())
            elif request.query_params:
                raise InputError("A POST takes its options as JSON, in the body alone.")
            else:
                query = kind.from_json(await _body(request))
            state = follower.state
            if _is_quick(site_of(state), query):
                return respond(state, query)
            return await run_in_threadpool(respond, state, query)

        for method in methods:
            app.add_api_route(
                f"/v1{path}",
                endpoint,
                methods=[method],
                name=f"{answer.__name__} by {method}",
                description=answer.__doc__,
                responses={200: {"model": answer.__annotations__["return"]}},
                openapi_extra=_described(kind, method),
            )

    add("/recommend", RecommendQuery, recommend, "GET", "POST")
    add("/similar", SimilarQuery, similar, "GET", "POST")
    add("/predict", PredictQuery, predict, "POST")
    add("/items", ItemsQuery, items, "GET")
    add("/users", SearchQuery, users, "GET")
    add("/profile", ProfileQuery, user_profile, "GET")
    add("/about", Query, about, "GET")


def site_of(state: State) -> Site:
    if state.site is None:
        raise HTTPException(503, " ".join(state.problems), {"Retry-After": "5"})
    return state.site


async def _body(request: Request) -> bytes:
    """FastAPI's own limit answers in plain text, and does not say what the limit is."""
    body, declared, chunks = bytearray(), int(request.headers.get("content-length", 0)), request.stream()
    while max(declared, len(body)) <= MOST_BYTES:
        if (chunk := await anext(chunks, None)) is None:
            return bytes(body)
        body += chunk
    raise HTTPException(413, f"A body is at most {MOST_BYTES:,} bytes.")


def _is_quick(site: Site, query: Query) -> bool:
    """One plain list takes less than handing it to a thread would. Anything longer must not hold up the rest."""
    return (
        isinstance(query, RecommendQuery)
        and len(query.user or ()) <= 1
        and (query.n or site.rules.options.n) <= _QUICK_N
        and not site.rules.filters.are_limits
        and query.given.keys() <= _QUICK_OPTIONS
    )


def _described(kind: type[Query], method: str) -> dict[str, Any]:
    schema = kind.model_json_schema()
    if method == "POST":
        return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
    return {
        "parameters": [
            {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": each}
            for name, each in schema["properties"].items()
            if name != "ratings"
        ]
    }
