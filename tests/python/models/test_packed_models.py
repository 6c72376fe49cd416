"""Whole models in NVFP4, Q1_0 and Q2_0, against transformers on the weights that they stand for."""

import json

import numpy as np
import pytest
from converted_models import convert_all, write_config_as_published
from packed_models import llama_cpp_checkout, save_in_low_bits, save_in_nvfp4
from random_models import VOCABULARY, assert_close, config_of, errors_by_token, run_logits, several

ON_CPU = ["--device", "CPU"]
SIZES = {"hidden_size": 128, "intermediate_size": 256, "moe_intermediate_size": 128}
MODELS = ["NVFP4", "NVFP4-gemma4", "Q1_0", "Q2_0"]


@pytest.fixture(scope="module")
def oracles(trivet, tmp_path_factory):
    """Each folder has its model as `packed.gguf`. llama.cpp's converter writes those in NVFP4."""
    checkout, root = llama_cpp_checkout(), tmp_path_factory.mktemp("packed")
    qwen = config_of("qwen3moe", head_dim=64, **SIZES)
    made = {
        "NVFP4": save_in_nvfp4(qwen, root / "NVFP4"),
        "NVFP4-gemma4": save_in_nvfp4(config_of("gemma4-moe", **SIZES), root / "NVFP4-gemma4"),
    }
    write_config_as_published("gemma4-moe", root / "NVFP4-gemma4")
    tokenizer = {"model": {"vocab": list(range(VOCABULARY))}, "added_tokens": []}
    (root / "NVFP4-gemma4/tokenizer.json").write_text(json.dumps(tokenizer))
    convert_all(
        checkout,
        [[root / name, "--outfile", root / name / "packed.gguf", "--outtype", "f32"] for name in made],
    )
    for kind in ("Q1_0", "Q2_0"):
        made[kind] = save_in_low_bits(qwen, kind, root / kind)
        trivet("quantize", root / kind, root / kind / "packed.gguf", kind)
    return made


def assert_close_in_8_bits(actual, expected):
    """Rounding its input to 8 bits moves a product by 0.6%, and a token passes through up to 25 of them. The
    median leaves out the tokens for which that changes an expert."""
    error = np.median(errors_by_token(actual, expected))
    print(f"relative L2 error of the median token: {error:.2e}")
    assert error < 0.006 * 25**0.5


@pytest.mark.parametrize("name", MODELS)
def test_widened_weights_match_transformers(trivet, oracles, tmp_path, name):
    folder, tokens, expected = oracles[name]
    trivet("quantize", folder / "packed.gguf", tmp_path / "wide.gguf", "F32")
    assert (folder / "packed.gguf").stat().st_size < (tmp_path / "wide.gguf").stat().st_size / 5
    assert_close(run_logits(trivet, tmp_path / "wide.gguf", tokens, tmp_path, *ON_CPU), expected)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "flags", [ON_CPU, [*ON_CPU, "-ub", 1], [*several("CPU", 2), "-sm", "row", "-ts", "1,1"]], ids=str
)
def test_packed_weights_match_transformers(trivet, oracles, tmp_path, name, flags):
    folder, tokens, expected = oracles[name]
    assert_close_in_8_bits(run_logits(trivet, folder / "packed.gguf", tokens, tmp_path, *flags), expected)


@pytest.mark.parametrize("name", ["NVFP4", "Q1_0"])
def test_packed_experts_may_stay_on_the_host(trivet, oracles, tmp_path, device, name):
    folder, tokens, expected = oracles[name]
    flags = ["--device", device, "--cpu-moe"]
    assert_close_in_8_bits(run_logits(trivet, folder / "packed.gguf", tokens, tmp_path, *flags), expected)


def test_a_folder_in_nvfp4_is_refused_by_name(trivet, oracles):
    result = trivet("plan", "-m", oracles["NVFP4"].folder, *ON_CPU, check=False)
    assert result.returncode == 1
    assert "quant_method" in result.stderr
