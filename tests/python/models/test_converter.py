"""Files from llama.cpp's own converter, so that our writer and our reader cannot share a mistake."""

import os
from typing import NamedTuple

import gguf
import numpy as np
import pytest
from converted_models import (
    CONFIGS,
    RECENT,
    convert_all,
    save_deepseek,
    save_in_bf16,
    save_in_fp8,
    save_qwen4exp,
)
from model_folders import Gguf
from random_models import Oracle, assert_close, run_logits, save_in_mxfp4, several

ON_CPU = ["--device", "CPU"]
QKV, GATE_UP = ["--fuse-qkv"], ["--fuse-gate-up-exps"]
IN_PARTS = ["--split-max-tensors", "9", "--no-tensor-first-split"]
# Mixtures that the converter can fuse. For Qwen3-MoE, gpt-oss and Mixtral the option makes it fail.
FUSES_EXPERTS = ["qwen35moe"]


def options_of(name):
    """The converter's arguments for each file that is made of a model."""
    if name in RECENT:
        return {"default": [], "fused-f32": [*QKV, "--outtype", "f32"]}
    all_fused = QKV + GATE_UP if name in FUSES_EXPERTS else QKV
    options = {
        "default": [],
        "qkv": QKV,
        "fused-f16": [*all_fused, "--outtype", "f16"],
        "q8_0": ["--outtype", "q8_0"],
        "fused-q8_0-parts": [*all_fused, "--outtype", "q8_0", *IN_PARTS],
    }
    if name in FUSES_EXPERTS:
        options |= {"gate-up": GATE_UP, "fused-f32": [*all_fused, "--outtype", "f32"]}
    if name.startswith("qwen35"):
        options |= {"no-mtp": ["--no-mtp"], "mtp-alone": ["--mtp"]}
    if name in ("qwen3moe", "qwen35moe", "gpt-oss"):
        options["f32"] = ["--outtype", "f32"]
    return options


IN_Q8_0 = [name for name in CONFIGS if name not in RECENT]
OPTIONS = {name: options_of(name) for name in CONFIGS} | {
    "fp8": {"default": [], "fused-f16": [*QKV, "--outtype", "f16"]},
    "qwen4exp": {"f16": ["--outtype", "f16"], "fused-f32": [*QKV, *GATE_UP, "--outtype", "f32"]},
    "deepseek4": {"default": [], "fused": QKV + GATE_UP},
    "mxfp4": {"default": [], "fused": QKV + GATE_UP},
}
IN_FLOATS = [
    (name, variant)
    for name in [*CONFIGS, "fp8", "qwen4exp"]
    for variant in OPTIONS[name]
    if "q8_0" not in variant and variant not in ("mtp-alone", "f32")
]


class Converted(NamedTuple):
    oracles: dict

    def file(self, name, variant):
        """For a split model, this gives the last part."""
        return max((self.oracles[name].folder / variant).glob("*.gguf"))


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    checkout = os.environ.get("TRIVET_TEST_LLAMA_CPP")
    if not checkout:
        pytest.skip("TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source folder; scripts/test sets it")
    root = tmp_path_factory.mktemp("converted")
    oracles = {name: save_in_bf16(name, root / name) for name in CONFIGS}
    oracles |= {"fp8": save_in_fp8(root / "fp8"), "deepseek4": save_deepseek(root / "deepseek4")}
    oracles["qwen4exp"] = save_qwen4exp(root / "qwen4exp")
    oracles["mxfp4"] = Oracle.of(save_in_mxfp4(root / "mxfp4"), root / "unpacked")._replace(
        folder=root / "mxfp4"
    )
    commands = []
    for name, variants in OPTIONS.items():
        for variant, options in variants.items():
            (root / name / variant).mkdir()
            commands.append([root / name, "--outfile", root / name / variant / "model.gguf", *options])
    convert_all(checkout, commands)
    for stand_in in root.glob("*/tokenizer.json"):
        stand_in.unlink()
    return Converted(oracles)


@pytest.fixture
def logits(trivet, converted, tmp_path):
    """Runs a model's own prompt on one of its variants, or on another file."""

    def run(name, variant, *flags):
        file = converted.file(name, variant) if isinstance(variant, str) else variant
        return run_logits(trivet, file, converted.oracles[name].tokens, tmp_path, *(flags or ON_CPU))

    return run


@pytest.mark.parametrize(
    ("name", "variant", "tensor", "kind"),
    [
        ("qwen35", "default", "blk.0.attn_qkv_gate.weight", "BF16"),
        ("qwen35", "q8_0", "blk.0.ssm_beta_alpha.weight", "Q8_0"),
        ("qwen35", "qkv", "blk.1.attn_qkv.weight", "BF16"),
        ("qwen2", "qkv", "blk.0.attn_qkv.bias", "F32"),
        ("qwen35moe", "fused-f16", "blk.0.ffn_gate_up_exps.weight", "F16"),
        ("fp8", "fused-f16", "blk.0.attn_k.k_scale", "F32"),
        ("qwen4exp", "f16", "blk.0.hc_attn_down_inject.weight", "F16"),
        ("deepseek4", "default", "blk.3.exp_probs_b_vl.bias", "F32"),
    ],
)
def test_the_files_have_the_layouts_under_test(converted, name, variant, tensor, kind):
    tensors = gguf.GGUFReader(converted.file(name, variant)).tensors
    assert {stored.name: stored.tensor_type.name for stored in tensors}[tensor] == kind


def test_the_converter_keeps_fp8_with_its_scales(converted):
    """The `gguf` package of the tests cannot read that type."""
    file = converted.file("fp8", "default")
    assert b"blk.0.ffn_up_exps.scale" in file.read_bytes()
    assert file.stat().st_size < 0.7 * converted.file("fp8", "fused-f16").stat().st_size


@pytest.mark.parametrize(("name", "variant"), IN_FLOATS)
def test_float_files_match_transformers(converted, logits, name, variant):
    assert_close(logits(name, variant), converted.oracles[name].logits)


@pytest.mark.parametrize("name", IN_Q8_0)
def test_fusing_and_splitting_change_no_bit_of_quantized_logits(logits, name):
    np.testing.assert_array_equal(logits(name, "fused-q8_0-parts"), logits(name, "q8_0"))


@pytest.mark.parametrize(
    ("name", "variant"),
    [(name, "fused-q8_0-parts") for name in IN_Q8_0]
    + [(name, variant) for name in ("deepseek4", "mxfp4") for variant in OPTIONS[name]]
    + [("fp8", "default")],
)
def test_quantized_files_match_transformers_in_f32(trivet, converted, logits, tmp_path, name, variant):
    """Kernels for quantized weights round activations to 8 bits, which alone exceeds the tolerance."""
    trivet("quantize", converted.file(name, variant), tmp_path / "f32.gguf", "F32")
    assert_close(logits(name, tmp_path / "f32.gguf"), converted.oracles[name].logits)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_row_split_cuts_fused_tensors(converted, logits, name):
    flags = [*several("CPU", 2), "-sm", "row", "-ts", "1,1"]
    assert_close(
        logits(name, "fused-f32" if name in RECENT else "fused-f16", *flags), converted.oracles[name].logits
    )


def test_fused_experts_may_stay_on_the_host(converted, logits, device):
    actual = logits("qwen35moe", "fused-f32", "--device", device, "--cpu-moe")
    assert_close(actual, converted.oracles["qwen35moe"].logits)


@pytest.mark.parametrize("name", ["qwen35", "qwen35moe"])
def test_an_mtp_block_alone_is_refused_by_name(trivet, converted, name):
    result = trivet("plan", "-m", converted.file(name, "mtp-alone"), *ON_CPU, check=False)
    assert result.returncode == 1
    assert "holds only a model's multi-token prediction" in result.stderr


@pytest.mark.parametrize("name", [name for name in CONFIGS if "f32" in OPTIONS[name]])
def test_quantize_writes_the_converters_tensors(trivet, converted, tmp_path, name):
    trivet("quantize", converted.oracles[name].folder, tmp_path / "ours.gguf", "F32")
    ours, theirs = Gguf(tmp_path / "ours.gguf"), Gguf(converted.file(name, "f32"))
    layers = ours.settings[f"{ours.settings['general.architecture']}.block_count"]
    assert ours.types == {name: kind for name, kind in theirs.types.items() if f"blk.{layers}." not in name}
    for name, values in ours.weights.items():
        # Only the exponential in `ssm_a` may round differently.
        np.testing.assert_allclose(
            values, theirs.weights[name], rtol=2e-7 * name.endswith("ssm_a"), err_msg=name
        )


@pytest.mark.parametrize("name", [*RECENT, "qwen4exp"])
def test_a_folder_as_published_matches_transformers(converted, logits, name):
    assert_close(logits(name, converted.oracles[name].folder), converted.oracles[name].logits)


@pytest.mark.parametrize("name", RECENT)
def test_quantize_keeps_the_converters_names_and_shapes(trivet, converted, logits, tmp_path, name):
    trivet("quantize", converted.oracles[name].folder, tmp_path / "ours.gguf", "F32")
    ours, theirs = Gguf(tmp_path / "ours.gguf"), Gguf(converted.file(name, "default"))
    layers = ours.settings[f"{ours.settings['general.architecture']}.block_count"]
    assert {n: w.squeeze().shape for n, w in ours.weights.items()} == {
        n: w.squeeze().shape for n, w in theirs.weights.items() if f"blk.{layers}." not in n
    }
    assert_close(logits(name, tmp_path / "ours.gguf"), converted.oracles[name].logits)


def test_mxfp4_experts_equal_the_converters(trivet, converted, tmp_path):
    trivet("quantize", converted.oracles["mxfp4"].folder, tmp_path / "ours.gguf", "Q8_0")
    ours, theirs = Gguf(tmp_path / "ours.gguf"), Gguf(converted.file("mxfp4", "default"))
    packed = [name for name, kind in theirs.types.items() if kind == "MXFP4"]
    assert len(packed) == 9
    for name in packed:
        assert ours.types[name] == "MXFP4"
        np.testing.assert_array_equal(ours.weights[name], theirs.weights[name], name)
