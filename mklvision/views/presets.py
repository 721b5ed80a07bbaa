"""Reading settings from presets and TOML files, and checking them against the known views."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from mklkernels import KERNELS
from mklkernels.registry import Registry
from mklvision.base.documents import decode
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.base.settings import NETWORK_SOURCES, Config
from mklvision.views.registry import POOLINGS, SOURCES


def parse_config(table: object) -> Config:
    """Return the settings in a table. Raises `ValidationError`, which `explain` puts in words."""
    return _CHECKED.validate_python(table)


def preset_names() -> list[str]:
    names = (file.name for file in resources.files("mklconfigs").iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def load_config(config: Config | PathLike = "default") -> Config:
    """Return the settings of a preset, or of a TOML file that may extend one."""
    if isinstance(config, Config):
        return config
    try:
        return parse_config(_read(str(config), Path(), ()))
    except ValidationError as error:
        raise MklvisionError(f"{config}: {explain(error)}.") from None


def _read(name: str, folder: Path, within: tuple[Path, ...]) -> dict[str, Any]:
    """Return the table of a preset or file, merged over those that it extends."""
    is_preset = name.lower() in preset_names()
    path = (folder / Path(name).expanduser()).resolve()
    if not is_preset and not path.is_file():
        raise MklvisionError(
            f"There is no preset or file {name!r}. The presets are {', '.join(preset_names())}."
        )
    if not is_preset and path in within:
        raise MklvisionError(f"{name} extends itself. Make it extend a preset instead.")
    file = resources.files("mklconfigs") / f"{name.lower()}.toml" if is_preset else path
    try:
        table = tomllib.loads(decode(file.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise MklvisionError(f"{name} is not valid TOML: {error}.") from None
    for network in map(table.get, NETWORK_SOURCES.values()):
        if isinstance(network, dict) and isinstance(network.get("name"), str):
            network.setdefault("revision", None)  # an inherited revision is another network's
            own = path.parent / Path(network["name"]).expanduser()
            if not is_preset and own.is_dir():
                network["name"] = str(own.resolve())
    base = table.pop("extends", None if is_preset else "fast")
    return _merged(_read(str(base), path.parent, (*within, path)), table) if base else table


def _merged(base: dict[str, Any], changes: dict[str, Any], section: str = "") -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _merged(base[key], value, key)
        elif isinstance(base.get(key), dict) and value is False:
            del merged[key]
        elif value is False and section in ("views", "vocabularies"):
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


def _check_choice(key: str, value: str | None, choices: Any) -> None:
    if value not in choices:
        options = ", ".join(choices) or "none is defined for this source"
        more = ", and no installed package adds it" if isinstance(choices, Registry) else ""
        raise ValueError(f"{key}: {value!r} is not among the choices ({options}){more}")


def _check_views(config: Config) -> Config:
    if config.names and config.tile:
        raise ValueError(
            "names: they are read on the whole picture, so set names = false with tile"
        )
    for name, view in config.views.items():
        where = f"views.{name}"
        _check_choice(f"{where}.source", view.source, SOURCES)
        _check_choice(f"{where}.pooling", view.pooling, POOLINGS)
        _check_choice(f"{where}.kernel", view.kernel, KERNELS)
        pooling = POOLINGS[view.pooling]
        if pooling.needs_vocabulary:
            fitting = [k for k, v in config.vocabularies.items() if v.source == view.source]
            _check_choice(f"{where}.vocabulary", view.vocabulary, fitting)
        elif view.vocabulary is not None:
            raise ValueError(f"{where}.vocabulary: {view.pooling} pooling takes none")
        if view.pooling == "summary" and view.source not in NETWORK_SOURCES:
            raise ValueError(f"{where}.pooling: only the networks have a summary")
        if view.pooling == "all" and view.source != "image-text":
            raise ValueError(f"{where}.pooling: only image-text has the same regions every time")
        if view.whitening and KERNELS[view.kernel].needs_histograms:
            raise ValueError(f"{where}.whitening: only rbf and linear kernels take it")
        signed = pooling.signed if pooling.needs_vocabulary else SOURCES[view.source].signed
        if signed and KERNELS[view.kernel].needs_histograms:
            raise ValueError(f"{where}.kernel: this view is no histogram; use rbf or linear")
    return config


_CHECKED = TypeAdapter[Config](Annotated[Config, AfterValidator(_check_views)])
