"""Prompts that come back from host memory and from disk, as a client and the log see them."""

import json
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from local_models import add_babblers, serve_local
from server_models import write_hybrid_gguf, write_windowed_gguf
from serving import TEXT, cached_tokens, running, serve, serve_command, wait_until
from tiny_gguf import LETTERS, write_tiny_gguf

# The device holds one of these prompts, and not two.
LENGTH = 300
SMALL = ["-c", 384, "-np", 1]


def chat(seed):
    return [LETTERS[seed], *random.Random(seed).choices(LETTERS, k=LENGTH - 1)]


def ask(server, prompt, key=None, **fields):
    """The reply with the bits of its log-probabilities, and the tokens that were not evaluated."""
    body = {"prompt": prompt, "temperature": 0, "max_tokens": 4, "logprobs": 2, **fields}
    reply = server.ask(TEXT, body, {"Authorization": f"Bearer {key}"} if key else {}).json()
    return repr(reply["choices"]), cached_tokens(reply)


def wait_for_log(server, text):
    wait_until(lambda: text in server.log.read_text())


def entries(folder):
    return sorted(folder.glob("trivet-prompts/*.prompt"))


@pytest.fixture
def tiny(tmp_path):
    return write_tiny_gguf(tmp_path / "tiny.gguf")


@pytest.mark.parametrize("write", [write_tiny_gguf, write_windowed_gguf, write_hybrid_gguf])
def test_same_bits_after_eviction_unloading_and_a_restart(trivet, write, device, tmp_path):
    add_babblers(tmp_path, first=write)
    flags = [*SMALL, "--models-max", 1, "--cache-disk", tmp_path / "cache"]
    with serve_local(trivet, tmp_path, *flags, device=device) as server:
        assert ask(server, chat(0), model="first")[1] == 0
        expected = ask(server, chat(0), model="first")
        assert expected[1] >= LENGTH - 8
        restored = f'cache="restored {expected[1]} tokens from '

        ask(server, chat(1), model="first")
        assert ask(server, chat(0), model="first") == expected
        wait_for_log(server, restored + "host memory")

        assert ask(server, chat(0)[:40], model="second")[1] == 0
        assert ask(server, chat(0), model="first") == expected
        assert server.metrics()["model_loads_total"] == 3

    with serve_local(trivet, tmp_path, *flags, device=device) as server:
        assert ask(server, chat(0), model="first") == expected
        wait_for_log(server, restored + "disk")


def test_keys_stay_apart_on_disk_and_the_log_says_where_a_prompt_parted(trivet, tiny, tmp_path):
    flags = [*SMALL, "--cache-disk", tmp_path, "--api-key", "sk-first,sk-second"]
    with serve(trivet, tiny, *flags) as server:
        ask(server, chat(0), "sk-first")
    assert len(entries(tmp_path)) == 2
    assert not any(b"sk-first" in path.read_bytes() for path in entries(tmp_path))

    edited = [*chat(0)[:200], *b"0123456789"]
    with serve(trivet, tiny, *flags) as server:
        assert ask(server, edited, "sk-second")[1] == 0
        wait_for_log(server, 'cache="nothing was cached for this client"')
        assert ask(server, edited, "sk-first")[1] == 200
        wait_for_log(
            server, "parted from the nearest cached prompt at token 200, and the rest cost 10 tokens"
        )


def test_the_metrics_say_what_it_holds(trivet, tiny, tmp_path):
    def gauges(server):
        now = server.metrics()
        return [
            now[f"prompt_cache_{name}_bytes"] for name in ("memory", "memory_limit", "disk", "disk_limit")
        ]

    def on_disk():
        return sum(-(-path.stat().st_size // 4096) * 4096 for path in entries(tmp_path))

    flags = [*SMALL, "--cache-ram", 8, "--cache-disk", tmp_path, "--cache-disk-size", "16M"]
    with serve(trivet, tiny, *flags) as server:
        assert gauges(server) == [0, 8 << 20, 0, 16 << 20]
        ask(server, chat(0))
        wait_until(lambda: len(entries(tmp_path)) == 2 and gauges(server)[2] == on_disk())
        assert 0 < gauges(server)[0] <= on_disk()
    with serve_local(trivet, tmp_path, *flags) as server:
        assert gauges(server) == [0, 8 << 20, on_disk(), 16 << 20]
        entries(tmp_path)[0].unlink()
        wait_until(lambda: gauges(server)[2] == on_disk())


def test_a_model_that_is_changed_in_place_misses(trivet, tiny, tmp_path):
    def cached():
        with serve(trivet, tiny, *SMALL, "--cache-disk", tmp_path) as server:
            return ask(server, chat(0))[1]

    assert cached() == 0
    original = tiny.read_bytes()
    weights = np.memmap(tiny, np.float32, "r+")
    weights[len(weights) // 2] += 0.01
    weights.flush()
    assert cached() == 0
    tiny.write_bytes(original)
    assert cached() == LENGTH - 1


def test_a_kill_while_writing_loses_nothing_else(trivet, tiny, tmp_path):
    flags = [*SMALL, "--cache-disk", tmp_path]
    with running(serve_command(trivet, tiny, *flags)) as server:
        ask(server, chat(0))
        expected = ask(server, chat(0))
        wait_until(lambda: len(entries(tmp_path)) == 2)
        # The system kills a process as its file passes this size, which is in the middle of a block.
        resource.prlimit(server.process.pid, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        with server.send(TEXT, {"prompt": chat(1), "max_tokens": 1}):
            assert server.process.wait(60) == -signal.SIGXFSZ
    assert [path.stat().st_size for path in tmp_path.glob("trivet-prompts/*.partial")] == [100_000]

    with serve(trivet, tiny, *flags) as server:
        assert ask(server, chat(0)) == expected
        assert ask(server, chat(1))[1] == 0


def test_cache_ram_0_turns_it_off(trivet, tiny, tmp_path):
    with serve(trivet, tiny, *SMALL, "-cram", 0) as server:
        assert [ask(server, chat(seed))[1] for seed in (0, 0, 1, 0)] == [0, LENGTH - 1, 0, 0]
    for flags, message in [
        (["--cache-ram", 0, "--cache-disk", tmp_path], "--cache-ram cannot be 0"),
        (["--cache-ram", "much"], "'much' is not a size"),
        (["--cache-disk-size", "1G"], "requires --cache-disk"),
    ]:
        result = trivet("serve", "-m", tiny, "--port", 0, *flags, check=False)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_the_plan_of_a_server_has_it(trivet, tiny):
    def planned(*flags):
        return json.loads(trivet("plan", "-m", tiny, "--device", "CPU", "--json", *flags).stdout)

    server = planned("-np", 4)
    assert 0 < server["prompt_cache"] <= min(8 << 30, server["devices"][0]["available"] // 3)
    assert planned()["prompt_cache"] == 0
    assert "prompt cache: up to " in trivet("plan", "-m", tiny, "--device", "CPU", "-np", 4).stdout


def test_the_benchmark_runs(trivet, tmp_path):
    script = Path(__file__).parents[3] / "bench" / "prompt_cache.py"
    command = [sys.executable, script, write_hybrid_gguf(tmp_path / "model.gguf"), "--trivet", trivet.path]
    command += ["--tokens", "512", "--pause", "0", "--folder", tmp_path, "--device", "CPU", "-t", "1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert [line.split()[-2] for line in result.stdout.splitlines()[1:]] == ["0", "504", "504", "504"]
    assert "from host memory" in result.stderr and "from disk" in result.stderr
