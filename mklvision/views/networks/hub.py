"""Where a network's weights come from: a folder that the user names, or the Hugging Face hub."""

import hashlib
import json
import logging
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from mklkernels.arrays import Floats
from mklvision.base.errors import MklvisionError
from mklvision.base.settings import NetworkSettings

logger = logging.getLogger(__name__)

_FILES = ("config.json", "model.safetensors")


def pinned(settings: NetworkSettings) -> NetworkSettings:
    """Return the settings with a revision that names these exact weights.

    That is a commit on the hub, or the SHA-256 of a folder's weights.
    """
    if Path(settings.name).is_dir():
        folder = Path(settings.name).resolve()
        return settings.model_copy(update={"name": str(folder), "revision": _checksum(folder)})
    if settings.revision is not None and len(settings.revision) in (40, 64):
        return settings
    return settings.model_copy(update={"revision": _download(settings).name})


def load_weights(settings: NetworkSettings) -> dict[str, Floats]:
    """Return the float32 weights of a DINOv2, by their names in `transformers`."""
    folder = Path(settings.name)
    if not folder.is_absolute() and not folder.is_dir():
        folder = _download(settings)
    elif settings.revision not in (_checksum(folder), None):
        raise MklvisionError(
            f"The network in {folder} has changed since the model was trained. "
            "Put the old weights back, or train again."
        )
    try:
        layout = json.loads((folder / "config.json").read_bytes())
        suitable = (
            layout["model_type"] == "dinov2"
            and not layout.get("use_swiglu_ffn")
            and layout["patch_size"] == 14
            and layout["hidden_size"] == 64 * layout["num_attention_heads"]
        )
        weights = safetensors.numpy.load_file(folder / "model.safetensors")
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise MklvisionError(
            f"The network in {folder} cannot be read ({error}). Download it again."
        ) from error
    if not suitable:
        raise MklvisionError(
            f"{settings.name} is not a network that mklvision can run. "
            "Use facebook/dinov2-small, -base or -large, or a fine-tuned copy of one."
        )
    return {k.removeprefix("dinov2."): w.astype(np.float32) for k, w in weights.items()}


def _checksum(folder: Path) -> str:
    for name in _FILES:
        if not (folder / name).is_file():
            raise MklvisionError(
                f"The network folder {folder} has no {name}. It needs {' and '.join(_FILES)}."
            )
    weights = folder / "model.safetensors"
    return _sha256(weights, weights.stat().st_mtime_ns)


@cache
def _sha256(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(settings: NetworkSettings) -> Path:
    """Return the folder of the hub's copy. Once that is there, nothing is asked of the hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name, revision = settings.name, settings.revision
    try:
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
        if not all(isinstance(path, str) for path in paths):
            logger.info(f"Downloading the network {name}. This is done once.")
            paths = [hf_hub_download(name, file, revision=revision) for file in _FILES]
    except Exception as error:  # the hub's errors share no base class
        raise MklvisionError(
            f"The network {name} could not be downloaded ({type(error).__name__}). Check the name "
            "and the connection. For a machine that is offline, run `mklvision bundle` on one that "
            "is not. To train offline, set network.name to a folder with config.json and "
            "model.safetensors, or use --config classic."
        ) from error
    return Path(str(paths[-1])).parent
