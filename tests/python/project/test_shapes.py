"""bench/shapes, which writes models for benchmarks, at small sizes."""

import sys

import gguf
import numpy as np
import pytest
from locations import ROOT

sys.path.append(str(ROOT / "bench" / "shapes"))
from generate import write_model
from model_shapes import MODELS

SMALL = {"width": 512, "inner": 256, "vocabulary": 2048}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("llama-3.2-3b", {}),
        ("qwen3-8b", {}),
        ("qwen3.5-35b-a3b", {"experts": 16}),
        ("qwen3.6-27b", {}),
        ("qwen3.8-flash-next", {"experts": 16, "rows_used": 101}),
        ("gpt-oss-20b", {}),
        ("gemma-3-27b", {}),
        ("gemma-4-26b-a4b", {"layers": 6, "experts": 16, "expert_inner": 96}),
        ("gemma-4-31b", {"layers": 6}),
        ("nemotron-3-nano", {"layers": 6, "experts": 16, "width": 544}),
        ("glm-4.7-flash", {"layers": 2, "experts": 8}),
    ],
)
def test_each_family_gives_finite_logits(trivet, tmp_path, name, sizes):
    model, output = tmp_path / "model.gguf", tmp_path / "logits.npy"
    write_model(MODELS[name](**{"layers": 4} | SMALL | sizes), model, "skewed")
    trivet("logits", "-m", model, "--device", "CPU", "-c", 64, "--tokens", "1,2,3", "-o", output)
    logits = np.load(output)
    assert logits.shape == (3, SMALL["vocabulary"])
    assert np.isfinite(logits).all()
    assert 0.5 < logits.std() < 2


def test_a_model_with_a_tokenizer_writes_text(trivet, tmp_path):
    model = tmp_path / "model.gguf"
    write_model(MODELS["qwen3.6-27b"](layers=4, **SMALL), model, has_tokenizer=True)
    reply = trivet("run", "-m", model, "--device", "CPU", "-c", 64, "-p", "Hi", "-n", 8, "--temp", 0).stdout
    assert any(word.isdigit() for word in reply.split())


@pytest.mark.parametrize(("routing", "least", "most"), [("uniform", 0.25, 0.33), ("skewed", 0.66, 0.74)])
@pytest.mark.parametrize(("name", "chosen"), [("qwen3.5-35b-a3b", 8), ("gpt-oss-20b", 4)])
def test_share_of_the_most_popular_quarter_of_experts(tmp_path, name, chosen, routing, least, most):
    write_model(MODELS[name](layers=2, experts=32, **SMALL), tmp_path / "model.gguf", routing)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "model.gguf").tensors}
    table = tensors["token_embd.weight"]
    hidden = gguf.dequantize(table.data, table.tensor_type)
    favourites = []
    for layer in range(2):
        logits = hidden @ tensors[f"blk.{layer}.ffn_gate_inp.weight"].data.T
        counts = np.bincount(np.argsort(logits)[:, -chosen:].ravel(), minlength=32)
        favourites.append(set(np.argsort(counts)[-8:]))
        assert least <= np.sort(counts)[-8:].sum() / counts.sum() <= most
    assert favourites[0] != favourites[1]

    experts = np.concatenate([tensors[f"blk.{layer}.ffn_up_exps.weight"].data for layer in range(2)])
    assert len({expert.tobytes() for expert in experts}) == 64
