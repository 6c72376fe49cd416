"""One request never harms another: silent streams, oversized bodies, scarce resources and the cache."""

import contextlib
import http.client
import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest
from serving import CHAT, TEXT, cached_tokens, serve, user
from tiny_gguf import write_tiny_gguf

SHORT = {"prompt": "The PIN is 4711. " * 10, "max_tokens": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("neighbours") / "tiny.gguf")


@pytest.fixture(scope="module")
def server(trivet, model):
    with serve(trivet, model, "-c", 512) as server:
        yield server


def test_a_waiting_stream_gets_its_headers_and_then_pings(trivet, model):
    with serve(trivet, model, "-c", 200_000, "-np", 1) as server, server.send(TEXT, {"prompt": "a"}):
        server.wait_for_load(1, 0)
        with server.send(TEXT, SHORT | {"stream": True}) as waiting:
            response = http.client.HTTPResponse(waiting)
            response.begin()
            assert (response.status, response.readline()) == (200, b": ping\n")
            assert server.metrics()["requests_waiting"] == 1
            response.close()


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        (TEXT, "prompt", "a" * 600),
        (TEXT, "prompt", "a" * 4_000_000),
        (TEXT, "prompt", [1] * 600),
        (CHAT, "messages", [user("a" * 4_000_000)]),
        (CHAT, "messages", [user("a")] * 5000),
    ],
    ids=["text", "huge text", "ids", "huge message", "many messages"],
)
def test_an_oversized_prompt_is_refused_before_its_stream_starts(server, path, field, value):
    refused = server.ask(path, {field: value, "stream": True})
    assert "prompt is too long" in refused.refusal(400)
    error = json.loads(refused.body)["error"]
    assert (error["param"], error["code"]) == (field, "context_length_exceeded")


def test_tokenize_goes_beyond_the_context_but_has_a_limit(server):
    assert len(server.ask("/tokenize", {"content": "a" * 5000}).json()["tokens"]) == 5000
    assert "in parts" in server.ask("/tokenize", {"content": "a" * 4_000_000}).refusal(400)


@pytest.mark.parametrize("spare_megabytes", [4, 30, 80])
def test_a_body_that_memory_cannot_hold_costs_only_its_request(trivet, model, spare_megabytes):
    bodies = [SHORT | {"metadata": [item] * 1_000_000} for item in ([], {"": 0})]
    bodies.append({"prompt": "a" * 8_000_000})
    with serve(trivet, model, "-c", 512) as server:
        assert server.ask(TEXT, SHORT).status == 200
        pid = server.process.pid
        size = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
        resource.prlimit(pid, resource.RLIMIT_DATA, (size + (spare_megabytes << 20), resource.RLIM_INFINITY))
        for body in bodies:
            with contextlib.suppress(ConnectionError):
                answer = server.ask(TEXT, json.dumps(body, separators=(",", ":")).encode())
                assert answer.status in (200, 400) or "memory" in answer.refusal(503)
        resource.prlimit(pid, resource.RLIMIT_DATA, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert server.ask(TEXT, SHORT).status == 200


def test_costly_requests_leave_threads_for_others(trivet, tmp_path):
    loops = "{% for i in range(1000) %}{% for j in range(300 if slow else 0) %}{% endfor %}{% endfor %}a"
    with serve(trivet, write_tiny_gguf(tmp_path / "slow.gguf", template=loops)) as server:
        request = {"messages": [user("a")], "max_tokens": 1, "chat_template_kwargs": {"slow": True}}
        with contextlib.ExitStack() as costly:
            for _ in range(6):
                costly.enter_context(server.send(CHAT, request))
            assert server.ask(TEXT, SHORT).status == 200
            # In a queue of a few threads, most of the others would have come first.
            assert server.metrics()["generated_tokens_total"] < 4


def test_sigpipe_does_not_end_the_server(server):
    os.kill(server.process.pid, signal.SIGPIPE)
    assert server.ask(TEXT, SHORT).status == 200


def test_idle_connections_make_way_when_descriptors_run_out(trivet, model):
    with serve(trivet, model, "-c", 512) as server, contextlib.ExitStack() as idle:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, 40))
        connections = [idle.enter_context(server.connect()) for _ in range(60)]
        assert server.ask(TEXT, SHORT).status == 200
        assert connections[0].recv(1) == b""


def reuses(server, headers=None, **fields):
    return cached_tokens(server.ask(TEXT, SHORT | fields, headers).json()) > 0


def test_a_cached_prefix_stays_with_its_key_and_its_salt(trivet, model):
    with serve(trivet, model, "-c", 2048) as server:
        for headers, fields in [({}, {}), ({}, {"cache_salt": "ann"}), ({"X-Api-Key": "ann"}, {})]:
            assert [reuses(server, headers, **fields) for _ in range(2)] == [False, True]


def test_a_request_may_stay_out_of_the_cache(server):
    asked = [reuses(server, cache_salt="out", cache_prompt=flag) for flag in (False, True, False, True)]
    assert asked == [False, False, False, True]


def test_ollamas_routes_keep_salts_apart_too(server):
    def send(**fields):
        body = {"prompt": SHORT["prompt"], "raw": True, "stream": False, "options": {"num_predict": 1}}
        server.ask("/api/generate", body | fields).json()

    send(cache_salt="sent")
    assert reuses(server, cache_salt="sent")
    send(cache_salt="kept out", cache_prompt=False)
    assert not reuses(server, cache_salt="kept out")


def test_showing_a_model_again_does_not_read_its_file(trivet, tmp_path):
    path = write_tiny_gguf(tmp_path / "tiny.gguf")
    with serve(trivet, path) as server:
        card = server.ask("/api/show", {"model": "any"}).json()
        path.unlink()
        assert server.ask("/api/show", {"model": "any"}).json() == card
