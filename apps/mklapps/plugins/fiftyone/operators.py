"""The operators of the FiftyOne App."""

from pathlib import Path
from typing import Any

from fiftyone.operators import Operator, OperatorConfig, types

from mklapps.plugins.fiftyone.applying import apply, to_label
from mklapps.plugins.fiftyone.labels import label_fields, learn
from mklapps.plugins.fiftyone.marks import MARK
from mklvision import MklvisionError, Tagger
from mklvision.base import data_folder, key_of
from mklvision.model import check_model_path
from mklvision.views import preset_names

_REMEMBERED = "mklvision_model"


class _Base(Operator):  # type: ignore[misc]
    key = title = ""
    slow = has_model_file = True

    @property
    def config(self) -> Any:
        return OperatorConfig(
            name=self.key, label=f"mklvision: {self.title}", allow_delegated_execution=self.slow
        )

    def resolve_input(self, ctx: Any) -> Any:
        inputs = types.Object()
        self.ask(ctx, inputs)
        if self.has_model_file:
            inputs.str("model", label="Model file", default=str(_model(ctx)), required=True)
        return types.Property(inputs, view=types.View(label=self.title))

    def resolve_output(self, ctx: Any) -> Any:
        outputs = types.Object()
        outputs.str("outcome", label="Done")
        return types.Property(outputs)

    def ask(self, ctx: Any, inputs: Any) -> None:
        raise NotImplementedError


class Learn(_Base):
    key, title = "learn", "Learn tags from a label field"

    def ask(self, ctx: Any, inputs: Any) -> None:
        fields, view = label_fields(ctx.view), types.DropdownView
        first = next((name for name in fields[1:] if not name.startswith(MARK)), "tags")
        inputs.enum("field", fields, label="Labels", default=first, required=True, view=view())
        inputs.enum("config", preset_names(), label="Preset", default="default", view=view())

    def execute(self, ctx: Any) -> dict[str, Any]:
        if (path := _model(ctx)).is_relative_to(data_folder()):
            path.parent.mkdir(parents=True, exist_ok=True)
        check_model_path(path)
        if path.exists():
            try:
                Tagger.load(path)
            except MklvisionError:
                raise MklvisionError(f"{path} is no model, so it stays. Name another.") from None
        tagger = learn(ctx.view, ctx.params["field"], ctx.params.get("config") or "default")
        tagger.save(path)
        ctx.dataset.info[_REMEMBERED] = str(path)
        ctx.dataset.save()
        quality = tagger.expected_quality()
        return {
            "outcome": f"Learned {len(tagger.tags)} tags from {quality.pictures} pictures, with a "
            f"cross-validated mAP of {100 * quality.map:.1f}."
        }


class Apply(_Base):
    key, title = "apply", "Apply a model"

    def ask(self, ctx: Any, inputs: Any) -> None:
        inputs.str("field", label="Field for the predictions", default=MARK, required=True)
        inputs.bool("boxes", label="Boxes and a heat map too", view=types.CheckboxView())

    def tagger(self, ctx: Any) -> Tagger:
        return Tagger.load(_model(ctx))

    def execute(self, ctx: Any) -> dict[str, Any]:
        field, boxes = ctx.params.get("field") or MARK, bool(ctx.params.get("boxes"))
        count = apply(ctx.view, self.tagger(ctx), field, boxes=boxes)
        if not ctx.delegated:
            ctx.ops.reload_dataset()
        return {"outcome": f"Tagged {count} pictures."}


class TagByName(Apply):
    key, title, has_model_file = "tag_by_name", "Tag by name", False

    def ask(self, ctx: Any, inputs: Any) -> None:
        inputs.str("tags", label="Tags", description="Such as: dog, beach", required=True)
        super().ask(ctx, inputs)

    def tagger(self, ctx: Any) -> Tagger:
        return Tagger.from_names([name for name in ctx.params["tags"].split(",") if name.strip()])


class LabelNext(_Base):
    key, title, slow = "label_next", "Sort by what to label next", False

    def ask(self, ctx: Any, inputs: Any) -> None:
        inputs.int("count", label="How many", default=100, min=1, max=2000)

    def execute(self, ctx: Any) -> dict[str, Any]:
        view = to_label(ctx.view, Tagger.load(_model(ctx)), ctx.params.get("count") or 100)
        ctx.ops.set_view(view=view)
        return {"outcome": f"Showing {len(view)} pictures, the most useful first."}


def _model(ctx: Any) -> Path:
    named = ctx.params.get("model") or ctx.dataset.info.get(_REMEMBERED)
    own = key_of(ctx.dataset.name, ctx.dataset.created_at)[:8]
    default = data_folder() / "fiftyone" / f"{ctx.dataset.slug}-{own}.mklv"
    return Path(named).expanduser().absolute() if named else default


def register(plugin: Any) -> None:
    for operator in (TagByName, Learn, Apply, LabelNext):
        plugin.register(operator)
