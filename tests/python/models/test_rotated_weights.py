"""Models whose weights are stored in a Walsh-Hadamard basis, against transformers on the plain weights."""

import json

import numpy as np
import pytest
import torch
from converted_models import add_mtp_block, convert_all
from gguf_variants import Contents
from model_folders import Gguf
from packed_models import llama_cpp_checkout
from random_models import Oracle, assert_close, build, change_weights, config_of, run_logits, several

ON_CPU = ["--device", "CPU"]
PREFIX = "prism.hadamard."
BLOCK = 64
SIZES = {"hidden_size": 128, "intermediate_size": 256}
EVERY_MATRIX = (
    "_proj.weight",
    "in_proj_qkv.weight",
    "in_proj_z.weight",
    "embed_tokens.weight",
    "lm_head.weight",
)
# For each: its model, whether it has signs, the endings of the rotated tensors, and the converter's options.
VARIANTS = {
    "tied": ("qwen35", True, EVERY_MATRIX, []),
    "fused": ("llama", True, EVERY_MATRIX, ["--fuse-qkv"]),
    "some": ("qwen3moe", False, ("q_proj.weight", "v_proj.weight", "lm_head.weight"), []),
}


def rotate(folder, has_signs, endings):
    """Multiplies the matrices by the signs and the transform, and writes the manifest that says so."""
    transform = torch.ones(1, 1)
    while len(transform) < BLOCK:
        transform = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), transform) / 2**0.5
    signs, records = {}, []

    def in_new_basis(weights):
        for name in [name for name in weights if name.endswith(endings)]:
            width = weights[name].shape[1]
            signs[width] = np.random.default_rng(width).choice([-1, 1] if has_signs else [1], width).tolist()
            blocks = (weights[name] * torch.tensor(signs[width])).reshape(-1, BLOCK)
            weights[name] = (blocks @ transform).reshape(-1, width)
            role = "inverse-after-lookup" if "embed_tokens" in name else "fold-before-matmul"
            records.append({"name": name, "axis": -1, "role": role})
        return weights

    change_weights(folder, in_new_basis)
    is_tied = json.loads((folder / "config.json").read_text())["tie_word_embeddings"]
    manifest = {
        "schema_version": 3 if is_tied else 2,
        "kind": "hadamard-weight-fold",
        "status": "requires-matching-runtime",
        "transform": {
            "name": "normalized-signed-sylvester-walsh-hadamard",
            "block_size": BLOCK,
            "sign_mode": "explicit" if has_signs else "identity",
        },
        "signs": signs,
        "tensors": records,
        "tied_output": is_tied,
    }
    (folder / "hadamard_packing.json").write_text(json.dumps(manifest))


@pytest.fixture(scope="module")
def oracles(tmp_path_factory):
    """Each folder has its model as `rotated.gguf`, from llama.cpp's converter."""
    checkout, root = llama_cpp_checkout(), tmp_path_factory.mktemp("rotated")
    made, commands = {}, []
    for variant, (name, has_signs, endings, options) in VARIANTS.items():
        folder = root / variant
        made[variant] = Oracle.of(build(config_of(name, **SIZES)), folder)
        if name == "qwen35":
            add_mtp_block(folder)
        rotate(folder, has_signs, endings)
        commands.append([folder, "--outfile", folder / "rotated.gguf", "--outtype", "f32", *options])
    convert_all(checkout, commands)
    return made


@pytest.fixture
def check(trivet, oracles, tmp_path):
    def run(variant, *flags, file=None):
        folder, tokens, expected = oracles[variant]
        assert_close(run_logits(trivet, file or folder / "rotated.gguf", tokens, tmp_path, *flags), expected)

    return run


def test_the_delta_nets_output_has_its_heads_in_another_order(oracles):
    assert Gguf(oracles["tied"].folder / "rotated.gguf").settings[PREFIX + "gdn_v_grouped"]


def test_a_prompt_on_each_device(check, device):
    check("tied", "--device", device)


def test_rotated_feed_forward_weights_stay_out_of_the_experts_kernels(check, device):
    check("fused", "--device", device, "--n-cpu-ffn", 2)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    "flags",
    [
        ON_CPU,
        [*ON_CPU, "-ub", 1],
        [*several("CPU", 2), "-ts", "1,1"],
        [*several("CPU", 2), "-sm", "row", "-ts", "1,1"],
    ],
    ids=["prompt", "decode", "layers", "rows"],
)
def test_rotated_weights_match_transformers(check, variant, flags):
    check(variant, *flags)


def test_quantize_keeps_the_rotation(trivet, oracles, check, tmp_path):
    trivet("quantize", oracles["fused"].folder / "rotated.gguf", tmp_path / "out.gguf", "F16")
    check("fused", *ON_CPU, file=tmp_path / "out.gguf")


def test_a_rotated_folder_is_refused_by_name(trivet, oracles):
    result = trivet("plan", "-m", oracles["fused"].folder, *ON_CPU, check=False)
    assert result.returncode == 1
    assert "hadamard_packing.json" in result.stderr


@pytest.mark.parametrize(
    ("variant", "changes", "message"),
    [
        (
            "some",
            {"weight_names": ["blk.0.ffn_down_exps.weight"]},
            "a list with 'blk.0.ffn_down_exps.weight'",
        ),
        ("some", {"weight_names": ["blk.9.attn_q.weight"]}, "'blk.9.attn_q.weight', which is missing"),
        ("some", {"inverse_weight_names": ["output.weight"]}, "inverse_weight_names is a list with"),
        ("some", {"version": 3}, "version is 3"),
        ("some", {"transform": "dct"}, "transform is dct"),
        ("some", {"axis": "output"}, "axis is output"),
        ("some", {"block_size": 48}, "block_size is 48"),
        ("some", {"block_size": 256}, "block_size does not divide"),
        ("some", {"sign_values": [1] * 128}, "the key prism.hadamard.sign_values"),
        ("some", {"permutation": [1, 0]}, "the key prism.hadamard.permutation"),
        ("some", {"tied_output": True}, "tied_output disagrees"),
        ("fused", {"sign_widths": [384]}, "sign_widths lacks the width"),
        ("fused", {"sign_widths": [128]}, "more signs than the widths"),
        ("fused", {"sign_widths": [128, 512]}, "512 twice, or without its signs"),
        ("fused", {"sign_values": [2] * 384}, "other than 1 and -1"),
        ("fused", {"weight_names": ["blk.0.ffn_up.weight"]}, "only one of blk.0.ffn_gate.weight and"),
    ],
)
def test_other_rotations_are_refused_by_name(trivet, oracles, tmp_path, variant, changes, message):
    path = oracles[variant].folder / "rotated.gguf"
    file = Contents(path)
    file.foreign_keys = {key: value for key, value in Gguf(path).settings.items() if key.startswith(PREFIX)}
    file.foreign_keys |= {PREFIX + key: value for key, value in changes.items()}
    result = trivet("plan", "-m", file.write(tmp_path / "changed.gguf"), *ON_CPU, check=False)
    assert result.returncode == 1
    assert message in result.stderr
