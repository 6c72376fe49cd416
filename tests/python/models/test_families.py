"""What is particular to some families: shared caches, LongRoPE, host memory, batches and refusals."""

import functools
import json
import shutil

import numpy as np
import pytest
from random_models import (
    Oracle,
    assert_close,
    build,
    change_config,
    change_weights,
    config_of,
    errors_by_token,
    logits_of,
    run_logits,
    several,
)
from serving import serve
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

ON_CPU = ["--device", "CPU"]


@pytest.fixture(scope="module")
def oracle_of(tmp_path_factory):
    return functools.cache(lambda name: Oracle.of(build(config_of(name)), tmp_path_factory.mktemp(name)))


@pytest.fixture
def copy_of(oracle_of, tmp_path):
    return lambda name: shutil.copytree(oracle_of(name).folder, tmp_path / "copy")


@pytest.mark.parametrize("shares", ["1,1", "2,1", "5,1", "1,1,1"])
def test_a_layer_split_keeps_layers_that_share_a_cache_together(trivet, oracle_of, shares, tmp_path):
    """The last four of the six layers cannot be parted."""
    folder, tokens, expected = oracle_of("gemma4")
    flags = [*several("CPU", shares.count(",") + 1), "-sm", "layer", "-ts", shares]
    assert_close(run_logits(trivet, folder, tokens, tmp_path, *flags), expected)


@pytest.mark.parametrize("layers", [3, 5])
def test_so_does_a_split_between_a_device_and_the_cpu(trivet, oracle_of, device, layers, tmp_path):
    folder, tokens, expected = oracle_of("gemma4")
    assert_close(run_logits(trivet, folder, tokens, tmp_path, "--device", device, "-ngl", layers), expected)


def test_a_layer_that_shares_a_cache_may_keep_unused_keys_and_values(trivet, oracle_of, copy_of, tmp_path):
    _, tokens, expected = oracle_of("gemma4")
    folder = copy_of("gemma4")
    unused = [f"self_attn.{part}.weight" for part in ("k_proj", "v_proj", "k_norm")]
    change_weights(folder, lambda w: w | {f"model.layers.4.{n}": w[f"model.layers.0.{n}"] for n in unused})
    assert_close(run_logits(trivet, folder, tokens, tmp_path, *ON_CPU), expected)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("gemma4-moe", ["--cpu-moe"]),
        ("gemma4-moe", ["--cpu-moe", "--moe-cache-mib", 1]),
        ("nemotron3", ["--cpu-moe"]),
        ("nemotron3", ["--cpu-moe", "--moe-cache-mib", 1]),
        ("qwen4exp", ["--cpu-moe", "--moe-cache-mib", 1]),
        ("nemotron3-latent", ["--cpu-moe"]),
        ("nemotron3-latent", ["--cpu-moe", "--moe-cache-mib", 1]),
        ("nemotron-h", ["--n-cpu-ffn", 4]),
        ("glm", ["--cpu-moe"]),
    ],
)
def test_weights_may_stay_on_the_host(trivet, oracle_of, name, flags, device, tmp_path):
    folder, tokens, expected = oracle_of(name)
    actual = run_logits(trivet, folder, tokens[:139], tmp_path, "--device", device, "-ub", 69, *flags)
    assert_close(actual, expected[:139])


@pytest.mark.parametrize(
    "name", ["gemma4", "gemma4-moe", "mistral3", "muse-glimmer", "nemotron3", "lfm2", "qwen4exp", "glm"]
)
def test_requests_in_one_batch_get_what_each_gets_alone(trivet, oracle_of, copy_of, name):
    folder = copy_of(name)
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    tokens = oracle_of(name).tokens
    prompts = [tokens[:70], tokens[70:73], tokens[80:120]]

    def log_probabilities(asked):
        body = {"prompt": asked, "max_tokens": 6, "temperature": 0, "logprobs": 1, "cache_prompt": False}
        choices = server.ask("/v1/completions", body | {"ignore_eos": True}).json()["choices"]
        return [choice["logprobs"]["token_logprobs"] for choice in choices]

    with serve(trivet, folder, "-np", 3, "-ub", 32) as server:
        together = log_probabilities(prompts)
        alone = [log_probabilities(prompt)[0] for prompt in prompts]
    assert np.shape(together) == (3, 6)
    np.testing.assert_allclose(together, alone, atol=0.01)


def test_a_text_starts_with_bos_even_if_gemma_4s_folder_asks_for_none(trivet, copy_of):
    folder = copy_of("gemma4")
    tokenizer = Tokenizer(models.BPE({"a": 0, "▁": 1}, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.add_special_tokens(["<bos>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<bos>", "add_bos_token": False}))
    assert json.loads(trivet("tokenize", "-m", folder, "-p", "a a").stdout) == [2, 0, 1, 0]


def test_per_layer_embeddings_leave_a_small_gpu_before_any_layer_does(trivet, tmp_path):
    """The table takes 48 MiB, and the rest of the model a tenth of that."""
    sizes = {"vocab_size": 8192, "vocab_size_per_layer_input": 8192, "hidden_size_per_layer_input": 256}
    build(config_of("gemma4", **sizes)).save_pretrained(tmp_path)
    result = trivet("plan", "-m", tmp_path, "--vram", "40M", "-c", 256, "-ub", 8)
    assert "the embedding table stays on the host" in result.stdout + result.stderr


def test_longrope_takes_its_short_factors_within_the_original_context(trivet, oracle_of, tmp_path):
    folder, tokens, with_long_factors = oracle_of("phi3")
    expected = logits_of(build(config_of("phi3")), tokens[:60])
    assert errors_by_token(expected, with_long_factors[:60]).max() > 0.05
    assert_close(run_logits(trivet, folder, tokens[:60], tmp_path, *ON_CPU, "-c", 64), expected)


def test_a_mistral_small_folder_is_read_as_its_text_model(trivet, tmp_path):
    folder, tokens, expected = Oracle.of(build(config_of("mistral", sliding_window=None)), tmp_path / "small")
    text = json.loads((folder / "config.json").read_text())
    whole = {"architectures": ["Mistral3ForConditionalGeneration"], "text_config": text}
    (folder / "config.json").write_text(json.dumps(whole))
    change_weights(folder, lambda weights: {f"language_model.{name}": w for name, w in weights.items()})
    assert_close(run_logits(trivet, folder, tokens, tmp_path, *ON_CPU), expected)


@pytest.mark.parametrize("name", ["gemma4", "gemma4-moe", "nemotron3", "lfm2", "phi3", "qwen4exp", "glm"])
def test_quantized_files_run_as_their_weights_in_f32(trivet, oracle_of, name, tmp_path):
    folder, tokens, exact = oracle_of(name)
    trivet("quantize", folder, tmp_path / "q.gguf", "Q4_0")
    trivet("quantize", tmp_path / "q.gguf", tmp_path / "f32.gguf", "F32")
    quantized, widened = (
        run_logits(trivet, tmp_path / file, tokens, tmp_path, *ON_CPU) for file in ("q.gguf", "f32.gguf")
    )
    # The kernels round activations to 8 bits, which costs far less than the weights' 4 bits do.
    assert np.median(errors_by_token(quantized, widened)) < np.median(errors_by_token(widened, exact)) / 4


@pytest.mark.parametrize(
    ("name", "changes", "complaint"),
    [
        ("gemma4", {"use_bidirectional_attention": "all"}, "only causal models"),
        ("gemma4", {"num_kv_shared_layers": 5}, "no cache of its kind"),
        ("gemma4", {"per_layer_config": {"1": {"head_dim": 128}}}, "must have the same heads"),
        ("glm", {"rope_interleave": False}, "rope_interleave"),
        ("glm", {"mlp_layer_types": ["sparse", "dense", "sparse"]}, "dense layers to come first"),
        ("nemotron3", {"time_step_limit": [0.0, 1.0]}, "does not limit the time step"),
        ("nemotron3", {"n_group": 2}, "some groups of experts"),
        ("granite-hybrid", {"mamba_n_groups": 2}, "mamba_n_groups"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(trivet, copy_of, name, changes, complaint):
    folder = copy_of(name)
    change_config(folder, changes)
    result = trivet("plan", "-m", folder, *ON_CPU, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr
