"""Qwen3.5's MTP head: its guesses against PyTorch's, and replies that a trained one speeds up."""

import copy
import functools
import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from gguf_variants import Contents, with_byte_tokens
from mtp_models import MtpHead, guess_logits, save_with_head, states_before
from random_models import assert_close, build, choose_tokens, config_of
from serving import serve
from tiny_gguf import BOS, VOCABULARY

PROMPT = "Once upon"
STORY = " a time, five big zebras quickly jumped the wall"
REPLY = len(STORY)


class Headed(NamedTuple):
    folder: Path
    model: torch.nn.Module
    head: MtpHead
    tokens: torch.Tensor


@pytest.fixture(scope="module")
def headed(tmp_path_factory):
    @functools.cache
    def make(name):
        model = build(config_of(name))
        head = MtpHead(model)
        folder = save_with_head(model, head, tmp_path_factory.mktemp(name))
        return Headed(folder, model, head, torch.tensor(choose_tokens(model)[:38]))

    return make


def assert_guesses_match(trivet, headed, path, *devices):
    command = [trivet.path.with_name("guess_probe"), path, *devices]
    text = " ".join(map(str, headed.tokens.tolist()))
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = np.loadtxt(result.stdout.splitlines(), np.float32)
    assert len(rows) == 25
    states = states_before(headed.model, headed.tokens)
    expected = [
        guess_logits(headed.model, headed.head, headed.tokens, states, int(start), int(position))
        for start, position in rows[:, :2]
    ]
    assert_close(rows[:, 2:], torch.stack(expected).numpy())


def split_off_the_block(contents, model_path, block_path):
    """As llama.cpp's converter writes the two files."""
    block = copy.copy(contents)
    own = contents.blocks[-1]
    block.tensors = {name: w for name, w in contents.tensors.items() if own in name or "blk." not in name}
    block.write(block_path)
    model = copy.copy(contents)
    model.tensors = {name: w for name, w in contents.tensors.items() if own not in name}
    model.keys = contents.keys | {"block_count": len(contents.blocks) - 1, "nextn_predict_layers": 0}
    return model.write(model_path)


def test_guesses_match_pytorch(trivet, headed, device):
    assert_guesses_match(trivet, headed("qwen35"), headed("qwen35").folder, device)


def test_guesses_with_experts_match_on_the_last_device_of_a_split(trivet, headed):
    assert_guesses_match(trivet, headed("qwen35moe"), headed("qwen35moe").folder, "CPU", "CPU")


def test_quantize_keeps_the_block_and_it_may_lie_beside_the_model(trivet, headed, tmp_path):
    trivet("quantize", headed("qwen35").folder, tmp_path / "whole.gguf", "F32")
    assert_guesses_match(trivet, headed("qwen35"), tmp_path / "whole.gguf", "CPU")
    contents = Contents(tmp_path / "whole.gguf")
    model = split_off_the_block(contents, tmp_path / "tiny-Q8_0.gguf", tmp_path / "mtp-tiny-F32.gguf")
    assert_guesses_match(trivet, headed("qwen35"), model, "CPU")


def train_to_recite(model, head):
    """Fits the output matrix to one text, and teaches the head three guesses in a row along it."""
    tokens = torch.tensor([BOS, *(PROMPT + STORY).encode()])
    states = states_before(model, tokens)
    wanted = 20.0 * torch.nn.functional.one_hot(tokens[1:], VOCABULARY)
    model.lm_head.weight.copy_((torch.linalg.pinv(states[1:]) @ wanted).T)
    optimizer = torch.optim.Adam(head.requires_grad_(True).parameters(), 0.003)
    for _ in range(40):
        known, loss = states[:-1], 0
        for _ in range(3):
            guessed = head(model, tokens[:-1], known)
            loss += torch.nn.functional.cross_entropy(model.lm_head(guessed), tokens[1:])
            known = torch.cat([states[:1], guessed[:-1]])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    head.requires_grad_(False)


@pytest.fixture(scope="module")
def trained(trivet, tmp_path_factory):
    """A GGUF file with a trained head, whose tokens are bytes."""
    folder = tmp_path_factory.mktemp("trained")
    # Beside fewer layers, a guess would cost too much of a step.
    model = build(config_of("qwen35", vocab_size=VOCABULARY, num_hidden_layers=8, tie_word_embeddings=False))
    head = MtpHead(model)
    train_to_recite(model, head)
    trivet("quantize", save_with_head(model, head, folder / "hf"), folder / "bare.gguf", "F32")
    return with_byte_tokens(folder / "bare.gguf").write(folder / "trained.gguf")


def reply_of(trivet, model, *flags, device="CPU"):
    """The text, and how many draft tokens were accepted and verified."""
    words = ("-m", model, "--device", device, "-t", 1, "--temp", 0, "-n", REPLY, "-no-cnv", "-p", PROMPT)
    result = trivet("run", *words, *flags)
    counts = re.search(r"(\d+) of (\d+) draft tokens accepted", result.stderr)
    return result.stdout, *(map(int, counts.groups()) if counts else (0, 0))


def test_a_trained_head_is_used_by_default_and_changes_no_token(trivet, trained, device):
    plain = reply_of(trivet, trained, "--spec-type", "none", device=device)
    text, accepted, verified = reply_of(trivet, trained, device=device)
    print(f"{accepted} of {verified} draft tokens were accepted")
    assert plain == (text, 0, 0) == (STORY + "\n", 0, 0)
    assert accepted >= max(REPLY / 2, 0.9 * verified)


def test_the_head_is_left_out_where_it_would_take_much_of_a_default_context(trivet, trained, tmp_path):
    contents = Contents(trained)
    contents.keys["context_length"] = 32768
    model = contents.write(tmp_path / "long.gguf")

    def plan(*flags):
        return json.loads(trivet("plan", "-m", model, "--json", *flags).stdout)

    just_enough = f"{plan('--vram', '1G', '--spec-type', 'none')['devices'][0]['total'] // 1024 + 1}K"
    assert plan("--vram", just_enough, "--spec-type", "mtp")["context"] < 32768 * 7 / 8
    assert plan("--vram", just_enough)["context"] >= 32768 * 7 / 8


def test_md_names_a_block_and_one_that_does_not_suit_is_refused(trivet, trained, headed, tmp_path):
    model = split_off_the_block(with_byte_tokens(trained), tmp_path / "model.gguf", tmp_path / "block.gguf")
    text, accepted, _ = reply_of(trivet, model, "-md", tmp_path / "block.gguf")
    assert text == reply_of(trivet, model, "--spec-type", "none")[0] and accepted >= REPLY / 2

    for other, flags, named in [
        (model, ("--spec-type", "mtp"), "has no MTP block"),
        (headed("qwen35").folder, ("-md", tmp_path / "block.gguf"), "has no MTP block after layer 3"),
        (trained, ("--spec-type", "mtp", "--device", "CPU,CPU", "-sm", "row"), "row split"),
    ]:
        result = trivet("plan", "-m", other, *flags, check=False)
        assert (result.returncode, named in result.stderr) == (1, True), result.stderr


def test_a_deterministic_server_drafts_for_several_replies_with_the_same_bits(trivet, trained):
    request = {"prompt": [PROMPT] * 2, "max_tokens": REPLY, "temperature": 0, "logprobs": 2}
    answers = []
    for flags in (("--spec-type", "none"), ()):
        with serve(trivet, trained, "--deterministic", *flags) as server:
            answers.append(server.ask("/v1/completions", request).json()["choices"])
            accepted = server.metrics()["guessed_right_tokens_total"]
    assert answers[0] == answers[1]
    assert accepted >= REPLY / 2
