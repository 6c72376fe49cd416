"""`trivet quantize`, checked with the `gguf` package."""

import gguf
import numpy as np
import pytest
from model_folders import Gguf, random_weights, write_folder
from tiny_gguf import write_out

UP, DOWN, OUTPUT = "blk.0.ffn_up.weight", "blk.0.ffn_down.weight", "output.weight"
FORMATS = """F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K MXFP4 IQ4_NL IQ4_XS
    IQ3_S IQ3_XXS IQ2_S IQ2_XS IQ2_XXS IQ1_M IQ1_S"""


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "model")


def write_gguf(path, data, raw_type=None, name=UP, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_custom_alignment(256)
    writer.add_uint16("test.small", 3)
    writer.add_array("test.flags", [True, False])
    writer.add_tensor(name, data, raw_dtype=raw_type)
    write_out(writer)
    return path


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=np.float64)))


@pytest.mark.parametrize("name", FORMATS.split())
def test_random_blocks_decode_exactly_as_in_the_gguf_package(trivet, tmp_path, name):
    """1,024 blocks pick each point of the largest codebook 16 times on average."""
    kind = gguf.GGMLQuantizationType[name]
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(1).integers(0, 256, (4096, block_bytes), dtype=np.uint8)
    with np.errstate(invalid="ignore", over="ignore"):
        blocks = blocks[np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)][:1024].reshape(4, -1)
    trivet("quantize", write_gguf(tmp_path / "no-extension", blocks, kind), tmp_path / "out.gguf", "F32")
    found = Gguf(tmp_path / "out.gguf").weights[UP]
    assert found.shape == (4, 256 * block_weights)
    np.testing.assert_array_equal(found, gguf.dequantize(blocks, kind))


@pytest.mark.parametrize(
    ("recipe", "types", "bits"),
    [
        ("Q4_0", ("Q4_0", "Q4_0", "Q6_K"), 4),
        ("q4_k_m", ("Q4_K", "Q5_0", "Q6_K"), 4),
        ("Q4_1", ("Q4_1", "Q4_1", "Q6_K"), 4),
        ("IQ4_NL", ("IQ4_NL", "IQ4_NL", "Q6_K"), 4),
        ("IQ4_XS", ("IQ4_XS", "IQ4_NL", "Q6_K"), 4),
        ("Q5_0", ("Q5_0", "Q5_0", "Q6_K"), 5),
        ("Q5_1", ("Q5_1", "Q5_1", "Q6_K"), 5),
        ("Q5_K_M", ("Q5_K", "Q5_1", "Q6_K"), 5),
        ("Q6_K", ("Q6_K", "Q8_0", "Q6_K"), 6),
        ("Q8_0", ("Q8_0", "Q8_0", "Q8_0"), 8),
        ("BF16", ("BF16", "BF16", "BF16"), 9),
        ("F16", ("F16", "F16", "F16"), 12),
    ],
)
def test_recipes(trivet, folder, tmp_path, recipe, types, bits):
    trivet("quantize", folder, tmp_path / "exact.gguf", "F32")
    trivet("quantize", folder, tmp_path / "out.gguf", recipe)
    exact, model = Gguf(tmp_path / "exact.gguf"), Gguf(tmp_path / "out.gguf")
    assert (model.types[UP], model.types[DOWN], model.types[OUTPUT]) == types
    assert model.types["output_norm.weight"] == model.types["blk.0.attn_q.bias"] == "F32"
    assert model.settings["general.file_type"] == gguf.LlamaFileType[f"MOSTLY_{recipe.upper()}"]
    # Rounding to a grid that spans 2.5 deviations either way.
    limit = 5 / 2**bits / np.sqrt(12)
    for name, weights in exact.weights.items():
        assert rms(model.weights[name] - weights) <= limit * rms(weights), name


@pytest.mark.parametrize("recipe", ["Q4_0", "Q4_1", "Q5_1", "Q8_0", "MXFP4"])
def test_error_is_below_the_gguf_packages(trivet, folder, tmp_path, recipe):
    weights = random_weights()["model.layers.0.mlp.up_proj.weight"].astype(np.float32)
    kind = gguf.GGMLQuantizationType[recipe]
    trivet("quantize", folder, tmp_path / "out.gguf", recipe)
    theirs = gguf.dequantize(gguf.quantize(weights, kind), kind)
    assert rms(Gguf(tmp_path / "out.gguf").weights[UP] - weights) < rms(theirs - weights)


def test_experts_become_mxfp4_and_then_stay_as_they_are(trivet, tmp_path):
    name = "blk.0.ffn_up_exps.weight"
    weights = np.random.default_rng(1).normal(size=(3, 5, 96)).astype(np.float32)
    trivet("quantize", write_gguf(tmp_path / "in.gguf", weights, name=name), tmp_path / "1.gguf", "MXFP4_MOE")
    trivet("quantize", tmp_path / "1.gguf", tmp_path / "2.gguf", "Q4_K_M")
    first, second = Gguf(tmp_path / "1.gguf"), Gguf(tmp_path / "2.gguf")
    assert first.types[name] == second.types[name] == "MXFP4"
    assert rms(first.weights[name] - weights) < 0.125
    np.testing.assert_array_equal(first.weights[name], second.weights[name])


def test_a_table_of_indices_is_copied(trivet, tmp_path):
    table = np.arange(0, 2**31 - 1, 2**25 + 1, dtype=np.int32).reshape(2, 32)
    source = write_gguf(tmp_path / "in.gguf", table, name="blk.0.ffn_gate_tid2eid.weight")
    trivet("quantize", source, tmp_path / "out.gguf", "Q8_0")
    (tensor,) = gguf.GGUFReader(tmp_path / "out.gguf").tensors
    np.testing.assert_array_equal(tensor.data, table, strict=True)


def test_threads_do_not_change_the_bytes(trivet, tmp_path):
    weights = np.random.default_rng(1).normal(size=(5001, 256)).astype(np.float32)
    source = write_gguf(tmp_path / "in.gguf", weights)
    for threads in (1, 3):
        trivet("quantize", source, tmp_path / f"{threads}.gguf", "Q4_K_M", "-t", threads)
    assert (tmp_path / "1.gguf").read_bytes() == (tmp_path / "3.gguf").read_bytes()
    assert rms(Gguf(tmp_path / "1.gguf").weights[UP] - weights) < 0.08


def test_metadata_keeps_its_types(trivet, tmp_path):
    source = write_gguf(tmp_path / "in.gguf", np.ones((2, 32), np.float32))
    trivet("quantize", source, tmp_path / "out.gguf", "Q8_0")
    before, after = (gguf.GGUFReader(path).fields for path in (source, tmp_path / "out.gguf"))
    for key in ("test.small", "test.flags", "general.architecture"):
        assert (after[key].types, after[key].contents()) == (before[key].types, before[key].contents())


def test_a_big_endian_file_is_named(trivet, tmp_path):
    source = write_gguf(tmp_path / "in.gguf", np.ones((2, 32), np.float32), endianess=gguf.GGUFEndian.BIG)
    assert "big-endian" in trivet("quantize", source, tmp_path / "out.gguf", "F16", check=False).stderr


def test_requantizing_warns(trivet, folder, tmp_path):
    assert "warning" not in trivet("quantize", folder, tmp_path / "8.gguf", "Q8_0").stderr
    assert "already quantized" in trivet("quantize", tmp_path / "8.gguf", tmp_path / "4.gguf", "Q4_0").stderr


def test_an_unknown_type_is_wrong_usage(trivet, folder, tmp_path):
    result = trivet("quantize", folder, tmp_path / "out.gguf", "IQ2_XS", check=False)
    assert result.returncode == 2
    assert "Q4_K_M" in result.stderr


@pytest.mark.parametrize(
    ("weight", "message"), [(np.nan, "damaged"), (-np.inf, "damaged"), (1e9, "too large")]
)
def test_impossible_weights_leave_the_old_output(trivet, tmp_path, weight, message):
    weights = np.ones((2, 32), np.float32)
    weights[1, 5] = weight
    output = tmp_path / "out.gguf"
    output.write_text("old")
    error = trivet("quantize", write_gguf(tmp_path / "in.gguf", weights), output, "Q8_0", check=False).stderr
    assert UP in error
    assert message in error
    assert output.read_text() == "old"
