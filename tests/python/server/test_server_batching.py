"""Requests side by side: the cache, splits and --deterministic."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_models import write_hybrid_gguf
from serving import TEXT, cached_tokens, message_of, running, serve, serve_command, user
from tiny_gguf import LETTERS, write_tiny_gguf

PAGE = 32
GREEDY = {"temperature": 0, "max_tokens": 24}


@pytest.fixture(params=[write_tiny_gguf, write_hybrid_gguf], ids=["dense", "hybrid"])
def model(request, tmp_path):
    return request.param(tmp_path / "tiny.gguf")


def letters(count, seed=0):
    return bytes(random.Random(seed).choices(LETTERS, k=count)).decode()


def in_parallel(work, count, clients):
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(work, range(count)))


def test_a_later_turn_evaluates_only_its_new_tokens(trivet, model):
    first = [user(letters(300))]
    with serve(trivet, model) as server:

        def evaluated(messages):
            before = server.wait_for_load(0, 0)["prompt_tokens_total"]
            reply = server.chat(messages, **GREEDY)
            count = server.wait_for_load(0, 0)["prompt_tokens_total"] - before
            assert count == reply["usage"]["prompt_tokens"] - cached_tokens(reply)
            return count

        answer = message_of(server.chat(first, temperature=0, max_tokens=100))
        assert evaluated([*first, answer, user(letters(50, 1))]) <= 50 + PAGE
        # Clients and templates drop a reply's reasoning, so the next prompt diverges where the reply began.
        stripped = answer | {"content": "0123456789"}
        assert evaluated([*first, stripped, user(letters(50, 1))]) <= 60 + PAGE
        # The last message is edited.
        assert evaluated([*first, answer, user(letters(50, 2))]) <= 50 + PAGE


def test_no_request_is_lost_when_the_cache_is_full(trivet, model):
    def ask(i):
        return server.chat([user(letters(20, i))], max_tokens=150)["usage"]["completion_tokens"]

    with serve(trivet, model, "-c", 256, "-np", 4) as server:
        assert in_parallel(ask, 12, clients=12) == [150] * 12
        assert server.wait_for_load(0, 0)["preemptions_total"] > 0


def two_turns(server):
    first = [user(letters(100))]
    answer = message_of(server.chat(first, **GREEDY))
    reply = server.chat([*first, answer, user("more")], **GREEDY)
    assert cached_tokens(reply) >= 96
    return answer, message_of(reply)


@pytest.mark.parametrize("mode", ["layer", "row"])
def test_a_split_answers_as_one_device_does(trivet, model, mode):
    with serve(trivet, model) as one, serve(trivet, model, "-sm", mode, device="CPU,CPU") as two:
        assert two_turns(two) == two_turns(one)
        assert len(two.ask("/status").json()["devices"]) == 2


def test_two_ranks_answer_as_one_does(trivet, model):
    if not shutil.which("mpirun") or not (trivet.path.parent / "backends" / "libtrivet-mpi.so").exists():
        pytest.skip("Open MPI is not installed, or the MPI module is not built")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 2]
    with serve(trivet, model) as one, running([*mpirun, *serve_command(trivet, model)]) as two:
        assert two_turns(two) == two_turns(one)
        assert [device["name"] for device in two.ask("/status").json()["devices"]] == ["CPU", "CPU@1"]
        assert "under MPI, prompts are cached on the devices only" in two.log.read_text()


def test_deterministic_replies_have_the_same_bits_under_any_load(trivet, model, device):
    prompt = letters(75)

    def probe():
        reply = server.ask(TEXT, {"prompt": prompt, "temperature": 0, "max_tokens": 8, "logprobs": 3}).json()
        return repr(reply["choices"]), cached_tokens(reply)

    def one_run(run):
        dice = random.Random(run)
        other = prompt[: dice.randrange(75)] + letters(dice.randrange(1, 60), run)
        others = [
            server.send(TEXT, {"prompt": other[i:], "max_tokens": dice.randrange(1, 20), "seed": run})
            for i in range(min(dice.randrange(4), len(other)))
        ]
        result = probe()
        for connection in others:
            connection.close()
        return result

    with serve(trivet, model, "--deterministic", "-np", 4, "-ub", 32, "-c", 384, device=device) as server:
        results = [probe(), *in_parallel(one_run, 99, clients=3)]
    assert len({choices for choices, _ in results}) == 1
    assert results[0][1] == 0 and any(cached > 0 for _, cached in results)
