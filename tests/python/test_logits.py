"""Logits of small random F32 models against transformers. Needs no network and no pretrained model."""

import copy
from typing import NamedTuple

import numpy as np
import pytest
import torch
import transformers

TOLERANCE = 0.005
VOCABULARY = 333
TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=75).tolist()
PATHS = {"prefill": 512, "chunked": 20, "decode": 1}

COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
}


def rope(kind="default", theta=1e4, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **settings}}


# For each model: its family, its settings, and a change that an engine might make by ignoring one of them.
MODELS = {
    "llama": ("llama", {"num_key_value_heads": 4, "rms_norm_eps": 0.5}, {"rms_norm_eps": 1e-5}),
    "llama3": (
        "llama",
        {
            "hidden_size": 144,
            "num_attention_heads": 6,
            "tie_word_embeddings": True,
            **rope(
                "llama3",
                factor=8.0,
                low_freq_factor=1.0,
                high_freq_factor=4.0,
                original_max_position_embeddings=32,
            ),
        },
        rope(),
    ),
    "linear": ("llama", rope("linear", factor=4.0), rope()),
    "mistral": ("mistral", {"sliding_window": 24, "head_dim": 32}, {"sliding_window": None}),
    "qwen2": (
        "qwen2",
        {"hidden_size": 112, "num_attention_heads": 7, "num_key_value_heads": 1, **rope(theta=1e6)},
        rope(),
    ),
    "qwen3": ("qwen3", {"hidden_size": 96, "head_dim": 128, **rope(theta=1e6)}, rope()),
    "yarn": (
        "qwen3",
        {"head_dim": 64, **rope("yarn", factor=4.0, original_max_position_embeddings=64)},
        rope("yarn", factor=4.0, original_max_position_embeddings=64, attention_factor=1.0),
    ),
}


class Oracle(NamedTuple):
    folder: str
    logits: np.ndarray
    logits_if_ignored: np.ndarray


def random_model(family, settings):
    """Activations are of the order of 1 throughout, so that attention, norms and biases all matter."""
    config = transformers.AutoConfig.for_model(family, **copy.deepcopy({**COMMON, **settings}))
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager", dtype=torch.float32
    )
    generator = torch.Generator().manual_seed(1)
    for name, weights in model.requires_grad_(False).named_parameters():
        if "norm" in name:
            weights.uniform_(0.5, 1.7, generator=generator)
        elif "bias" in name or "embed" in name:
            weights.normal_(0, 0.5, generator=generator)
        else:
            weights.normal_(0, weights.shape[1] ** -0.5, generator=generator)
    return model.eval()


def logits_of(model):
    return model(torch.tensor([TOKENS])).logits[0].numpy()


def errors_by_token(actual, expected):
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.fixture(scope="module", params=MODELS)
def oracle(request, tmp_path_factory):
    family, settings, ignored = MODELS[request.param]
    model = random_model(family, settings)
    folder = tmp_path_factory.mktemp(request.param)
    model.save_pretrained(folder)
    return Oracle(str(folder), logits_of(model), logits_of(random_model(family, {**settings, **ignored})))


def test_an_ignored_setting_would_show(oracle):
    assert errors_by_token(oracle.logits_if_ignored, oracle.logits).max() > 10 * TOLERANCE


@pytest.mark.parametrize("path", PATHS)
def test_logits_match_transformers(trivet, oracle, device, path, tmp_path):
    output = tmp_path / "logits.npy"
    tokens = ",".join(map(str, TOKENS))
    trivet(
        "logits",
        "-m",
        oracle.folder,
        "--device",
        device,
        "-ub",
        PATHS[path],
        "--tokens",
        tokens,
        "-o",
        output,
    )
    logits = np.load(output)
    assert (logits.shape, logits.dtype) == (oracle.logits.shape, np.float32)
    errors = errors_by_token(logits, oracle.logits)
    print(f"relative L2 error of the worst token: {errors.max():.2e}")
    assert errors.max() < TOLERANCE, f"token {errors.argmax()} is the worst"
