"""NVFP4, Q1_0 and Q2_0 in `trivet quantize`, checked with the `gguf` package that llama.cpp brings."""

import numpy as np
import pytest
import torch
from model_folders import Gguf
from packed_models import newest_gguf, to_low_bits
from tiny_gguf import write_out

UP, DOWN = "blk.0.ffn_up.weight", "blk.0.ffn_down.weight"


def write_tensors(path, tensors, kind=None):
    writer = newest_gguf().gguf_writer.GGUFWriter(path, "llama")
    for name, data in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    write_out(writer)
    return path


def normal_weights():
    return np.random.default_rng(1).normal(0, 0.02, (1500, 256)).astype(np.float32)


@pytest.mark.parametrize("name", ["NVFP4", "Q1_0", "Q2_0"])
def test_random_blocks_decode_exactly_and_are_never_requantized(trivet, tmp_path, name):
    """NVFP4's scales take each of their 256 values 16 times on average."""
    gguf = newest_gguf()
    kind = gguf.constants.GGMLQuantizationType[name]
    blocks = np.random.default_rng(1).integers(
        0, 256, (2048, gguf.constants.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8
    )
    with np.errstate(invalid="ignore"):
        blocks = blocks[(abs(gguf.quants.dequantize(blocks, kind)) < 65504).all(axis=1)][:1024].reshape(4, -1)
    source = write_tensors(tmp_path / "in.gguf", {UP: blocks}, kind)
    trivet("quantize", source, tmp_path / "wide.gguf", "F32")
    np.testing.assert_array_equal(
        Gguf(tmp_path / "wide.gguf").weights[UP], gguf.quants.dequantize(blocks, kind)
    )
    trivet("quantize", source, tmp_path / "kept.gguf", "Q4_K_M")
    assert blocks.tobytes() in (tmp_path / "kept.gguf").read_bytes()


@pytest.mark.parametrize("name", ["Q1_0", "Q2_0"])
def test_only_matrices_that_lose_nothing_are_packed(trivet, tmp_path, name):
    gguf = newest_gguf()
    trained = to_low_bits(torch.from_numpy(normal_weights()), name).numpy()
    spoiled = trained.copy()
    spoiled[-1, -1] = spoiled[-1].max() / 3
    source = write_tensors(tmp_path / "in.gguf", {UP: trained, DOWN: spoiled})
    trivet("quantize", source, tmp_path / "out.gguf", name)
    theirs = gguf.quants.quantize(trained, gguf.constants.GGMLQuantizationType[name])
    assert theirs.tobytes() in (tmp_path / "out.gguf").read_bytes()

    trivet("quantize", tmp_path / "out.gguf", tmp_path / "wide.gguf", "F32")
    widened = Gguf(tmp_path / "wide.gguf").weights
    np.testing.assert_array_equal(widened[UP], trained)
    np.testing.assert_allclose(widened[DOWN], spoiled, rtol=0, atol=spoiled.max() / 127)


@pytest.mark.parametrize(("name", "word"), [("Q1_0", "binary"), ("Q2_0", "ternary")])
def test_an_ordinary_model_is_not_ruined(trivet, tmp_path, name, word):
    source = write_tensors(tmp_path / "in.gguf", {UP: normal_weights()})
    result = trivet("quantize", source, tmp_path / "out.gguf", name, check=False)
    assert result.returncode == 1
    assert f"no unpacked matrix of {word} weights" in result.stderr
    assert not (tmp_path / "out.gguf").exists()
