"""A tagger as a FiftyOne model."""

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Self

import fiftyone as fo
from fiftyone.core.models import SamplesMixin

from mklapps.plugins.detections import placed_tags
from mklapps.plugins.fiftyone.predictions import classifications, places
from mklvision import Tagger
from mklvision.base import Config, PathLike
from mklvision.model import check_locates


class Model(SamplesMixin, fo.Model):  # type: ignore[misc]
    """Reads each sample's own file, so that it gets the probabilities that `annotate` gives.

    Args:
        model: A tagger, or a model file.
        boxes: Whether to give `Detections` and a `Heatmap` instead of `Classifications`. For a
            `label_field` of FIELD, `apply_model` puts them in FIELD_boxes and FIELD_heatmap.
    """

    media_type, ragged_batches, transforms, preprocess = "image", False, None, False

    def __init__(self, model: Tagger | PathLike, boxes: bool = False) -> None:
        SamplesMixin.__init__(self)
        self.tagger = model if isinstance(model, Tagger) else Tagger.load(model)
        self.config = SimpleNamespace(confidence_thresh=None)
        self.boxes = boxes
        if boxes:
            check_locates(self.tagger.model)

    @classmethod
    def from_names(
        cls, names: Sequence[str] | Mapping[str, str], config: Config | PathLike = "default",
        boxes: bool = False,
    ) -> Self:  # fmt: skip
        """Return a model for tags with no example.

        Args:
            names: The tags, or a dict from each to a longer description.
            config: A preset's name, a TOML file, or settings. They must read names.
            boxes: As for the class.
        """
        return cls(Tagger.from_names(names, config), boxes)

    def predict(self, arg: Any, sample: Any = None) -> Any:
        return self.predict_all([arg], None if sample is None else [sample])[0]

    def predict_all(self, args: Iterable[Any], samples: Sequence[Any] | None = None) -> list[Any]:
        files = samples and all(sample.media_type == "image" for sample in samples)
        pictures = [sample.filepath for sample in samples] if samples and files else list(args)
        least = self.config.confidence_thresh
        if self.boxes:
            tags, found = placed_tags(self.tagger), self.tagger.locate(pictures, least is not None)
            return [places(located, tags, least) or None for located in found]
        return [classifications(annotation, least) for annotation in self.tagger.stream(pictures)]
