"""Experts in host memory against transformers, whichever side computes them."""

import functools
import json
import os
import re
import string
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from random_models import (
    ROUTING_MARGIN,
    TOLERANCE,
    VOCABULARY,
    Oracle,
    assert_close,
    build,
    config_of,
    logits_of,
    routing_margins,
    run_logits,
    several,
)
from serving import TEXT, serve, wait_until

# Both models have three layers, and experts of about 180 KiB.
MIB_PER_SLOT = 0.54


def offload(slots, bus_share):
    return ["--cpu-moe", "--moe-cache-mib", slots * MIB_PER_SLOT, "--moe-bus-share", bus_share]


@pytest.fixture
def gpu(device):
    if device == "CPU":
        pytest.skip("the CPU keeps all experts in its own memory")
    return device


def add_tokenizer(folder):
    """Every token is a distinct ASCII string, so that a reply's text gives its ids. Returns them by text."""
    letters = string.ascii_lowercase
    pairs = [(a, b) for a in letters for b in letters][: VOCABULARY - len(letters)]
    ids = {text: index for index, text in enumerate([*letters, *map("".join, pairs)])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, pairs))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return ids


@pytest.fixture(scope="module")
def oracle_of(tmp_path_factory):
    return functools.cache(lambda name: Oracle.of(build(config_of(name)), tmp_path_factory.mktemp(name)))


# A step of 139 tokens is too large for the CPU, and leaves one token for a decode step.
@pytest.mark.parametrize(
    ("step", "slots", "bus_share"), [(1, 4, 0.5), (1, 0, 0), (1, 2, 1), (20, 2, 0.5), (139, 2, 0.5)]
)
@pytest.mark.parametrize("name", ["qwen35moe", "gpt-oss"])
def test_logits_match_transformers(trivet, oracle_of, name, gpu, step, slots, bus_share, tmp_path):
    folder, tokens, expected = oracle_of(name)
    count = 40 if step < 139 else 140
    flags = ["--device", gpu, "-ub", step, *offload(slots, bus_share)]
    assert_close(run_logits(trivet, folder, tokens[:count], tmp_path, *flags), expected[:count])


@pytest.mark.parametrize("step", [1, 139])
@pytest.mark.parametrize(("inner_width", "is_offloaded"), [(192, True), (200, False)])
def test_dense_networks_match_transformers(trivet, gpu, step, inner_width, is_offloaded, tmp_path):
    """A network that cannot be cut into equal slices of whole row groups stays on the GPU."""
    model = build(config_of("qwen3", intermediate_size=inner_width))
    folder, tokens, expected = Oracle.of(model, tmp_path / "m")
    flags = ["--device", gpu, "-ub", step, "-ncffn", 2, "--moe-bus-share", 0.5]
    plan = json.loads(trivet("plan", "-m", folder, "--json", *flags).stdout)
    assert (plan["devices"][0]["host_experts"] > 0) == is_offloaded
    count = 20 if step == 1 else 140
    assert_close(run_logits(trivet, folder, tokens[:count], tmp_path, *flags), expected[:count])


def test_a_layer_split_needs_no_pinned_memory(trivet, oracle_of, gpu, tmp_path):
    folder, tokens, expected = oracle_of("qwen35moe")
    flags = [*several(gpu, 2), "-sm", "layer", "-ub", 69, "--no-pinned-memory", *offload(2, 0.5)]
    assert_close(run_logits(trivet, folder, tokens[:139], tmp_path, *flags), expected[:139])


def test_stored_speeds_decide_later_runs_and_are_shown(trivet, oracle_of, gpu, tmp_path):
    folder = oracle_of("qwen35moe").folder
    add_tokenizer(folder)
    flags = ["-m", folder, "--device", gpu, "--cpu-moe", "--moe-cache-mib", 4 * MIB_PER_SLOT]
    # SYCL's compiled kernels would move with the cache folder, and take long to compile again.
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "libsycl_cache"
    own_cache = {"XDG_CACHE_HOME": tmp_path, "SYCL_CACHE_DIR": os.environ.get("SYCL_CACHE_DIR", usual)}

    def run():
        return trivet("run", *flags, "-no-cnv", "-p", "abc", "-n", 20, "--temp", 0, env=own_cache).stderr

    assert "note: the bus copies" in run()
    (stored,) = tmp_path.glob("trivet/kernels-*.json")
    record = json.loads(stored.read_text())
    (costs,) = record["expert_costs"].values()
    for copy, shares in [(1e9, " 0% copied"), (1e-3, " 0% on the CPU")]:
        costs.update(copy=copy, read=0.5, multiply=0.25)
        stored.write_text(json.dumps(record))
        assert shares in run()
    assert re.search(r"1000.0 GB/s .* 2.0 GB/s .* 4.0 GB/s", trivet("plan", *flags, env=own_cache).stdout)


def test_measured_speeds_give_the_same_bits_again(trivet, oracle_of, gpu, tmp_path):
    folder, tokens, expected = oracle_of("gpt-oss")
    flags = ["--device", gpu, "-ub", 1, "--cpu-moe", "--moe-cache-mib", 4 * MIB_PER_SLOT]
    first, second = (run_logits(trivet, folder, tokens[:20], tmp_path, *flags) for _ in range(2))
    assert_close(first, expected[:20])
    assert first.tobytes() == second.tobytes()


def test_plan_shows_the_cache(trivet, oracle_of):
    plan = ["plan", "-m", oracle_of("qwen35moe").folder, "--vram", "1G", *offload(2, 0.5)]
    assert re.search(r"expert cache on GPU: 1.1 MiB of its weights, for 25% of", trivet(*plan).stdout)
    assert json.loads(trivet(*plan, "--json").stdout)["devices"][0]["expert_cache"] == 2 * 3 * 180 * 1024


def test_the_timings_show_the_hit_rate(trivet, oracle_of, gpu):
    folder = oracle_of("qwen35moe").folder
    add_tokenizer(folder)
    log = trivet(
        "run", "-m", folder, "--device", gpu, "-no-cnv", "-p", "abc", "-n", 20, *offload(4, 0)
    ).stderr
    cached, on_cpu = re.search(r"experts: (\d+)% cached, 0% copied, (\d+)% on the CPU", log).groups()
    assert int(cached) > 0 and int(on_cpu) > 0


def test_batches_match_transformers_beside_a_cancelled_request(trivet, oracle_of, gpu):
    folder, tokens, _ = oracle_of("qwen35moe")
    ids = add_tokenizer(folder)
    model = build(config_of("qwen35moe"))

    def reply_to(length):
        request = {"prompt": tokens[:length], "max_tokens": 12, "temperature": 0, "logprobs": 5}
        reply = server.ask(TEXT, request).json()["choices"][0]["logprobs"]
        return length, [ids[text] for text in reply["tokens"]], reply["top_logprobs"]

    with (
        serve(trivet, folder, "-np", 4, *offload(4, 0.5), device=gpu) as server,
        ThreadPoolExecutor(3) as pool,
    ):
        with server.send(TEXT, {"prompt": tokens[:3], "max_tokens": 250, "stream": True}):
            wait_until(lambda: server.metrics()["generated_tokens_total"] > 0)
            replies = pool.map(reply_to, [5, 20, 40, 60, 100, 130])
        replies = list(replies)
        metrics = server.wait_for_load(0, 0)
    assert all(metrics[f"expert_{name}_total"] > 0 for name in ["cache_hits", "copies", "cpu_runs"])

    compared = 0
    for length, reply, top_logprobs in replies:
        text = tokens[:length] + reply
        logits, margins = logits_of(model, text), routing_margins(model, text)
        for position, best in enumerate(top_logprobs, length - 1):
            # From a near tie on, either choice of experts would be right.
            if margins[position] < ROUTING_MARGIN:
                break
            row = logits[position]
            expected = row[[ids[token] for token in best]] - np.logaddexp.reduce(row)
            # No logit may err by more than all of them together, and nor may their normalizer.
            assert np.abs(expected - list(best.values())).max() < 2 * TOLERANCE * np.linalg.norm(row)
            compared += 1
    assert compared > 30
