"""The routes."""

import asyncio
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from mklapps.server.answers import (
    Description,
    Health,
    LocatedResult,
    LocatedResults,
    Result,
    Results,
    refusals,
)
from mklapps.server.guard import Guard, refuse
from mklapps.server.limits import Limits, Refusal
from mklapps.server.metrics import Counting, Metrics
from mklapps.server.naming import NamedTaggers, reads_names
from mklapps.server.queue import Queue, Work
from mklapps.server.served import Served
from mklapps.server.uploads import BODY, tags_in, uploaded
from mklvision import Located, MklvisionError, Tagger
from mklvision.model import check_locates

_Everything = Annotated[
    bool, Query(alias="all", description="Give the best box of every other tag too.")
]


def make_app(
    served: Served, named: NamedTaggers, queue: Queue, limits: Limits, token: str | None,
    backend: APIRouter | None,
) -> FastAPI:  # fmt: skip
    app = FastAPIOffline(
        title="mklvision",
        version=version("mklvision"),
        summary="Tags pictures by the tags' names, or as it learned from your own examples.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or it shows a badge from another site
        responses=refusals(403, 413),
    )
    metrics, private = Metrics(served, queue), APIRouter()

    def tagger() -> Tagger:
        if served.tagger is None:
            raise Refusal(404, "This server has no model of its own. Start it with one.")
        return served.tagger

    async def by_name(fields: list[str]) -> Tagger:
        if not reads_names(own := tagger()):
            raise Refusal(
                409,
                "This server's model does not read names. Leave out `tags`, or serve --tags or a "
                "model of the preset default or accurate.",
            )
        names = dict.fromkeys(tags_in(fields, limits), "")
        return await asyncio.wrap_future(named.get(own.model.config, names))

    async def answer(
        request: Request, with_boxes: bool = False, everything: bool = False
    ) -> tuple[str, list[tuple[str, Located]]]:
        """Return the model's id, and each upload's name and result."""
        async with uploaded(request, limits, queue) as (pictures, tags):
            used = await by_name(tags) if tags else tagger()
            if with_boxes:
                _check_maps(used)
            results = await queue.run(Work(used, with_boxes, everything), pictures)
        for result in results:
            metrics.pictures.labels(result.annotation.status).inc()
        return used.model.fingerprint, [(p.name, r) for p, r in zip(pictures, results, strict=True)]

    @private.post("/v1/annotate", openapi_extra=BODY, responses=refusals(400, 404, 409, 422, 503))
    async def annotate(request: Request) -> Results:
        """Tag pictures. One that cannot be read gets an `error`, and the others are answered."""
        used, results = await answer(request)
        return Results(model=used, results=[Result.of(name, r.annotation) for name, r in results])

    @private.post("/v1/locate", openapi_extra=BODY, responses=refusals(400, 404, 409, 422, 503))
    async def locate(request: Request, everything: _Everything = False) -> LocatedResults:
        """Tag pictures, and give boxes for their yeses and reviews."""
        used, results = await answer(request, True, everything)
        return LocatedResults(model=used, results=[LocatedResult.of_located(*r) for r in results])

    @private.get("/v1/model", responses=refusals(404))
    def model() -> Description:
        """Describe the model in use."""
        return Description.of(tagger(), served.problem)

    @private.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Health:
        """Answer at once, however busy the server is."""
        return Health()

    @app.get("/ready", responses=refusals(503))
    async def ready() -> Health:
        """Tell whether there is room for more pictures."""
        if queue.is_full:
            raise Refusal(503, "The queue is full.")
        return Health()

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    # The guard checks the token. This only puts it in the OpenAPI document.
    security = [Depends(HTTPBearer(auto_error=False))] if token else []
    for router in filter(None, [private, backend]):
        app.include_router(router, dependencies=security, responses=refusals(401) if token else {})
    for kind in (Refusal, MklvisionError, RequestValidationError, ClientDisconnect, OSError):
        app.add_exception_handler(kind, _explain)
    for status in (404, 405):
        app.add_exception_handler(status, _point_to_docs)
    app.add_middleware(Guard, token=token, megabytes=limits.megabytes)
    app.add_middleware(Counting, metrics=metrics)
    return app


def _check_maps(tagger: Tagger) -> None:
    try:
        check_locates(tagger.model)
    except MklvisionError as error:
        raise Refusal(409, str(error)) from None


async def _point_to_docs(request: Request, error: Any) -> Response:
    detail = f"{error.detail}. POST pictures to /v1/annotate; /docs lists the other routes."
    return JSONResponse({"detail": detail}, error.status_code, error.headers)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first: Any = error.errors()[0]  # its `input` may hold Label Studio's token
        return refuse(Refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}."))
    if isinstance(error, ClientDisconnect):
        return refuse(Refusal(400, "The request was cut short."))
    return refuse(error if isinstance(error, Refusal) else Refusal(503, str(error)))
