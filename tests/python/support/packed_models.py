"""Small random checkpoints whose weights lie exactly on the grids of NVFP4, Q1_0 and Q2_0."""

import functools
import importlib
import os
import sys
import types

import pytest
import torch
from converted_models import FP4_LEVELS, FP8_LARGEST, reloaded
from random_models import Oracle, build, change_config, change_weights, choose_tokens, logits_of


def llama_cpp_checkout():
    checkout = os.environ.get("TRIVET_TEST_LLAMA_CPP")
    if not checkout:
        pytest.skip("TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source folder; scripts/test sets it")
    return checkout


@functools.cache
def newest_gguf():
    """The codecs and writer of llama.cpp's own `gguf` package. The published one lacks Q1_0 and Q2_0."""
    package = types.ModuleType("newest_gguf")
    package.__path__ = [f"{llama_cpp_checkout()}/gguf-py/gguf"]
    sys.modules[package.__name__] = package
    for module in ("constants", "quants", "gguf_writer"):
        importlib.import_module(f".{module}", package.__name__)
    return package


def to_low_bits(weights, kind):
    """Keeps the signs, and for Q2_0 the small weights as zeros. Each block gets one F16 magnitude."""
    blocks = weights.reshape(-1, 128 if kind == "Q1_0" else 64)
    size = blocks.abs().mean(1, keepdim=True)
    signs = blocks.sign() if kind == "Q1_0" else blocks.sign() * (blocks.abs() > size / 2)
    return (signs * (1.25 * size).half()).reshape(weights.shape)


def to_nvfp4(weights):
    """ModelOpt's tensors for a matrix, by the endings of their names, and the weights that they stand for."""
    groups = weights.reshape(len(weights), -1, 16)
    tensor_scale = weights.abs().max() / (6 * FP8_LARGEST)
    scales = (groups.abs().amax(2) / 6 / tensor_scale).clamp(max=FP8_LARGEST).to(torch.float8_e4m3fn)
    steps = scales.float()[..., None] * tensor_scale
    codes = ((groups / steps)[..., None] - FP4_LEVELS).abs().argmin(-1)
    in_rows = codes.reshape(weights.shape)
    stored = {
        "weight": (in_rows[:, ::2] | in_rows[:, 1::2] << 4).byte(),
        "weight_scale": scales,
        "weight_scale_2": tensor_scale,
        "input_scale": torch.tensor(0.03),
    }
    return stored, (FP4_LEVELS[codes] * steps).reshape(weights.shape)


def save_in_nvfp4(config, folder):
    """As ModelOpt saves a model: each matrix and each expert has a scale of its own."""
    packed, stacked = {}, set()

    def pack(module, matrix):
        stored, rounded = to_nvfp4(matrix)
        packed.update({f"{module}.{ending}": tensor for ending, tensor in stored.items()})
        matrix.copy_(rounded)

    def round_to_nvfp4(weights):
        for name, tensor in weights.items():
            module, last = name.rsplit(".", 1)
            if name.endswith(("_proj.weight", "lm_head.weight")):
                pack(module, tensor)
            elif module.endswith(".experts"):
                # transformers saves Gemma 4's experts stacked, and ModelOpt one by one.
                stacked.add(name)
                parts = last.split("_")[:-1]
                for expert, matrices in enumerate(tensor):
                    for part, matrix in zip(parts, matrices.chunk(len(parts)), strict=True):
                        pack(f"{module}.{expert}.{part}_proj", matrix)
        return weights

    build(config).save_pretrained(folder)
    change_weights(folder, round_to_nvfp4)
    model = reloaded(folder)
    tokens = choose_tokens(model)
    oracle = Oracle(folder, tokens, logits_of(model, tokens))
    change_weights(
        folder, lambda weights: {name: weights[name] for name in weights.keys() - stacked} | packed
    )
    change_config(folder, {"quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"}})
    return oracle


def save_in_low_bits(config, kind, folder):
    """Unpacked, with the embedding and the experts too. The routers stay as they are."""
    model = build(config)
    for name, weights in model.named_parameters():
        if weights.ndim > 1 and not name.endswith("mlp.gate.weight"):
            weights.copy_(to_low_bits(weights, kind))
    return Oracle.of(model, folder)
