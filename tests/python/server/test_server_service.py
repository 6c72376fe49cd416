"""What a service needs: its log, keys from a file, and large bodies in bounded memory."""

import json
import re
import subprocess

import pytest
from serving import CHAT, Answer, Server, cached_tokens, serve, serve_command, user, wait_until
from tiny_gguf import write_tiny_gguf

SHORT = {"messages": [user("a secret question " * 3)], "max_tokens": 3}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("service") / "tiny.gguf", b"Z")


def request_lines(server, count):
    def lines():
        found = server.log.read_text().split("Listening on ")[1].splitlines()[1:]
        return len(found) >= count and found

    return wait_until(lines)


def fields_of(line):
    return dict(re.findall(r" (\w+)=(\S+)", line))


def test_each_request_has_one_line_without_content(trivet, model):
    key = {"Authorization": "Bearer sesame"}
    with serve(trivet, model, "--api-key", "sesame", "-c", 256) as server:
        requests = [
            (CHAT, SHORT, key),
            (CHAT + "?secret", SHORT | {"stream": True}, key),
            (CHAT, {"messages": [user("secret" * 99)]}, key),
            (CHAT, b'{"secret', key),
            (CHAT, SHORT, {"Authorization": "Bearer secret"}),
            ('/é"status=200', None, key),
            (CHAT, SHORT, key | {"Padding": "secret" * 9999}),
        ]
        for count, request in enumerate(requests, start=1):
            server.ask(*request)
            assert [server.ask(path, headers=key).status for path in ("/health", "/metrics", "/status")] == [
                200
            ] * 3
            lines = request_lines(server, count)
    assert [int(fields_of(line)["status"]) for line in lines] == [200, 200, 400, 400, 401, 404, 431]
    assert all(line.startswith(f"POST {CHAT} ") for line in lines[:5] + lines[6:])
    first, second, overflow = map(fields_of, lines[:3])
    assert (
        first.items()
        >= {"model": "tiny.gguf", "cached": "0", "evaluated": "60", "generated": "3", "end": "length"}.items()
    )
    assert float(first["prompt_tps"]) > 0 and float(first["decode_tps"]) > 0
    assert (second["cached"], second["evaluated"], overflow["error"]) == (
        "59",
        "1",
        "context_length_exceeded",
    )
    assert "".join(lines).isascii() and not re.search("secret|sesame|ZZ", "".join(lines))


def test_a_log_that_nobody_reads_stops_no_request(trivet, model, tmp_path):
    log = tmp_path / "log"
    command = list(map(str, serve_command(trivet, model)))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, pipesize=4096) as process:
        try:
            log.write_text(next(line for line in process.stderr if "Listening" in line))
            server = Server(process, log)
            assert all(server.ask("/" + "a" * 150).status == 404 for _ in range(100))
            process.stderr.buffer.read1()
            assert server.ask(CHAT, SHORT).status == 200
        finally:
            process.terminate()
        assert re.search(r"warning: \d+ lines were dropped", process.stderr.read())


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_keys_from_a_file_each_have_their_own_cache(trivet, model, tmp_path, encoding, line_end):
    keys = tmp_path / "keys.txt"
    keys.write_bytes(line_end.join(["ann", "", "# Bob's", " b,o#b\t"]).encode(encoding))
    with serve(trivet, model, "--api-key-file", keys, "--api-key", "cy, di") as server:
        for key in ("ann", "b,o#b", "cy", "di"):
            assert cached_tokens(server.ask(CHAT, SHORT, {"X-Api-Key": key}).json()) == 0
            assert cached_tokens(server.ask(CHAT, SHORT, {"Authorization": f"Bearer {key}"}).json()) > 0
        assert server.ask(CHAT, SHORT, {"X-Api-Key": "# Bob's"}).status == 401


def test_an_unclear_key_file_is_refused_without_quoting_it(trivet, model, tmp_path):
    keys = tmp_path / "keys.txt"
    for text, words in {"ann\nsesame # Bob's\n": "key 2", "# nobody\n": "is empty"}.items():
        keys.write_text(text)
        refused = trivet("serve", "-m", model, "--port", 0, "--api-key-file", keys, check=False)
        assert refused.returncode != 0 and words in refused.stderr and "sesame" not in refused.stderr


def test_large_bodies_wait_for_memory_and_small_ones_do_not(trivet, model):
    largest = 32 << 20
    announced = {"Content-Length": largest, "Expect": "100-continue"}
    with serve(trivet, model) as server:
        stalled = [server.send(CHAT, b"{", announced) for _ in range(8)]
        for connection in stalled:
            assert b"100 Continue" in connection.recv(100)
        with server.send(CHAT, headers={"Content-Length": largest}, method="POST") as ninth:
            body = memoryview(json.dumps(SHORT).encode().ljust(largest))
            ninth.settimeout(0.2)
            with pytest.raises(TimeoutError):
                while body:
                    body = body[ninth.send(body) :]
            assert server.ask(CHAT, SHORT).status == 200
            stalled.pop().close()
            ninth.settimeout(None)
            ninth.sendall(body)
            assert Answer.read(ninth).json()["usage"]["completion_tokens"] == 3
        for connection in stalled:
            connection.close()
