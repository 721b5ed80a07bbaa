"""A SigLIP 2 of a few narrow layers with random weights, saved as the hub saves one."""

import io
import json

import numpy as np
import safetensors.numpy
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

WIDTH, HIDDEN, IMAGE_LAYERS, TEXT_LAYERS = 128, 256, 4, 2

_SENTENCES = [
    "a photo of a dog on the beach.",
    "a photo of a cat in the garden.",
    "red dots and blue stripes",
    "the quick brown fox jumps over the lazy dog",
]


def write_siglip(folder):
    tokenizer = _train_tokenizer()
    (folder / "tokenizer.model").write_bytes(tokenizer)
    n_pieces = SentencePieceProcessor(model_proto=tokenizer).vocab_size()
    safetensors.numpy.save_file(_weights(n_pieces), folder / "model.safetensors")
    tower = {"hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_attention_heads": 2}
    layout = {
        "model_type": "siglip",
        "vision_config": tower | {"num_hidden_layers": IMAGE_LAYERS},
        "text_config": tower | {"num_hidden_layers": TEXT_LAYERS, "vocab_size": n_pieces},
    }
    (folder / "config.json").write_text(json.dumps(layout))
    return folder


def _train_tokenizer():
    SentencePieceTrainer.train(
        sentence_iterator=iter(_SENTENCES),
        model_writer=(model := io.BytesIO()),
        model_type="bpe",
        vocab_size=320,
        byte_fallback=True,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def _weights(n_pieces):
    shapes = {
        "vision_model.embeddings.position_embedding.weight": (196, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.token_embedding.weight": (n_pieces, WIDTH),
        "text_model.embeddings.position_embedding.weight": (64, WIDTH),
    }
    affine = {
        "vision_model.embeddings.patch_embedding": (WIDTH, 3, 16, 16),
        "vision_model.post_layernorm": (WIDTH,),
        "vision_model.head.attention.out_proj": (WIDTH, WIDTH),
        "vision_model.head.layernorm": (WIDTH,),
        "text_model.final_layer_norm": (WIDTH,),
        "text_model.head": (WIDTH, WIDTH),
    }
    layers = [f"vision_model.encoder.layers.{i}." for i in range(IMAGE_LAYERS)]
    layers += [f"text_model.encoder.layers.{i}." for i in range(TEXT_LAYERS)]
    for layer in layers:
        affine |= {f"{layer}self_attn.{n}_proj": (WIDTH, WIDTH) for n in ("q", "k", "v", "out")}
        affine |= {f"{layer}layer_norm{k}": (WIDTH,) for k in (1, 2)}
    for layer in [*layers, "vision_model.head."]:
        affine |= {layer + "mlp.fc1": (HIDDEN, WIDTH), layer + "mlp.fc2": (WIDTH, HIDDEN)}
    for name, shape in affine.items():
        shapes |= {name + ".weight": shape, name + ".bias": shape[:1]}

    rng = np.random.default_rng(0)
    weights = {}
    for name, shape in shapes.items():
        is_scale = "norm" in name and name.endswith("weight")
        # Large enough for words to matter, and for the pooling head to prefer some patches.
        spread = 1 if "probe" in name or "token_embedding" in name else 0.08
        weights[name] = rng.normal(is_scale, spread, shape).astype(np.float32)
    return weights
