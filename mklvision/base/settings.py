"""The settings of a tagger. See docs/settings.md."""

from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)

from mklvision.base.errors import MklvisionError

_listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_Side = Annotated[int, Field(ge=1, le=12)]
_Share = Annotated[float, Field(gt=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")


class NetworkSettings(_Section):
    name: str = "facebook/dinov2-small"
    revision: str | None = None
    tokens: int = Field(default=256, ge=16, le=2048)
    merge: bool = True
    precision: Literal["int8", "float32"] = "int8"
    # Left out when unset, so that the cache's keys stay as they were without it.
    depths: tuple[_Share, ...] = Field(default=(), exclude_if=lambda depths: not depths)


class ImageTextSettings(_Section):
    name: str = "google/siglip2-base-patch16-224"
    revision: str | None = None
    merge: bool = False
    precision: Literal["int8", "float32"] = "int8"


AnyNetwork = NetworkSettings | ImageTextSettings
NETWORK_SOURCES = {"network": "network", "image-text": "image_text"}
"""Each source that runs a network, and its section of the settings."""
REGIONS = "image-text regions"
"""The view that names are scored on: each region's embedding. It has no kernel."""


class DenseSettings(_Section):
    bin_widths: Annotated[tuple[Annotated[int, Field(ge=2, le=64)], ...], _listed] = Field(
        default=(6, 8, 12, 16), min_length=1
    )
    every: Literal[1, 2, 4] = 1


class VocabularySettings(_Section):
    source: str
    words: int = Field(ge=2, le=16384)
    dimensions: int | None = Field(default=None, ge=2)
    whitening: float = Field(default=0.0, ge=0, le=0.5)
    rare: _Share = 1.0


class ViewSettings(_Section):
    source: str
    pooling: str = "mean"
    vocabulary: str | None = None
    cells: tuple[_Side, _Side] = (1, 1)
    power: float = Field(default=1.0, gt=0, le=4)
    whitening: float = Field(default=0.0, ge=0, le=0.5)
    kernel: str = "rbf"


class TrainingSettings(_Section):
    p: Annotated[tuple[Annotated[float, Field(ge=1)], ...], _listed] = Field(
        default=(1.125, 4 / 3, 2.0, float("inf")), min_length=1
    )
    C: Annotated[tuple[Annotated[float, Field(gt=0, le=1e6)], ...], _listed] = Field(
        default=(1.5, 0.5, 4.0), min_length=1
    )
    trust: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], _listed] = Field(
        default=(1.0, 0.3, 0.1, 0.03), min_length=1
    )
    folds: int = Field(default=5, ge=2, le=20)
    min_examples: int = Field(default=3, ge=2)
    memory: float = Field(default=2.0, gt=0)
    landmarks: int = Field(default=2048, ge=16)
    rank: int = Field(default=768, ge=8)
    seed: int = Field(default=0, ge=0, lt=2**32)


class NormalSettings(_Section):
    false_alarms: float = Field(default=0.05, gt=0, le=0.5)
    tokens: int = Field(default=576, ge=16, le=2048)
    depths: Annotated[tuple[_Share, ...], _listed] = Field(default=(1 / 3, 2 / 3, 1), min_length=1)
    bank: int = Field(default=2048, ge=16)
    synthetic: int = Field(default=126, ge=24)
    pictures: int = Field(default=10_000, ge=16)
    p: float = Field(default=2.0, ge=1)
    C: float = Field(default=0.03, gt=0, le=1e6)


class Goal(_Section):
    precision: _Share | None = None
    recall: _Share | None = None


class DecisionSettings(_Section):
    precision: _Share = 0.95
    recall: _Share = 0.95
    tags: dict[str, Goal] = {}
    yes: float | None = Field(default=None, ge=0, le=1)
    review: float | None = Field(default=None, ge=0, le=1)
    exclusive: bool | None = None
    unfamiliar: float = Field(default=0.005, ge=0, le=0.1)


class Config(_Section):
    pixels: int = Field(default=187_500, ge=1024, le=25_000_000)
    tile: int | None = Field(default=None, ge=56, le=2048)
    network: NetworkSettings = NetworkSettings()
    image_text: ImageTextSettings = ImageTextSettings()
    names: bool = False
    descriptions: dict[str, str] = {}
    dense: DenseSettings = DenseSettings()
    vocabularies: dict[str, VocabularySettings] = {}
    views: dict[str, ViewSettings] = Field(min_length=1)
    training: TrainingSettings = TrainingSettings()
    decisions: DecisionSettings = DecisionSettings()
    normal: NormalSettings = NormalSettings()

    @property
    def used_vocabularies(self) -> dict[str, VocabularySettings]:
        used = {view.vocabulary for view in self.views.values()}
        return {name: settings for name, settings in self.vocabularies.items() if name in used}

    def with_views(self, names: Collection[str]) -> Self:
        return self.model_copy(
            update={"views": {n: v for n, v in self.views.items() if n in names}}
        )

    @property
    def all_views(self) -> dict[str, ViewSettings]:
        """`views`, and with `names` the one that they are scored on."""
        regions = {REGIONS: ViewSettings(source="image-text", pooling="all")}
        return self.views | regions if self.names else self.views

    @property
    def networks(self) -> dict[str, AnyNetwork]:
        """The networks that are used, by their sections."""
        used = {view.source for view in self.all_views.values()}
        return {s: getattr(self, s) for source, s in NETWORK_SOURCES.items() if source in used}


Wanted = float | Mapping[str | None, float] | None
"""A share for all tags, or shares by tag. The key None stands for the tags not named."""


def with_goals(config: Config, precision: Wanted, recall: Wanted) -> Config:
    """Return the settings with these goals, which replace fixed thresholds."""
    table = config.decisions.model_dump()
    for kind, fixed, wanted in (("precision", "yes", precision), ("recall", "review", recall)):
        shares = {} if wanted is None else wanted if isinstance(wanted, Mapping) else {None: wanted}
        for tag, share in shares.items():
            if not 0 < share <= 1:
                raise MklvisionError(f"{kind} must be between 0 and 1, not {share:g}. Try 0.95.")
            if tag is None:
                table |= {kind: share, fixed: None}
            else:
                table["tags"].setdefault(tag, {})[kind] = share
    return config.model_copy(update={"decisions": DecisionSettings.model_validate(table)})


def with_false_alarms(config: Config, share: float | None) -> Config:
    """Return the settings with this false-alarm rate, if it is not None."""
    if share is None:
        return config
    if not 0 < share <= 0.5:
        raise MklvisionError(
            f"The false-alarm rate must be above 0 and at most 0.5, not {share:g}. "
            "For 5%, write 0.05."
        )
    normal = config.normal.model_copy(update={"false_alarms": share})
    return config.model_copy(update={"normal": normal})
