"""A real model from its Hugging Face folder and, if llama.cpp's tools are there, from their Q4_K_M file."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from locations import ROOT

QUESTION = "What is the capital of France?"
# Every Debian system has this English text.
TEXT = Path("/usr/share/common-licenses/GPL-3")


def llama_cpp(tool, *arguments):
    program = shutil.which(tool, path=os.environ.get("TRIVET_LLAMA_CPP") or None)
    if program is None:
        pytest.skip(f"{tool} is not on PATH; TRIVET_LLAMA_CPP can name the folder of llama.cpp's programs")
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    return result


def answer(trivet, model, device):
    return trivet("run", "-m", model, "--device", device, "--temp", 0, "-n", 12, "-p", QUESTION).stdout


def final_perplexity(result):
    return float(re.findall(r"PPL = ([\d.]+)", result.stdout + result.stderr)[-1])


@pytest.fixture(scope="module")
def their_file(trivet, smollm, tmp_path_factory):
    """Their converter is no part of their binary packages, so their quantizer starts from our Q8_0 file."""
    llama_cpp("llama-perplexity", "--version")
    folder = tmp_path_factory.mktemp("llama_cpp")
    trivet("quantize", smollm, folder / "ours.gguf", "Q8_0")
    llama_cpp("llama-quantize", "--allow-requantize", folder / "ours.gguf", folder / "theirs.gguf", "Q4_K_M")
    return folder / "theirs.gguf"


@pytest.fixture(scope="module")
def perplexity_flags(their_file):
    if not TEXT.exists():
        pytest.skip(f"this system has no {TEXT}")
    return ["-m", their_file, "-f", TEXT, "-c", 256, "--chunks", 8]


@pytest.fixture(scope="module")
def their_perplexity(perplexity_flags):
    return final_perplexity(llama_cpp("llama-perplexity", *perplexity_flags))


def test_answers_from_the_folder(trivet, smollm, device):
    assert "Paris" in answer(trivet, smollm, device)


def test_drafts_change_no_reply(trivet, smollm):
    command = [sys.executable, ROOT / "bench" / "drafts.py", smollm, "--trivet", trivet.path]
    result = subprocess.run([*command, "--prompts", "1", "-n", "20"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    rows = re.findall(r"\| 1 of 1 \| \d+ \| (\d+) \|", result.stdout)
    assert len(rows) == 4 and sum(map(int, rows)) > 0, result.stdout


def test_answers_from_their_file(trivet, their_file, device):
    assert "Paris" in answer(trivet, their_file, device)


def test_perplexity_matches_theirs(trivet, perplexity_flags, their_perplexity, device):
    ours = final_perplexity(trivet("perplexity", *perplexity_flags, "--device", device))
    print(f"perplexity: ours {ours}, theirs {their_perplexity}")
    assert ours == pytest.approx(their_perplexity, rel=0.005)
