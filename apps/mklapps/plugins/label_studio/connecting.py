"""Connecting a project to the server. Each link is checked in turn, and yields a line."""

from collections.abc import Iterator
from typing import Any

import httpx

from mklapps.plugins.label_studio.client import Rejected, Studio, client_for, parse_address
from mklapps.plugins.label_studio.form import read_form
from mklapps.plugins.label_studio.labels import note_choices
from mklapps.plugins.label_studio.pictures import fetch
from mklapps.plugins.label_studio.projects import is_ours, uid_of, versions_of
from mklvision import MklvisionError
from mklvision.base import Config, UnreadablePicture
from mklvision.pictures import read_pixels

TITLE = "mklvision"

_TRIED = 5


def check_project(studio: Studio, number: int, config: Config) -> Iterator[str]:
    """`config` are the settings that the project's models get."""
    yield f"Address: Label Studio {studio.version()} answers at {studio.address}."
    project = studio.project(number)
    yield f"Token: it opens the project {project['title']!r}."
    form = read_form(project["label_config"])
    note_choices(versions_of(uid_of(project)), form)
    yield f"Config: {len(form.tags)} tags, such as {', '.join(form.tags[:3])}."
    if form.drawn and "network" in config.networks:
        yield f"Boxes: {len(form.drawn)} of the tags get them."
    elif form.drawn:
        yield (
            "Boxes: these settings have no network, so the project's models will give none. "
            "Serve with --config default, fast, accurate or tiled."
        )
    if not project["task_number"]:
        yield "Pictures: there are no tasks yet, so none was tried."
        return
    query = f"project={number}&page_size={_TRIED}&resolve_uri=false&include=id,data"
    tasks, failures = studio.call("GET", f"/api/tasks/?{query}")["tasks"], []
    for task in tasks:
        try:
            read_pixels(fetch(studio, form.picture(task), task["id"]), 4096)
        except UnreadablePicture as error:
            failures.append(f"task {task['id']} cannot be read: {error}")
    if failures and len(failures) == len(tasks):
        raise MklvisionError(f"The picture of {failures[0]}.")
    but = f" That of {failures[0]}." if failures else ""
    yield f"Pictures: read {len(tasks) - len(failures)} of the first {len(tasks)}.{but}"


def connect(
    studio: Studio, number: int, server: str, token: str | None, seen_as: str | None = None
) -> Iterator[str]:
    """`seen_as` is the server's address for Label Studio, if that is another."""
    studio.version()
    project, server = studio.project(number), str(parse_address(server)).rstrip("/")
    yield from _ask_server(server, number, token)["findings"]
    address = str(parse_address(seen_as or server)).rstrip("/")
    backend: dict[str, Any] = {"project": number, "url": address, "auth_method": "NONE"}
    if token:
        backend |= {"auth_method": "BASIC_AUTH", "basic_auth_user": TITLE, "basic_auth_pass": token}
    others = studio.call("GET", f"/api/ml/?project={number}")
    ours = [b for b in others if b["title"] == TITLE or b["url"].rstrip("/") == address]
    if others and others[0] not in ours:
        raise MklvisionError(
            f"The project has the model {others[0]['title']!r}, and Label Studio asks only one. "
            "Remove it under Settings, Model."
        )
    try:
        if ours:
            title = studio.call("PATCH", f"/api/ml/{ours[0]['id']}", backend)["title"]
        else:
            title = studio.call("POST", "/api/ml/", backend | {"title": TITLE})["title"]
    except Rejected as error:
        raise MklvisionError(
            f"Label Studio cannot use the server at {address}. If it runs on this machine, start "
            "it with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false. If it runs in a "
            "container or elsewhere, serve with --host 0.0.0.0, and give the address that it "
            f"should call as --seen-as. ({error})"
        ) from None
    yield f"Server: Label Studio reaches it at {address}."
    _hook(studio, number, address, [b["url"] for b in ours], token)
    if not project["model_version"] or is_ours(project["model_version"]):
        studio.call("PATCH", f"/api/projects/{number}/", {"model_version": title})
    elif project["model_version"] != title:
        yield f"To show its predictions, choose {title} under Settings, Annotation."
    yield "Connected. New annotations retrain the model."


def _ask_server(server: str, number: int, token: str | None) -> Any:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with client_for(server) as http:
            answer = http.get(f"{server}/v1/label-studio/{number}", headers=headers)
        content = dict(answer.json())
    except httpx.HTTPError, ValueError, TypeError:
        raise MklvisionError(
            f"No mklvision server answers at {server}. Start `mklvision serve --label-studio URL`, "
            "or name its address with --server."
        ) from None
    if answer.status_code == 401:
        raise MklvisionError("The server refused the token. Put its token in MKLVISION_TOKEN.")
    if answer.status_code == 404:
        raise MklvisionError(f"Start the server at {server} again, with --label-studio URL.")
    if not answer.is_success:
        raise MklvisionError(f"The server says: {content.get('detail')}")
    return content


def _hook(studio: Studio, number: int, address: str, earlier: list[str], token: str | None) -> None:
    """Give the webhook the token, which the one that Label Studio adds by itself lacks."""
    hook = {
        "url": f"{address}/webhook",
        "headers": {"Authorization": f"Bearer {token}"} if token else {},
        "is_active": True,
    }
    urls = {hook["url"], *(f"{url.rstrip('/')}/webhook" for url in earlier)}
    if ours := [
        h for h in studio.call("GET", f"/api/webhooks/?project={number}") if h["url"] in urls
    ]:
        studio.call("PATCH", f"/api/webhooks/{ours[0]['id']}/", hook)
    else:
        studio.call("POST", "/api/webhooks/", hook | {"project": number})
