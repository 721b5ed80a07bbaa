"""An auto-annotation function for CVAT's SDK, which gives tags and rectangles."""

import logging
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

from mklapps.plugins.detections import placed_tags, suggested_detections
from mklapps.plugins.words import depicts
from mklapps.server.naming import from_names
from mklapps.server.tokens import checked
from mklvision import Detection, Located, MklvisionError, Tagger
from mklvision.base import Config, PathLike
from mklvision.labels import match_tags
from mklvision.model import check_locates

logger = logging.getLogger("mklvision")


@dataclass
class Function:
    tagger: Tagger
    names: dict[str, str]
    """The label for each of the model's tags that is wanted."""
    present: Collection[tuple[str, str]] = ()
    """The frames' names and labels that need no tag or rectangle again."""
    drawn: Collection[str] = ()
    """The model's tags that become rectangles. The others become tags."""
    given: int = 0
    rectangles: int = 0
    """How many tags and rectangles it has given."""

    @property
    def spec(self) -> Any:
        labels = [
            cvat.label_spec(name, i, type="rectangle" if tag in self.drawn else "tag")
            for i, (tag, name) in enumerate(self.names.items())
        ]
        return cvat.DetectionFunctionSpec(labels=labels)

    def detect(self, context: Any, image: Image.Image) -> Sequence[Any]:
        least = context.conf_threshold
        if self.drawn:
            (located,) = self.tagger.locate(image, everything=least is not None)
        else:
            located = Located(self.tagger.annotate(image)[0])
        lacking = {
            tag: i
            for i, (tag, name) in enumerate(self.names.items())
            if (context.frame_name, name) not in self.present
        }
        suggested = set(located.annotation.suggested(least)).difference(self.drawn)
        tags = [cvat.tag(i) for tag, i in lacking.items() if tag in suggested]
        found = suggested_detections(located, {*self.drawn} & {*placed_tags(self.tagger)}, least)
        rectangles = [_rectangle(lacking[each.tag], each) for each in found if each.tag in lacking]
        self.given, self.rectangles = self.given + len(tags), self.rectangles + len(rectangles)
        return [*tags, *rectangles]


def _rectangle(label: int, found: Detection) -> Any:
    """CVAT shows a picture upright, and counts pixels on that."""
    x, y, width, height = found.box
    return cvat.rectangle(label, [x, y, x + width, y + height])


def create(
    model: PathLike | None = None, tags: str = "", config: Config | PathLike = "default",
    boxes: bool = False,
) -> Function:  # fmt: skip
    """Return the function. `cvat-cli` looks for this name.

    Args:
        model: A model file.
        tags: In its place, the labels to give by name, such as "dog,beach".
        config: The settings for `tags`: a preset's name or a TOML file.
        boxes: Whether to give rectangles instead of tags.
    """
    if (model is None) == (not tags):
        raise MklvisionError('Give either a model file, or tags such as "dog,beach".')
    names = [name for name in tags.split(",") if name.strip()]
    tagger = Tagger.from_names(names, config) if model is None else Tagger.load(model)
    if boxes:
        check_locates(tagger.model)
    return Function(tagger, {tag: tag for tag in tagger.tags}, drawn=tagger.tags if boxes else ())


def annotate_task(
    model: Tagger | Config, address: str, threshold: float | None, boxes: bool = False
) -> Function:
    """Add the tags and rectangles that a task lacks. Return the function, which has counted them.

    Args:
        model: A tagger, or the settings to tag by the names of the task's labels.
        address: That of the task's page.
        threshold: Give every tag and rectangle from this score up, in place of the suggested ones.
        boxes: Whether labels of the type Any get rectangles instead of tags.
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
            function = _function_for(task, model, boxes)
            cvat.annotate_task(client, task.id, function, conf_threshold=threshold)
    except ApiException as error:
        raise MklvisionError(
            f"CVAT answered {error.status} {error.reason}. Check the address and CVAT_ACCESS_TOKEN."
        ) from None
    except (HTTPError, CvatSdkException) as error:
        raise MklvisionError(f"The task at {parts[0]} cannot be tagged: {error}") from None
    return function


def _function_for(task: Any, model: Tagger | Config, boxes: bool) -> Function:
    is_drawn = {"tag": False, "rectangle": True, "any": boxes}
    labels = {x.name: x for x in task.get_labels() if str(x.type) in is_drawn}
    tagger = model if isinstance(model, Tagger) else _by_names(labels, model)
    if not (names := match_tags(tagger.tags, labels)):
        raise MklvisionError(
            f"The task has no label for the model's tags, such as {tagger.tags[0]!r}. "
            "Add some, of the type Tag, Rectangle or Any."
        )
    drawn = [tag for tag, name in names.items() if is_drawn[str(labels[name].type)]]
    try:
        if drawn:
            check_locates(tagger.model)
    except MklvisionError as error:
        if boxes or len(drawn) == len(names):
            raise
        logger.warning(f"The labels of the type Rectangle get nothing. {error}")
        names, drawn = {tag: name for tag, name in names.items() if tag not in drawn}, []
    wanted = {labels[name].id: (name, tag in drawn) for tag, name in names.items()}
    return Function(tagger, names, _present(task, wanted), drawn)


def _present(task: Any, wanted: dict[int, tuple[str, bool]]) -> set[tuple[str, str]]:
    """Return the frames and labels that have what they would get: a tag, or else any shape.

    `wanted` has each label's name, and whether it gets rectangles, by its id.
    """
    if len(frames := [frame.name for frame in task.get_frames_info()]) != task.size:
        return set()
    there = task.get_annotations()
    marks = [(tag.frame, tag.label_id, False) for tag in there.tags]
    marks += [(shape.frame, shape.label_id, True) for shape in there.shapes]
    for track in there.tracks:  # it shows from each key frame to the next, unless it is outside
        keys = sorted(track.shapes, key=lambda shape: shape.frame)
        for key, end in zip(keys, [*(key.frame for key in keys[1:]), len(frames)], strict=False):
            marks += [(n, track.label_id, True) for n in range(key.frame, end) if not key.outside]
    return {
        (frames[frame], wanted[label][0])
        for frame, label, is_shape in marks
        if label in wanted and wanted[label][1] == is_shape
    }


def _by_names(labels: Collection[str], config: Config) -> Tagger:
    described = match_tags(labels, config.descriptions)
    if not (names := [name for name in labels if name in described or depicts(name)]):
        raise MklvisionError(
            "The task has no label of the type Tag, Rectangle or Any whose name says what a "
            "picture shows. Add some, or name a model file."
        )
    return from_names(config, dict.fromkeys(names, ""))
