"""The model file: one safetensors file, with JSON in its metadata. See docs/formats.md."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import ValidationError

from mklkernels import KERNELS
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike, check_writable, replacing
from mklvision.labels.answers import UNKNOWN
from mklvision.labels.boxes import Box
from mklvision.model.anomaly import AnomalyDetector, AnomalyLocator
from mklvision.model.exclusion import stands_for_collection
from mklvision.model.kernels import ViewKernel
from mklvision.model.maps import Locator
from mklvision.model.model import Model
from mklvision.model.names import NameScorer
from mklvision.model.novelty import NoveltyDetector
from mklvision.model.parameters import ARRAYS, Learned, Setting, SpotCheck
from mklvision.pictures.finding import is_picture
from mklvision.views.presets import explain, parse_config
from mklvision.views.vocabulary import Vocabulary

FORMAT_VERSION = 4


def check_model_path(path: Path) -> None:
    check_writable(path)
    if is_picture(path.name):
        raise MklvisionError(f"{path} is named as a picture. Give the model a name like tags.mklv.")


def save_model(model: Model, path: PathLike, bundle: bool = False) -> None:
    check_model_path(Path(path))
    tensors: dict[str, Any] = {name: getattr(model.learned, name) for name in ARRAYS}
    tensors |= {"labels": model.labels, "support": model.support, "coef": model.coef}
    tensors |= {"groups": model.groups, "too_far": model.too_far}
    tensors |= {name: getattr(model, name) for name in ("presumed", "selective", "answers_only")}
    tensors |= {} if model.examples is None else {"examples": model.examples}
    tensors["novelty"] = np.append(model.novelty.tag_thresholds, model.novelty.threshold)
    tensors["least_scores"] = np.append(model.novelty.least_scores, model.novelty.typical_score)
    if model.names is not None:
        tensors |= {"names/tags": model.names.directions, "names/everyday": model.names.everyday}
    tensors["hashes"] = np.array(
        [list(bytes.fromhex(digest)) for digest in model.digests], np.uint8
    )
    tensors |= {f"centre/{name}": view.centre for name, view in model.kernels.items()}
    tensors |= {f"damping/{name}": view.damping for name, view in model.kernels.items()}
    tensors |= {f"rows/{name}": rows for name, rows in model.support_rows.items()}
    tensors |= {f"plane/{name}": plane for name, plane in model.planes.items()}
    for name, vocabulary in model.vocabularies.items():
        tensors |= {f"vocabulary/{name}/{part}": a for part, a in vocabulary.arrays().items()}
    if model.locator is not None:
        prefix = "anomaly" if model.detector else "maps"
        tensors |= {f"{prefix}/{part}": array for part, array in model.locator.arrays().items()}
    for section, settings in model.locating_config.networks.items() if bundle else ():
        from mklvision.views.networks import converted

        graph, tensors[f"{section}/positions"] = converted(settings)
        tensors[f"{section}/graph"] = np.frombuffer(graph, np.uint8)
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    description = json.dumps(
        {
            "settings": json.loads(model.config.model_dump_json()),
            "tags": model.tags,
            "kernels": {
                name: {"gamma": view.kernel.gamma, "scale": view.kernel.scale}
                for name, view in model.kernels.items()
            },
            "p": str(model.learned.setting.p),  # JSON has no infinity
            "C": model.learned.setting.C,
            "trust": model.learned.setting.trust,
            "cross_validated": model.learned.cross_validated,
            "complete": model.complete,
            "ignored_tags": model.ignored_tags,
            "novelty": model.novelty.views,
            "is_sample": model.is_sample,
            "checks": model.checks,
            "anomaly": model.detector and model.detector.shares,
            "boxes": {
                d: [[b.tag, *b.edges, b.difficult] for b in own] for d, own in model.boxes.items()
            },
        }
    )
    metadata = {
        "format": "mklvision",
        "format_version": str(FORMAT_VERSION),
        "model": description,
        "sha256": _checksum(description, tensors),
    }
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(tensors, metadata))


def is_bundle(path: PathLike) -> bool:
    """Tell whether a model file that loads holds its networks too."""
    with safetensors.safe_open(path, "numpy", backend="pread") as file:
        return any(name.endswith("/graph") for name in file.keys())  # noqa: SIM118


def load_model(path: PathLike) -> Model:
    if Path(path).is_dir():
        raise MklvisionError(f"{path} is a folder. Name the model file first.")
    if not Path(path).is_file():
        raise MklvisionError(
            f"There is no model file {path}. Make one with `mklvision train` or `tag --save`."
        )
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            metadata = file.metadata()
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise MklvisionError(
                    f"{path} was made by a newer mklvision: it has format version "
                    f"{metadata['format_version']}, and this one reads up to {FORMAT_VERSION}. "
                    "Upgrade mklvision."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata["model"], tensors) != metadata["sha256"]:
            raise ValueError("wrong checksum")
        description = json.loads(metadata["model"])
        if metadata["format_version"] == "1":
            _upgrade_version_1(description, tensors)
        if metadata["format_version"] in ("1", "2"):
            _upgrade_version_2(description, tensors)
        if metadata["format_version"] in ("1", "2", "3"):
            _upgrade_version_3(description, tensors)
        model = _assemble(description, tensors)
    except ValidationError as error:
        raise MklvisionError(
            f"{path} has settings that cannot be met here: {explain(error)}. If another package "
            "gave it a view or a kernel, install that package."
        ) from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MklvisionError(
            f"{path} is damaged, or is not an mklvision model. Copy it again, or train it anew."
        ) from error
    for section, settings in model.config.networks.items():
        if (graph := tensors.get(f"{section}/graph")) is not None:
            from mklvision.views.networks import Converted, provide

            provide(settings, Converted(graph.tobytes(), tensors[f"{section}/positions"]))
    return model


def _upgrade_version_1(description: dict[str, Any], tensors: dict[str, Any]) -> None:
    """Add what version 2 has, with values that leave the model's decisions as they were."""
    n, n_tags = tensors["labels"].shape
    description["nearness"] = []
    tensors["nearness"] = np.full(n_tags + 1, -np.inf)
    tensors |= {"coverage": np.ones(n_tags), "exclusive": np.zeros((n_tags, n_tags), bool)}
    tensors |= {"groups": np.arange(n), "distant": np.zeros((n, n_tags), bool)}


def _upgrade_version_2(description: dict[str, Any], tensors: dict[str, Any]) -> None:
    """Add what version 3 has. Version 2 presumed every unknown label, or none."""
    description |= {"novelty": description.pop("nearness"), "ignored_tags": []}
    tensors |= {"novelty": tensors.pop("nearness"), "too_far": tensors.pop("distant")}
    tensors["presumed"] = (tensors["labels"] == UNKNOWN) & (not description["complete"])
    tensors["selective"] = np.zeros_like(tensors["presumed"])
    n, n_tags = tensors["labels"].shape
    tensors |= {
        "answers_only": np.zeros(n, bool),
        "least_scores": np.append(np.full(n_tags, -np.inf), np.inf),
    }
    plain = Learned.plain(Setting(1, 1), 0, 0, n_tags)
    tensors |= {name: getattr(plain, name) for name in ARRAYS if name not in tensors}
    is_sample = stands_for_collection(
        tensors["labels"], description["tags"], description["complete"]
    )
    description |= {"is_sample": is_sample, "checks": {}}


def _upgrade_version_3(description: dict[str, Any], tensors: dict[str, Any]) -> None:
    """Version 3 had no maps, so a bundle's DINOv2 did not tell which tokens it merges."""
    description["boxes"] = {}
    if "network/graph" in tensors:
        import onnx

        from mklvision.views.networks.transformer import expose_merges

        expose_merges((network := onnx.load_from_string(tensors["network/graph"].tobytes())).graph)
        tensors["network/graph"] = np.frombuffer(network.SerializeToString(), np.uint8)


def _assemble(description: dict[str, Any], tensors: dict[str, Any]) -> Model:
    def group(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    config = parse_config(description["settings"])
    locator = Locator(**group("maps/")) if group("maps/") else None
    if shares := description.get("anomaly"):
        locator = AnomalyLocator.of_detector(AnomalyDetector.of(group("anomaly/"), shares))
    return Model(
        config=config,
        tags=description["tags"],
        vocabularies={
            name: Vocabulary(**group(f"vocabulary/{name}/"))
            for name in config.with_views(description["kernels"]).used_vocabularies
        },
        kernels={
            name: ViewKernel(
                replace(KERNELS[config.views[name].kernel], **fitted),
                tensors[f"centre/{name}"],
                tensors[f"damping/{name}"],
            )
            for name, fitted in description["kernels"].items()
        },
        learned=Learned(
            Setting(float(description["p"]), description["C"], description["trust"]),
            description["cross_validated"],
            *(tensors[name] for name in ARRAYS),
        ),
        digests=[row.tobytes().hex() for row in tensors["hashes"]],
        labels=tensors["labels"],
        presumed=tensors["presumed"],
        selective=tensors["selective"],
        examples=tensors.get("examples"),
        answers_only=tensors["answers_only"],
        complete=description["complete"],
        ignored_tags=description["ignored_tags"],
        support=tensors["support"],
        coef=tensors["coef"],
        support_rows=group("rows/"),
        planes=group("plane/"),
        groups=tensors["groups"],
        novelty=NoveltyDetector(
            description["novelty"],
            tensors["novelty"][-1],
            tensors["novelty"][:-1],
            tensors["least_scores"][:-1],
            tensors["least_scores"][-1],
        ),
        too_far=tensors["too_far"],
        is_sample=description["is_sample"],
        names=NameScorer(tensors["names/tags"], tensors["names/everyday"])
        if group("names/")
        else None,
        checks={tag: SpotCheck(*check) for tag, check in description["checks"].items()},
        locator=locator,
        boxes={
            d: [replace(Box(*box[:5]), difficult=box[5]) for box in own]
            for d, own in description["boxes"].items()
        },
    )


def _checksum(description: str, tensors: dict[str, Any]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor)
    return digest.hexdigest()
