"""Where a network's weights come from: a folder that the user names, or the Hugging Face hub."""

import errno
import hashlib
import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from mklkernels.arrays import Floats
from mklvision.base.errors import MklvisionError
from mklvision.base.settings import AnyNetwork, Config, ImageTextSettings, NetworkSettings
from mklvision.views.networks.download import download

WORD_PIECES = "text_model.embeddings.token_embedding.weight"

_SIGLIP = ImageTextSettings().name
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)


def with_pinned_networks(config: Config) -> Config:
    """Return the settings with each network that they use `pinned`."""
    return config.model_copy(update={s: pinned(each) for s, each in config.networks.items()})


def pinned(settings: AnyNetwork) -> AnyNetwork:
    """Return the settings with a revision that names these exact weights.

    That is a commit on the hub, or the SHA-256 of a folder's weights.
    """
    if Path(settings.name).is_dir():
        folder = Path(settings.name).resolve()
        return settings.model_copy(update={"name": str(folder), "revision": _checksum(settings)})
    if settings.revision is not None and len(settings.revision) in (40, 64):
        return settings
    return settings.model_copy(update={"revision": _download(settings).name})


def folder_of(settings: AnyNetwork) -> Path:
    """Return the folder with a network's files, downloading them if they are not here."""
    folder = Path(settings.name)
    if not folder.is_absolute() and not folder.is_dir():
        return _download(settings)
    if settings.revision not in (_checksum(settings), None):
        raise MklvisionError(
            f"The network in {folder} has changed since the model was trained. "
            "Put the old weights back, or train again."
        )
    return folder


def load_weights(settings: AnyNetwork, text: bool = False) -> dict[str, Floats]:
    """Return float32 weights, named as in `transformers`: for pictures, or the `text` tower."""
    folder, is_dinov2 = folder_of(settings), isinstance(settings, NetworkSettings)
    prefix = "dinov2." if is_dinov2 else "text_model." if text else "vision_model."
    try:
        layout = json.loads((folder / "config.json").read_bytes())
        if not (_is_dinov2 if is_dinov2 else _is_siglip)(layout):
            known = "facebook/dinov2-small, -base or -large" if is_dinov2 else _SIGLIP
            raise MklvisionError(
                f"{settings.name} is not a network that mklvision can run. "
                f"Use {known}, or a fine-tuned copy."
            )
        with safetensors.safe_open(folder / "model.safetensors", "numpy", backend="pread") as file:
            return {
                name.removeprefix(prefix): file.get_tensor(name).astype(np.float32, copy=False)
                for name in file.keys()  # noqa: SIM118
                if (is_dinov2 or name.startswith(prefix)) and name != WORD_PIECES
            }
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise MklvisionError(
            f"The network in {folder} cannot be read ({error}). Download it again."
        ) from error


def _is_dinov2(layout: dict[str, Any]) -> bool:
    return bool(
        layout["model_type"] == "dinov2"
        and not layout.get("use_swiglu_ffn")
        and layout["patch_size"] == 14
        and layout["hidden_size"] == 64 * layout["num_attention_heads"]
    )


def _is_siglip(layout: dict[str, Any]) -> bool:
    usual = {"image_size": 224, "patch_size": 16, "hidden_size": 768, "num_attention_heads": 12}
    tower = usual | layout.get("vision_config", {})
    return bool(
        layout["model_type"] == "siglip"
        and (tower["image_size"], tower["patch_size"]) == (224, 16)
        and tower["hidden_size"] == 64 * tower["num_attention_heads"]
    )


def _files(settings: AnyNetwork) -> list[str]:
    words = ["tokenizer.model"] if isinstance(settings, ImageTextSettings) else []
    return ["config.json", *words, "model.safetensors"]


def _checksum(settings: AnyNetwork) -> str:
    folder, names = Path(settings.name), _files(settings)
    for name in names:
        if not (folder / name).is_file():
            raise MklvisionError(
                f"The network folder {folder} has no {name}. It needs {' and '.join(names)}."
            )
    weights = folder / "model.safetensors"
    return _sha256(weights, weights.stat().st_mtime_ns)


@cache
def _sha256(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(settings: AnyNetwork) -> Path:
    """Return the folder of the hub's copy. Once that is there, nothing is asked of the hub."""
    from huggingface_hub import try_to_load_from_cache

    name, revision, files = settings.name, settings.revision, _files(settings)
    find = partial(try_to_load_from_cache, name, revision=revision)
    try:
        # Twice, as a branch may have moved on from the commit of the files that were here.
        for _ in range(2):
            if missing := [file for file in files if not isinstance(find(file), str)]:
                download(name, missing, revision)
    except MklvisionError:
        raise
    except Exception as error:  # the hub's errors share no base class
        raise MklvisionError(_explain(settings, error)) from error
    return Path(str(find(files[-1]))).parent


def _explain(settings: AnyNetwork, error: Exception) -> str:
    failed = f"The network {settings.name} could not be downloaded"
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return (
            f"{failed} ({error.strerror}). Free some space, or set HF_HOME to a folder that has "
            "room and may be written. A broken download goes on where it stopped."
        )
    is_dinov2, (*most, last) = isinstance(settings, NetworkSettings), _files(settings)
    setting = "network.name" if is_dinov2 else "image_text.name"
    fast = "" if is_dinov2 else "--config fast, which needs only a small download, or "
    return (
        f"{failed} ({type(error).__name__}). Check the name and the connection, and try again: a "
        "broken download goes on where it stopped. For a machine that is offline, run `mklvision "
        f"bundle` on one that is not. To train offline, set {setting} to a folder with "
        f"{', '.join(most)} and {last}. Or use {fast}--config classic, which needs no download."
    )
