"""2,000 mixed requests over three models in room for two, of which a fifth are cancelled or malformed."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from local_models import ALPHABETS, add_babblers, serve_local
from server_models import write_hybrid_gguf
from serving import user, wait_until
from tiny_gguf import LETTERS

CLIENTS = 32
QUARTER = 500

# Each protocol's path, its fields for a text and a token limit, and the keys of its reply's text.
PROTOCOLS = [
    ("/v1/chat/completions", lambda text, n: {"messages": [user(text)], "max_tokens": n}, ["content"]),
    ("/v1/completions", lambda text, n: {"prompt": text, "max_tokens": n}, ["text"]),
    ("/v1/completions", lambda text, n: {"prompt": text, "max_tokens": n, "n": 2}, ["text"]),
    ("/v1/responses", lambda text, n: {"input": text, "max_output_tokens": n}, ["delta"]),
    ("/v1/messages", lambda text, n: {"messages": [user(text)], "max_tokens": n}, ["text"]),
    ("/completion", lambda text, n: {"prompt": text, "n_predict": n}, ["content"]),
    ("/api/chat", lambda text, n: {"messages": [user(text)], "options": {"num_predict": n}}, ["content"]),
    ("/api/generate", lambda text, n: {"prompt": text, "options": {"num_predict": n}}, ["response"]),
]


def letters(count, seed):
    return bytes(random.Random(seed).choices(LETTERS, k=count)).decode()


def texts_under(keys, value):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [])
    )
    return "".join(
        item if key in keys and isinstance(item, str) else texts_under(keys, item) for key, item in members
    )


def reply_of(answer, keys):
    """Reads one object, server-sent events, or lines of JSON."""
    assert answer.status == 200, answer.body
    lines = [line.removeprefix("data: ").strip() for line in answer.body.decode().split("\n")]
    return texts_under(keys, [json.loads(line) for line in lines if line.startswith("{")])


def misbehave(server, dice, path, request, long_request):
    kind = dice.randrange(6)
    if kind == 0:
        assert server.ask(path, json.dumps(request).encode()[:-9]).status == 400
    elif kind == 1:
        assert server.ask(path, request | {"stream": "yes"}).status == 400
    elif kind == 2:
        assert server.ask(path, request | {"model": "fourth"}).status == 404
    elif kind == 3:
        server.send(path, b"{", {"Content-Length": 50}).close()
    else:
        with server.send(path, long_request | {"stream": True}) as connection:
            if kind == 4:
                connection.recv(1)


def visit(server, number):
    dice = random.Random(number)
    model = dice.choice(list(ALPHABETS))
    path, fields, keys = dice.choice(PROTOCOLS)
    text = letters(dice.randrange(1, 80), dice.randrange(6)) + letters(dice.randrange(30), number)
    count = dice.randrange(1, 12)
    request = {"model": model, "stream": dice.random() < 0.5} | fields(text, count)
    if number % 5 == 0:
        return misbehave(server, dice, path, request, request | fields(text, 500))
    if number % 10 == 1:
        assert (
            server.ask(dice.choice(["/health", "/metrics", "/v1/models", "/api/ps", "/api/tags"])).status
            == 200
        )
    # A stream of the Responses API repeats its text at the end, so only its deltas count.
    keys = ["text"] if keys == ["delta"] and not request["stream"] else keys
    length = count * request.get("n", 1)
    assert re.fullmatch(f"[{ALPHABETS[model]}]{{{length}}}", reply_of(server.ask(path, request), keys))


def resident_kib_when_empty(server):
    """Unloading succeeds only if no request has kept its hold on a model."""
    for model in ALPHABETS:
        assert server.ask("/api/generate", {"model": model, "keep_alive": 0}).status == 200
    wait_until(lambda: server.log.read_text().count("Unloaded ") == server.metrics()["model_loads_total"])
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])


def test_soak(trivet, tmp_path, monkeypatch):
    # With an arena for each thread, glibc's memory takes thousands of requests to settle, which hides a leak.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    # Left to itself, glibc moves this threshold, and the holes that large buffers leave swamp the figure.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    home = add_babblers(tmp_path, third=write_hybrid_gguf)
    memory = []
    with serve_local(trivet, home, "--models-max", 2, "-np", 8, "-c", 1024, "--cache-ram", 1) as server:
        for first in range(0, 4 * QUARTER, QUARTER):
            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(lambda number: visit(server, number), range(first, first + QUARTER)))
            memory.append(resident_kib_when_empty(server))
        metrics = server.metrics()
    print(f"{metrics['model_loads_total']} loads; resident KiB after each {QUARTER} requests: {memory}")
    assert metrics["model_loads_total"] > 20 and metrics["model_load_failures_total"] == 0
    # Less than 1 KiB for each request after the first quarter.
    assert memory[-1] - memory[0] < 3 * QUARTER
