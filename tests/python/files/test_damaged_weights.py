"""Files that have zeros in place of weights, or that change while they are read."""

import os
import subprocess

import c_api
import gguf
import numpy as np
import pytest
from model_folders import HIDDEN, random_weights, write_folder
from tiny_gguf import VOCABULARY, WIDTH, add_tokenizer, finish_file, random_tensors, start_file, write_out

MIB = 1 << 20
WORDS = [b"w%d" % number for number in range(3 * MIB // (4 * WIDTH))]
CPU = ("--device", "CPU", "-t", 1)


def weights(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)


def write_llama(path, padding=0):
    """Its embedding and output matrices have 3 MiB for words, and then `padding` rows of zeros."""
    writer = start_file(path)
    add_tokenizer(writer, None, WORDS)
    tensors = random_tensors(b"")
    del tensors["output.bias"], tensors["output.weight"]
    for name in ("token_embd.weight", "output.weight"):
        tensors[name] = np.vstack([weights(VOCABULARY + len(WORDS), WIDTH), np.zeros((padding, WIDTH))])
    finish_file(writer, tensors)
    return path


def write_tensors(path, tensors, kind=gguf.GGMLQuantizationType.F32, words=None):
    """No model, but enough for `quantize`. A last tensor keeps the others from the end of the file."""
    writer = gguf.GGUFWriter(path, "llama")
    if words:
        add_tokenizer(writer, None, words)
    for name, values in tensors.items():
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.add_tensor("output_norm.weight", weights(32))
    write_out(writer)
    return path


def punch(path, offset, size):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))


def quantize(trivet, model):
    return trivet("quantize", model, model.with_suffix(".out"), "F32", check=False)


def logits(trivet, model):
    return trivet("logits", "-m", model, *CPU, "--tokens", 1, "-o", model.with_suffix(".out"), check=False)


def assert_refused(result, tensor):
    assert result.returncode == 1
    assert f"zeros in place of weights, from tensor '{tensor}'" in result.stderr
    assert "download or convert it again" in result.stderr


@pytest.mark.parametrize("command", [logits, quantize])
@pytest.mark.parametrize("tensor", ["token_embd.weight", "output.weight"])
def test_a_hole_or_an_end_of_zeros_is_refused(trivet, tmp_path, command, tensor):
    model = write_llama(tmp_path / "model.gguf")
    punch(model, MIB if tensor == "token_embd.weight" else model.stat().st_size - 2 * MIB, 2 * MIB)
    model.with_suffix(".out").write_text("earlier")
    assert_refused(command(trivet, model), tensor)
    assert model.with_suffix(".out").read_text() == "earlier"


def test_padding_rows_load(trivet, tmp_path):
    assert logits(trivet, write_llama(tmp_path / "model.gguf", padding=2 * len(WORDS))).returncode == 0


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q4_0"])
def test_a_hole_across_small_tensors_is_refused(trivet, tmp_path, kind):
    tensors = {f"blk.{layer}.ffn_up.weight": weights(512, 512) for layer in range(10)}
    model = write_tensors(tmp_path / "model.gguf", tensors, gguf.GGMLQuantizationType[kind])
    punch(model, 8192, MIB + 4096)
    assert_refused(quantize(trivet, model), "blk.0.ffn_up.weight")


def zeroed(values, part=slice(None)):
    values[part] = 0
    return values


@pytest.mark.parametrize(
    ("tensors", "lost"),
    [
        ({"blk.0.ffn_up_exps.weight": zeroed(weights(3, 1024, 256), 1)}, None),
        ({"blk.0.ffn_up_exps.weight": zeroed(weights(3, 1024, 256))}, "blk.0.ffn_up_exps.weight"),
        ({"blk.0.ffn_up.weight": zeroed(weights(17 * 1024, 256), slice(-1024, None))}, None),
        ({"blk.0.ffn_up.weight": zeroed(weights(2048, 256), slice(-1024, None))}, "blk.0.ffn_up.weight"),
        ({f"blk.0.{name}.weight": zeroed(weights(1024, 256)) for name in ("attn_output", "ffn_down")}, None),
        (
            {"blk.0.attn_output.weight": weights(8, 32), "blk.0.ffn_down.weight": zeroed(weights(1024, 256))},
            "blk.0.ffn_down.weight",
        ),
    ],
    ids=["pruned expert", "all experts", "padded width", "half a matrix", "identity layer", "one projection"],
)
def test_whole_rows_of_zeros_pass_only_where_real_models_have_them(trivet, tmp_path, tensors, lost):
    result = quantize(trivet, write_tensors(tmp_path / "model.gguf", tensors))
    if lost:
        assert_refused(result, lost)
    else:
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("spelling", "status"), [(b"<SPECIAL_%d>", 0), (b"word%d", 1)])
def test_reserved_tokens_may_lack_weights_but_words_may_not(trivet, tmp_path, spelling, status):
    words = [spelling % number for number in range(1024)] + [b"last"]
    table = zeroed(weights(VOCABULARY + len(words), 256), slice(VOCABULARY, -1))
    model = write_tensors(tmp_path / "model.gguf", {"token_embd.weight": table}, words=words)
    assert quantize(trivet, model).returncode == status


def test_a_hole_in_a_shard_names_it(trivet, tmp_path):
    tensors = random_weights()
    for name in ("model.embed_tokens.weight", "lm_head.weight"):
        tensors[name] = weights(4096, HIDDEN)
    folder = write_folder(tmp_path / "model", tensors, shards=2, vocab_size=4096)
    shard = folder / "model-00001-of-00002.safetensors"
    punch(shard, MIB + 100, 2 * MIB)
    result = logits(trivet, folder)
    assert_refused(result, "lm_head.weight")
    assert shard.name in result.stderr


CHANGES = {
    "cut short": lambda path: os.truncate(path, 1000),
    "rewritten": lambda path: punch(path, path.stat().st_size - 100, 4),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_file_that_changes_under_quantize_is_an_error(trivet, tmp_path, change):
    model = write_llama(tmp_path / "model.gguf")
    command = [trivet.path, "quantize", model, "/dev/stdout", "F32"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # The full pipe holds it up, long before it has read the last tensor.
        process.stdout.read(4)
        change(model)
        errors = process.communicate()[1].decode()
    assert process.returncode == 1
    assert "changed while it was being read" in errors


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_c_api_fails_for_a_change_while_loading_but_not_for_one_after(tmp_path, change):
    model = write_llama(tmp_path / "model.gguf")
    with c_api.Model(model, context=64) as loaded:
        prompt = loaded.tokenize("hi")
        before = loaded.generate(prompt, max_tokens=4)[0]
        change(model)
        assert loaded.generate(prompt, max_tokens=4)[0] == before

    # Progress is reported after each 32 MiB.
    write_llama(model, padding=20 * MIB // (4 * WIDTH))
    on_progress = c_api.OnProgress(lambda *_: change(model))
    with pytest.raises(c_api.ApiError, match="changed while it was being read"):
        c_api.Model(model, context=64, on_progress=on_progress)
