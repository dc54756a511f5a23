"""Turns safetensors checkpoints into int8 CTranslate2 models, one tensor at a time."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from ctranslate2.specs.common_spec import Activation, EmbeddingsMerge
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from safetensors import safe_open

from tracejudge.judges.local.weights import POSITIONS_AS_TYPES
from tracejudge.judges.protocol import NotReady

# A layer's query, key, value and output projections, and the norm that follows them.
_ATTENTION = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
}
_MPNET_FIRST_POSITION = 2
_MPNET_MAX_DISTANCE = 128


class _Checkpoint:
    def __init__(self, folder: Path, *model_types: str) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        if (found := self.config.get("model_type")) not in model_types:
            wanted = "' or '".join(model_types)
            raise NotReady(f"it must be a model of type '{wanted}', but is of type '{found}'.")
        self._files = {}
        for file in folder.glob("model*.safetensors"):
            with safe_open(file, "numpy") as tensors:
                self._files.update(dict.fromkeys(tensors.keys(), file))

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        # Opened anew each time, or every page that was read would stay resident.
        with safe_open(self._files[name], "numpy") as tensors:
            return np.asarray(tensors.get_tensor(name), dtype=np.float32)

    def linear(self, spec: Any, *names: str) -> None:
        """Fill one layer from the named ones, stacked."""
        _quantise(spec, np.concatenate([self[f"{name}.weight"] for name in names]))
        if f"{names[0]}.bias" in self._files:
            spec.bias = np.concatenate([self[f"{name}.bias"] for name in names])

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma = self[f"{name}.weight"]
        if f"{name}.bias" in self._files:
            spec.beta = self[f"{name}.bias"]

    @property
    def vocabulary(self) -> list[str]:
        """Tokens are named by their ids, so the tokenizer's own names are never needed."""
        return [str(index) for index in range(self.config["vocab_size"])]


def _quantise(spec: Any, weight: NDArray[np.float32]) -> None:
    peak = np.maximum(weight.max(axis=1), -weight.min(axis=1))
    spec.weight_scale = 127 / np.maximum(peak, np.float32(1e-12))
    weight *= spec.weight_scale[:, None]
    spec.weight = np.rint(weight, out=weight).astype(np.int8)


def _with_progress(layers: list[Any]) -> Any:
    return track(layers, "Converting to int8", console=Console(stderr=True), transient=True)


def _save(spec: Any, target: Path) -> None:
    spec.validate()
    spec.optimize()
    spec.save(str(target))


def convert_t5(source: Path, target: Path) -> None:
    weights = _Checkpoint(source, "t5")
    config = weights.config
    if config.get("feed_forward_proj") != "gated-gelu":
        raise NotReady("it must be a T5 of version 1.1, such as google/flan-t5-large.")
    spec = specs.TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    stacks = {"encoder": spec.encoder, "decoder": spec.decoder}
    for name, stack in stacks.items():
        stack.scale_embeddings = False
        weights.norm(stack.layer_norm, f"{name}.final_layer_norm")
    weights.linear(spec.encoder.embeddings[0], "shared")
    weights.linear(spec.decoder.embeddings, "shared")
    weights.linear(spec.decoder.projection, "lm_head")
    layers = [(name, *layer) for name, stack in stacks.items() for layer in enumerate(stack.layer)]
    for name, index, layer in _with_progress(layers):
        _fill_t5_layer(weights, name, index, layer)

    spec.register_source_vocabulary(weights.vocabulary)
    spec.register_target_vocabulary(weights.vocabulary)
    spec.config.decoder_start_token = spec.config.bos_token = str(config["decoder_start_token_id"])
    spec.config.eos_token = spec.config.unk_token = str(config["eos_token_id"])
    spec.config.layer_norm_epsilon = config["layer_norm_epsilon"]
    _save(spec, target)


def _fill_t5_layer(weights: _Checkpoint, stack: str, index: int, layer: Any) -> None:
    block = f"{stack}.block.{index}.layer"
    attention, name = layer.self_attention, f"{block}.0.SelfAttention"
    attention.queries_scale = 1.0
    attention.relative_attention_bias = weights[
        f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    ]
    attention.relative_attention_max_distance = np.int32(
        weights.config.get("relative_attention_max_distance", 128)
    )
    weights.norm(attention.layer_norm, f"{block}.0.layer_norm")
    weights.linear(attention.linear[0], f"{name}.q", f"{name}.k", f"{name}.v")
    weights.linear(attention.linear[1], f"{name}.o")

    if stack == "decoder":
        attention, name = layer.attention, f"{block}.1.EncDecAttention"
        attention.queries_scale = 1.0
        weights.norm(attention.layer_norm, f"{block}.1.layer_norm")
        weights.linear(attention.linear[0], f"{name}.q")
        weights.linear(attention.linear[1], f"{name}.k", f"{name}.v")
        weights.linear(attention.linear[2], f"{name}.o")

    name = f"{block}.{2 if stack == 'decoder' else 1}"
    weights.norm(layer.ffn.layer_norm, f"{name}.layer_norm")
    weights.linear(layer.ffn.linear_0, f"{name}.DenseReluDense.wi_0")
    weights.linear(layer.ffn.linear_0_noact, f"{name}.DenseReluDense.wi_1")
    weights.linear(layer.ffn.linear_1, f"{name}.DenseReluDense.wo")


def convert_bert(source: Path, target: Path) -> None:
    weights = _Checkpoint(source, *_ATTENTION)
    config = weights.config
    is_mpnet = config["model_type"] == "mpnet"
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
        relative_attention_bias=is_mpnet,
    )
    encoder.scale_embeddings = False
    weights.linear(encoder.embeddings[0], "embeddings.word_embeddings")
    positions = weights["embeddings.position_embeddings.weight"]
    if is_mpnet:
        # CTranslate2 adds no absolute positions to a model with relative ones, and MPNet has both.
        _quantise(encoder.embeddings[1], positions[_MPNET_FIRST_POSITION:].copy())
        (target / POSITIONS_AS_TYPES).touch()
    else:
        weights.linear(encoder.embeddings[1], "embeddings.token_type_embeddings")
        encoder.position_encodings.encodings = positions
    weights.norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for index, layer in _with_progress(list(enumerate(encoder.layer))):
        name, attention = f"encoder.layer.{index}", layer.self_attention
        *projections, output, norm = (
            f"{name}.attention.{part}" for part in _ATTENTION[config["model_type"]]
        )
        weights.linear(attention.linear[0], *projections)
        weights.linear(attention.linear[1], output)
        weights.norm(attention.layer_norm, norm)
        if is_mpnet:
            attention.relative_attention_bias = weights["encoder.relative_attention_bias.weight"]
            attention.relative_attention_max_distance = np.int32(_MPNET_MAX_DISTANCE)
        weights.linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
        weights.linear(layer.ffn.linear_1, f"{name}.output.dense")
        weights.norm(layer.ffn.layer_norm, f"{name}.output.LayerNorm")

    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary(weights.vocabulary)
    spec.config.unk_token = spec.config.bos_token = spec.config.eos_token = "0"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    _save(spec, target)
