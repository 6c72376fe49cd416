"""A small random DeepSeek-V4 against transformers and llama.cpp, and the files that must be refused."""

from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
import pytest
from deepseek_model import Q8_0, YARN, decisive_prompt, gguf_settings, gguf_tensors, random_model, write_gguf
from random_models import TOLERANCE, assert_close, errors_by_token, logits_of, run_logits
from test_llama_cpp import their_logits  # noqa: F401

# Past two blocks of 128 tokens, and many windows.
LENGTH = 270
# A chunk ends inside blocks of both sizes, and is longer than the window.
PATHS = {"prefill": 512, "chunked": 37, "decode": 1}


class Case(NamedTuple):
    file: Path
    tokens: list
    logits: np.ndarray


@pytest.fixture(scope="module")
def model():
    return random_model()


@pytest.fixture(scope="module")
def case(model, tmp_path_factory):
    file = tmp_path_factory.mktemp("deepseek") / "model.gguf"
    tokens = decisive_prompt(model, LENGTH)
    write_gguf(file, gguf_settings(model.config), gguf_tensors(model))
    return Case(file, tokens, logits_of(model, tokens))


@pytest.fixture
def logits(trivet, case, tmp_path):
    return lambda *flags: run_logits(trivet, case.file, case.tokens, tmp_path, *flags)


@pytest.mark.parametrize(
    "change",
    [
        {"index_topk": 6},
        {"sliding_window": 25},
        {"swiglu_limit": 10.0},
        {"hc_sinkhorn_iters": 1},
        {"compress_rope_theta": 1e4},
        {"rope_parameters": YARN | {"factor": 1.0}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_ignored_setting_would_show(case, change):
    assert errors_by_token(logits_of(random_model(**change), case.tokens), case.logits).max() > 10 * TOLERANCE


@pytest.mark.parametrize("fusion", [[], ["--no-mhc-fusion"]], ids=["fused", "unfused"])
@pytest.mark.parametrize("path", PATHS)
def test_logits_match_transformers(logits, case, device, path, fusion):
    assert_close(logits("--device", device, "-ub", PATHS[path], *fusion), case.logits)


def test_decode_takes_the_output_groups_at_once(trivet, model, case, device, tmp_path):
    if device == "CPU":
        pytest.skip("only GPUs have a kernel for all groups")
    tensors = gguf_tensors(model)
    tensors |= {name: gguf.quantize(values, Q8_0) for name, values in tensors.items() if "output_a" in name}
    file = write_gguf(tmp_path / "m.gguf", gguf_settings(model.config), tensors)
    logits = run_logits(trivet, file, case.tokens[:20], tmp_path, "--device", device, "-ub", 1)
    assert_close(logits, case.logits[:20])


@pytest.mark.parametrize("path", ["chunked", "decode"])
def test_a_layer_split_gives_the_same_bits(logits, device, path):
    kind = device.rstrip("0123456789")
    two = (
        ["--device", "CPU,CPU"] if kind == "CPU" else ["--virtual-devices", 2, "--device", f"{kind}0,{kind}1"]
    )
    split = logits(*two, "-sm", "layer", "-ts", "1,1", "-ub", PATHS[path])
    np.testing.assert_array_equal(
        split, logits("--device", "CPU" if kind == "CPU" else f"{kind}0", "-ub", PATHS[path])
    )


def test_llama_cpp_reads_the_same_file(case, their_logits, tmp_path):  # noqa: F811
    their_logits(case.file, ",".join(map(str, case.tokens)), tmp_path / "logits.npy")
    assert_close(np.load(tmp_path / "logits.npy"), case.logits)


def refusal(trivet, path, *flags):
    result = trivet("plan", "-m", path, *(flags or ["--device", "CPU"]), check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


def test_a_row_split_is_refused(trivet, case):
    assert "cannot be split by rows" in refusal(trivet, case.file, "--device", "CPU,CPU", "-sm", "row")


@pytest.mark.parametrize(
    ("settings", "tensors", "message"),
    [
        ({"hyper_connection.count": None, "hc_mult": 4}, {}, "comes from a fork"),
        ({}, {"output_hc_fn.weight": None}, "has no output_hc_fn.weight"),
        ({"attention.compress_ratios": [0, 4]}, {}, "has 2 values, but the model has 4 layers"),
        ({"attention.compress_ratios": [0, 4, 64, 4]}, {}, "holds 64, but only 0, 4 and 128"),
        ({"attention.key_length": 88}, {}, "is 88, but must be a multiple of 16"),
        ({"attention.output_group_count": 4}, {}, "does not divide the 6 heads"),
        ({"expert_gating_func": 2}, {}, "expert_gating_func is 2, but must be 4"),
        ({"swiglu_clamp_shexp": 7.0}, {}, "differs from swiglu_clamp_exp"),
        ({}, {"blk.1.indexer.proj.weight": None}, "blk.1.indexer.proj.weight"),
    ],
)
def test_a_file_with_other_conventions_is_refused(trivet, model, tmp_path, settings, tensors, message):
    file = write_gguf(
        tmp_path / "m.gguf", gguf_settings(model.config) | settings, gguf_tensors(model) | tensors
    )
    assert message in refusal(trivet, file)


def test_a_forks_name_for_the_architecture_is_refused(trivet, model, tmp_path):
    file = write_gguf(tmp_path / "m.gguf", gguf_settings(model.config), gguf_tensors(model), "deepseek-v4")
    assert "'deepseek-v4' is not supported" in refusal(trivet, file)


def test_a_hugging_face_folder_is_refused(trivet, model, tmp_path):
    model.save_pretrained(tmp_path)
    assert '"DeepseekV4ForCausalLM", an architecture that' in refusal(trivet, tmp_path)
