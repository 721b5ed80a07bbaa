"""Embeddings of texts. They are cached, so the text tower loads only when words are new."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import safetensors

from mklkernels.arrays import Floats
from mklkernels.parallel import thread_map
from mklvision.base.cache import Cache, key_of
from mklvision.base.errors import MklvisionError
from mklvision.base.settings import ImageTextSettings
from mklvision.views.networks import load_text_tower
from mklvision.views.networks.hub import WORD_PIECES, folder_of
from mklvision.views.registry import VIEWS_VERSION

_LENGTH, _PADDING, _END = 64, 0, 1  # as in the network's training


def embed_texts(texts: Sequence[str], settings: ImageTextSettings, cache: Cache) -> Floats:
    """Return a row of unit length for each text. Of a long one, the first 63 word pieces count."""
    texts, network = [text.lower() for text in texts], (settings.name, settings.revision)
    keys = {text: f"text/{key_of(VIEWS_VERSION, network, text)}" for text in texts}
    known = cache.get(keys.values())
    if new := [text for text, key in keys.items() if key not in known]:
        rows = thread_map(load_text_tower(settings).embed, _word_pieces(new, settings))
        cache.put(found := {keys[t]: row.tobytes() for t, row in zip(new, rows, strict=True)})
        known |= found
    return np.array([np.frombuffer(known[keys[text]], np.float32) for text in texts])


def _word_pieces(texts: Sequence[str], settings: ImageTextSettings) -> list[Floats]:
    """Read only the rows that are needed from the table, which is half of the network's size."""
    numbers = [[*each[: _LENGTH - 1], _END] for each in _tokenizer(settings).encode(list(texts))]
    numbers = [each + [_PADDING] * (_LENGTH - len(each)) for each in numbers]
    with safetensors.safe_open(folder_of(settings) / "model.safetensors", "numpy") as file:
        table = file.get_slice(WORD_PIECES)
        rows = {n: table[n : n + 1][0] for n in set().union(*numbers)}
    return [np.array([rows[n] for n in each], np.float32) for each in numbers]


@lru_cache(1)
def _tokenizer(settings: ImageTextSettings) -> Any:
    from sentencepiece import SentencePieceProcessor

    path = folder_of(settings) / "tokenizer.model"
    try:
        return SentencePieceProcessor(model_proto=path.read_bytes())
    except (OSError, RuntimeError) as error:
        raise MklvisionError(f"{path} cannot be read ({error}). Download it again.") from error
