"""An auto-annotation function for CVAT's SDK, which gives tags."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import cvat_sdk.auto_annotation as cvat
from cvat_sdk import make_client
from cvat_sdk.exceptions import ApiException, CvatSdkException
from PIL import Image
from urllib3.exceptions import HTTPError

from mklapps.plugins.words import depicts
from mklapps.server.naming import from_names
from mklapps.server.tokens import checked
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, PathLike
from mklvision.labels import match_tags


@dataclass
class Function:
    tagger: Tagger
    names: dict[str, str]
    """The label for each of the model's tags that is wanted."""
    present: Collection[tuple[str, str]] = ()
    """The frames' names and labels that need no tag again."""
    given: int = 0

    @property
    def spec(self) -> Any:
        labels = [
            cvat.label_spec(name, i, type="tag") for i, name in enumerate(self.names.values())
        ]
        return cvat.DetectionFunctionSpec(labels=labels)

    def detect(self, context: Any, image: Image.Image) -> Sequence[Any]:
        suggested = self.tagger.annotate(image)[0].suggested(context.conf_threshold)
        tags = [
            cvat.tag(i)
            for i, (tag, name) in enumerate(self.names.items())
            if tag in suggested and (context.frame_name, name) not in self.present
        ]
        self.given += len(tags)
        return tags


def create(
    model: PathLike | None = None, tags: str = "", config: Config | PathLike = "default"
) -> Function:
    """Return the function. `cvat-cli` looks for this name.

    Args:
        model: A model file.
        tags: In its place, the labels to give by name, such as "dog,beach".
        config: The settings for `tags`: a preset's name or a TOML file.
    """
    if (model is None) == (not tags):
        raise MklvisionError('Give either a model file, or tags such as "dog,beach".')
    names = [name for name in tags.split(",") if name.strip()]
    tagger = Tagger.from_names(names, config) if model is None else Tagger.load(model)
    return Function(tagger, {tag: tag for tag in tagger.tags})


def annotate_task(model: Tagger | Config, address: str, threshold: float | None) -> int:
    """Add the tags that a task lacks, and return how many.

    Args:
        model: A tagger, or the settings to tag by the names of the task's labels.
        address: That of the task's page.
        threshold: Give every tag from this probability up, in place of the suggested ones.
    """
    if not (parts := re.match(r"(https?://[^?#]+?)/tasks/(\d+)", address.strip())):
        raise MklvisionError(
            "Give the address of a task's page, like http://localhost:8080/tasks/1."
        )
    if not (token := os.environ.get("CVAT_ACCESS_TOKEN")):
        raise MklvisionError("Put a token from your profile in CVAT into CVAT_ACCESS_TOKEN.")
    try:
        with make_client(parts[1], access_token=checked(token, "CVAT_ACCESS_TOKEN")) as client:
            task = client.tasks.retrieve(int(parts[2]))
            labels = {x.id: x.name for x in task.get_labels() if str(x.type) in ("tag", "any")}
            tagger = model if isinstance(model, Tagger) else _by_names(labels.values(), model)
            if not (names := match_tags(tagger.tags, labels.values())):
                raise MklvisionError(
                    f"The task has no label for the model's tags, such as {tagger.tags[0]!r}. "
                    "Add some, of the type Tag or Any."
                )
            frames = [frame.name for frame in task.get_frames_info()]
            tags = task.get_annotations().tags if len(frames) == task.size else ()
            function = Function(
                tagger, names, {(frames[t.frame], labels.get(t.label_id, "")) for t in tags}
            )
            cvat.annotate_task(client, task.id, function, conf_threshold=threshold)
    except ApiException as error:
        raise MklvisionError(
            f"CVAT answered {error.status} {error.reason}. Check the address and CVAT_ACCESS_TOKEN."
        ) from None
    except (HTTPError, CvatSdkException) as error:
        raise MklvisionError(f"The task at {parts[0]} cannot be tagged: {error}") from None
    return function.given


def _by_names(labels: Collection[str], config: Config) -> Tagger:
    described = match_tags(labels, config.descriptions)
    if not (names := [name for name in labels if name in described or depicts(name)]):
        raise MklvisionError(
            "The task has no label of the type Tag or Any whose name says what a picture shows. "
            "Add some, or name a model file."
        )
    return from_names(config, dict.fromkeys(names, ""))
