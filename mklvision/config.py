"""The settings of a tagger, and the TOML presets that hold them."""

import tomllib
from collections.abc import Collection, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from mklkernels import KERNELS
from mklkernels.registry import Registry
from mklvision.documents import decode
from mklvision.errors import MklvisionError
from mklvision.files import PathLike
from mklvision.views import POOLINGS, SOURCES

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
    dense: DenseSettings = DenseSettings()
    vocabularies: dict[str, VocabularySettings] = {}
    views: dict[str, ViewSettings] = Field(min_length=1)
    training: TrainingSettings = TrainingSettings()
    decisions: DecisionSettings = DecisionSettings()

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        for name, view in self.views.items():
            where = f"views.{name}"
            _check_choice(f"{where}.source", view.source, SOURCES)
            _check_choice(f"{where}.pooling", view.pooling, POOLINGS)
            _check_choice(f"{where}.kernel", view.kernel, KERNELS)
            pooling = POOLINGS[view.pooling]
            if pooling.needs_vocabulary:
                fitting = [k for k, v in self.vocabularies.items() if v.source == view.source]
                _check_choice(f"{where}.vocabulary", view.vocabulary, fitting)
            elif view.vocabulary is not None:
                raise ValueError(f"{where}.vocabulary: {view.pooling} pooling takes none")
            if view.pooling == "summary" and view.source != "network":
                raise ValueError(f"{where}.pooling: only the network has a summary")
            if view.whitening and KERNELS[view.kernel].needs_histograms:
                raise ValueError(f"{where}.whitening: only rbf and linear kernels take it")
            signed = pooling.signed if pooling.needs_vocabulary else SOURCES[view.source].signed
            if signed and KERNELS[view.kernel].needs_histograms:
                raise ValueError(f"{where}.kernel: this view is no histogram; use rbf or linear")
        return self

    @property
    def used_vocabularies(self) -> dict[str, VocabularySettings]:
        used = {view.vocabulary for view in self.views.values()}
        return {name: settings for name, settings in self.vocabularies.items() if name in used}

    def with_views(self, names: Collection[str]) -> Self:
        return self.model_copy(
            update={"views": {n: v for n, v in self.views.items() if n in names}}
        )

    @property
    def uses_network(self) -> bool:
        return any(view.source == "network" for view in self.views.values())


def _check_choice(key: str, value: str | None, choices: Any) -> None:
    if value not in choices:
        options = ", ".join(choices) or "none is defined for this source"
        more = ", and no installed package adds it" if isinstance(choices, Registry) else ""
        raise ValueError(f"{key}: {value!r} is not among the choices ({options}){more}")


Wanted = float | Mapping[str | None, float] | None
"""A share for all tags, or shares by tag. The key None stands for the tags not named."""


def with_goals(config: Config, precision: Wanted, recall: Wanted) -> Config:
    """Return the settings with these goals, which replace fixed thresholds."""
    table = config.decisions.model_dump()
    for kind, fixed, wanted in (("precision", "yes", precision), ("recall", "review", recall)):
        shares = {} if wanted is None else wanted if isinstance(wanted, Mapping) else {None: wanted}
        for tag, share in shares.items():
            if not 0 < share <= 1:
                raise MklvisionError(f"A {kind} of {share:g} is no share. Give one such as 0.95.")
            if tag is None:
                table |= {kind: share, fixed: None}
            else:
                table["tags"].setdefault(tag, {})[kind] = share
    return config.model_copy(update={"decisions": DecisionSettings.model_validate(table)})


def presets() -> list[str]:
    names = (file.name for file in resources.files("mklconfigs").iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def load_config(config: Config | PathLike = "default") -> Config:
    """Return the settings of a preset, or of a TOML file that may extend one."""
    if isinstance(config, Config):
        return config
    try:
        return Config.model_validate(_read(str(config), Path(), ()))
    except ValidationError as error:
        raise MklvisionError(f"{config}: {explain(error)}.") from None


def _read(name: str, folder: Path, within: tuple[Path, ...]) -> dict[str, Any]:
    """Return the table of a preset or file, merged over those that it extends."""
    is_preset = name.lower() in presets()
    path = (folder / Path(name).expanduser()).resolve()
    if not is_preset and not path.is_file():
        raise MklvisionError(
            f"There is no preset or file {name!r}. The presets are {', '.join(presets())}."
        )
    if not is_preset and path in within:
        raise MklvisionError(f"{name} extends itself. Make it extend a preset instead.")
    file = resources.files("mklconfigs") / f"{name.lower()}.toml" if is_preset else path
    try:
        table = tomllib.loads(decode(file.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise MklvisionError(f"{name} is not valid TOML: {error}.") from None
    network = table.get("network")
    if isinstance(network, dict) and isinstance(network.get("name"), str):
        network.setdefault("revision", None)  # an inherited revision is another network's
        own = path.parent / Path(network["name"]).expanduser()
        if not is_preset and own.is_dir():
            network["name"] = str(own.resolve())
    base = table.pop("extends", None if is_preset else "default")
    return _merged(_read(str(base), path.parent, (*within, path)), table) if base else table


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merged(base[key], value)
        elif isinstance(base.get(key), dict) and value is False:
            del merged[key]
        elif value is False and base and all(isinstance(entry, dict) for entry in base.values()):
            raise MklvisionError(f"There is no {key!r} to drop. Choose from {', '.join(base)}.")
        else:
            merged[key] = value
    return merged


def explain(error: ValidationError) -> str:
    problem: Any = error.errors()[0]
    place = problem["loc"]
    key = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        section: Any = Config
        for step in place[:-1]:  # a table's own keys, such as the names of views, are passed over
            if step in section.model_fields:
                section = section.model_fields[step].annotation
                section = getattr(section, "__args__", [section])[-1]
        return f"{key} is not a setting. Choose from {', '.join(section.model_fields)}"
    message: str = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
