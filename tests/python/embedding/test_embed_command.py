"""How `trivet embed` takes its texts, and what the other commands say of an embedder."""

import json

import numpy as np
import pytest
from encoder_models import MARCO, MINILM, TEXTS, embed, published
from model_folders import write_folder


def test_files_lines_and_pipes_give_the_same_vectors(trivet, tmp_path):
    model, lines = published(MINILM), TEXTS[:3]
    expected = embed(trivet, model, texts=["\n".join(lines), *lines])
    (tmp_path / "text").write_text("\r\n".join(lines) + "\r\n", encoding="utf-16", newline="")
    whole = embed(trivet, model, "-f", tmp_path / "text", "-f", tmp_path / "text", texts=[])
    assert whole == pytest.approx(expected[[0, 0]], abs=1e-5)
    piped = embed(trivet, model, "--lines", texts=[], input="\n".join(lines) + "\n").stdout
    assert np.array([json.loads(line) for line in piped.splitlines()]) == pytest.approx(
        expected[1:], abs=1e-5
    )


def test_the_limit_is_the_publishers_until_a_context_is_stated(trivet):
    model, texts = published(MINILM), ["word " * 254, "word " * 254 + "more"]
    refused = embed(trivet, model, texts=texts, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "text 2 goes past the model's limit of 256 tokens" in refused.stderr
    whole, cut = embed(trivet, model, "--truncate", "--dimensions", 100, texts=texts)
    assert len(cut) == 100
    assert cut == pytest.approx(whole, abs=1e-5)
    assert np.linalg.norm(np.subtract(*embed(trivet, model, "-c", 0, texts=texts))) > 0.01


def test_a_model_of_the_wrong_kind_is_named(trivet, tmp_path):
    assert "give it a --query" in embed(trivet, published(MARCO), check=False).stderr
    assert "is an embedder" in embed(trivet, published(MINILM), "--query", "a", check=False).stderr
    write_folder(tmp_path / "chat")
    assert "generates text" in embed(trivet, tmp_path / "chat", check=False).stderr
    for command in (["run", "-p", "a"], ["bench"]):
        assert (
            "trivet embed" in trivet(*command, "-m", published(MINILM), "--device", "CPU", check=False).stderr
        )


def test_plan_shows_the_limit_of_a_text(trivet):
    plan = json.loads(trivet("plan", "-m", published(MINILM), "--vram", "4G", "--json").stdout)
    assert (plan["context"], plan["notes"]) == (256, [])
