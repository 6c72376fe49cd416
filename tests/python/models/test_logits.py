"""Logits of small random F32 models against transformers. Needs no network and no pretrained model."""

import functools

import numpy as np
import pytest
import torch
from random_models import (
    MODELS,
    TOLERANCE,
    Oracle,
    assert_close,
    build,
    config_of,
    errors_by_token,
    logits_of,
    run_logits,
    several,
)

PATHS = {"prefill": 512, "chunked": 20, "decode": 1}
# Those left out only vary the settings of an architecture that is there.
ONE_OF_EACH_ARCHITECTURE = [
    n
    for n in MODELS
    if n not in ("llama", "linear", "mistral", "yarn", "gemma3-tuned", "gemma4-unified", "granite-micro")
]


@pytest.fixture(scope="module")
def oracle_of(tmp_path_factory):
    return functools.cache(lambda name: Oracle.of(build(config_of(name)), tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", MODELS)
def test_an_ignored_setting_would_show(oracle_of, name):
    oracle = oracle_of(name)
    if_ignored = logits_of(build(config_of(name, **MODELS[name][2])), oracle.tokens)
    assert errors_by_token(if_ignored, oracle.logits).max() > 10 * TOLERANCE


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", MODELS)
def test_logits_match_transformers(trivet, oracle_of, name, device, path, tmp_path):
    folder, tokens, expected = oracle_of(name)
    assert_close(
        run_logits(trivet, folder, tokens, tmp_path, "--device", device, "-ub", PATHS[path]), expected
    )


@pytest.mark.parametrize("name", ["llama3", "qwen35moe", "gemma3-tuned"])
def test_hidden_states_match_transformers(trivet, oracle_of, name, device, tmp_path):
    folder, tokens, _ = oracle_of(name)
    expected = build(config_of(name)).model(torch.tensor([tokens]), use_cache=False).last_hidden_state[0]
    actual = run_logits(trivet, folder, tokens, tmp_path, "--device", device, "--hidden-states", "-ub", 139)
    assert_close(actual, expected.numpy())


@pytest.mark.parametrize("mode", ["layer", "row"])
@pytest.mark.parametrize("name", ONE_OF_EACH_ARCHITECTURE)
def test_splits_match_transformers(trivet, oracle_of, name, device, mode, tmp_path):
    folder, tokens, expected = oracle_of(name)
    # The last step has one token, and so takes the decode path.
    flags = [*several(device, 2), "-sm", mode, "-ts", "1,1", "-ub", 69]
    assert_close(run_logits(trivet, folder, tokens[:139], tmp_path, *flags), expected[:139])


@pytest.mark.parametrize(
    "name", ["qwen35", "qwen35moe", "gpt-oss", "gemma3", "gemma4", "gemma4-moe", "nemotron3", "lfm2", "glm"]
)
def test_a_row_split_may_leave_a_device_without_heads(trivet, oracle_of, name, tmp_path):
    folder, tokens, expected = oracle_of(name)
    flags = [*several("CPU", 4), "-sm", "row", "-ts", "1,20,9,1"]
    assert_close(run_logits(trivet, folder, tokens, tmp_path, *flags), expected)


@pytest.mark.parametrize("key_heads", [3, 4])
def test_a_row_split_cuts_a_delta_net_between_blocks(trivet, key_heads, tmp_path):
    """A block of Q4_K spans two heads, so four key heads can be halved and three cannot be cut."""
    heads = {
        "linear_num_key_heads": key_heads,
        "linear_num_value_heads": 2 * key_heads,
        "linear_value_head_dim": 128,
    }
    folder, tokens, exact = Oracle.of(build(config_of("qwen35", **heads)), tmp_path / "m")
    file = tmp_path / "m.gguf"
    trivet("quantize", folder, file, "Q4_K_M")
    whole = run_logits(trivet, file, tokens, tmp_path, "--device", "CPU")
    split = run_logits(trivet, file, tokens, tmp_path, *several("CPU", 2), "-sm", "row")
    # Both round activations to 8 bits, which costs far less than the weights' 4 and 5 bits do.
    assert np.median(errors_by_token(split, whole)) < np.median(errors_by_token(whole, exact)) / 4
