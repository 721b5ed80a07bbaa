"""What one model can say in one project's form: choices, boxes, or both."""

from typing import Any

from mklapps.plugins.detections import suggested_detections
from mklapps.plugins.label_studio.boxes import rectangles
from mklapps.plugins.label_studio.form import Form
from mklapps.server.queue import Work
from mklvision import Located, MklvisionError, Tagger
from mklvision.model import check_locates


class Predictor:
    def __init__(self, form: Form, tagger: Tagger) -> None:
        self._form = form
        self.own = form.match(tagger.tags)
        """The form's tag for each of the model's that has one."""
        self._drawn = {tag for tag, own in self.own.items() if own in form.drawn}
        self.why_no_boxes: str | None = None
        """What the model lacks, if the form wants boxes of its tags."""
        try:
            if self._drawn:
                check_locates(tagger.model)
        except MklvisionError as error:
            self.why_no_boxes = str(error)
        self.work = Work(tagger, locate=bool(self._drawn) and not self.why_no_boxes)

    @property
    def needs_maps(self) -> bool:
        """Whether the form wants only boxes of the model's tags, which it cannot give."""
        asked = {tag for control in self._form.questions for tag in control.choices}
        return self.why_no_boxes is not None and asked.isdisjoint(self.own.values())

    @property
    def is_useful(self) -> bool:
        return bool(self.own) and not self.needs_maps

    def prediction(self, located: Located) -> dict[str, Any]:
        """Return a prediction's result and score, from a result of `work`."""
        prediction = self._form.prediction(located.annotation, self.own)
        found = [(self.own[each.tag], each) for each in suggested_detections(located, self._drawn)]
        prediction["result"] += rectangles(self._form, found, located.size)
        return prediction
