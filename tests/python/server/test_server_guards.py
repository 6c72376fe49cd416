"""Who may use the server, its limits, and clients that stall or leave."""

import json
import signal

import pytest
from serving import CHAT, TEXT, Answer, serve, user, wait_until
from tiny_gguf import write_tiny_gguf

SHORT = {"messages": [user("hello")], "max_tokens": 3}
CONTEXT = 200_000
# Neither would end for many minutes.
ENDLESS = {"prompt": "a"}
HUGE_PROMPT = {"prompt": "b" * (CONTEXT - 10)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("guards") / "tiny.gguf")


@pytest.fixture(scope="module")
def server(trivet, model):
    with serve(trivet, model, "-c", CONTEXT, "-np", 2, "--max-queue", 1) as server:
        yield server


def test_the_key_guards_all_but_the_page_and_health(trivet, model):
    with serve(trivet, model, "--api-key", "sesame") as server:
        for key in ("", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "sesame"):
            assert "API key" in server.ask(CHAT, SHORT, {"Authorization": key}).refusal(401)
        assert [server.ask(path).status for path in ("/metrics", "/status", "/v1/models")] == [401] * 3
        assert server.ask("/status").headers["WWW-Authenticate"] == "Bearer"
        assert [server.ask(path).status for path in ("/", "/health")] == [200] * 2
        for header in ({"Authorization": "Bearer sesame"}, {"X-Api-Key": "sesame"}):
            assert server.ask(CHAT, SHORT, header).status == 200


def test_foreign_pages_and_hosts_are_refused(server):
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        refused = server.ask(CHAT, SHORT, {"Origin": origin})
        assert (
            "--allow-origin" in refused.refusal(403) and "Access-Control-Allow-Origin" not in refused.headers
        )
    for host in ("other.example", "127.0.0.1.other.example", "localhost.other.example:80", "192.0.2.1"):
        assert "--allow-host" in server.ask("/", headers={"Host": host}).refusal(403)
    for host in ("localhost:1", "[::1]:1"):
        assert server.ask(CHAT, SHORT, {"Host": host, "Origin": f"http://{host}"}).status == 200


def test_pages_and_hosts_can_be_allowed(trivet, model):
    origin = "https://app.example"
    with serve(trivet, model, "--allow-origin", f"{origin}/", "--allow-host", "box.example,b:1") as server:
        assert [server.ask("/", headers={"Host": host}).status for host in ("b:1", "b:2")] == [200, 403]
        headers = {
            "Origin": origin,
            "Host": "box.example:80",
            "Access-Control-Request-Headers": "authorization",
        }
        asked = server.ask(CHAT, headers=headers, method="OPTIONS")
        assert asked.headers["Access-Control-Allow-Headers"] == "authorization"
        for answer in (asked, server.ask(CHAT, SHORT | {"stream": True}, headers)):
            assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, origin)


def test_limits_on_a_request(server):
    assert "32 MiB" in server.ask(CHAT, b"{", {"Content-Length": 2**40}).refusal(413)
    assert "32 MiB" in server.ask(CHAT, b" " * (33 << 20)).refusal(413)
    assert "header" in server.ask("/", headers={"Padding": "a" * 20_000}).refusal(431)
    assert "nested" in server.ask(CHAT, b"[" * 100_000).refusal(400)
    assert "keys" in server.ask(CHAT, {str(i): 0 for i in range(5000)}).refusal(400)
    assert "not valid" in server.ask(CHAT, b'{"messages": "\xff').refusal(400)
    with server.connect(b"\x16\x03\x01 hello\r\n\r\n") as connection:
        assert "no HTTP" in Answer.read(connection).refusal(400)
    head = f"POST {CHAT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    with server.connect(head + (b"100000\r\n" + b" " * 0x100000 + b"\r\n") * 33) as connection:
        assert "32 MiB" in Answer.read(connection).refusal(413)


def test_a_connection_serves_several_requests(server):
    body = json.dumps(SHORT | {"stream": True})
    with server.connect() as connection:
        for _ in range(3):
            connection.sendall(f"POST {CHAT} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            assert Answer.read(connection).events()[-1]["choices"][0]["finish_reason"] == "length"


def test_slow_clients_hold_up_nobody(server):
    starts = [b"", b"POST /v1/comp", f"POST {CHAT} HTTP/1.1\r\nContent-Length: 99\r\n\r\n{{".encode()]
    stalled = [server.connect(start) for start in starts * 20]
    # Its events outgrow the socket's buffers, and nobody reads them.
    with server.send(
        CHAT, SHORT | {"max_tokens": 6000, "stream": True, "logprobs": True, "top_logprobs": 20}
    ) as deaf:
        deaf.recv(1)
        assert server.ask(CHAT, SHORT).status == 200
        server.wait_for_load(0, 0)
        assert server.ask(CHAT, SHORT).status == 200
    for connection in stalled:
        connection.close()


def test_silent_connections_make_way_for_a_request(server):
    silent = [server.connect() for _ in range(520)]
    assert server.ask(CHAT, SHORT).status == 200
    assert silent[0].recv(1) == b""
    for connection in silent:
        connection.close()


def test_a_client_may_wait_for_permission_to_send_its_body(server):
    body = json.dumps(SHORT).encode()
    headers = {"Content-Length": len(body), "Expect": "100-continue"}
    with server.send(CHAT, headers=headers, method="POST") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert Answer.read(connection).status == 200


def test_the_queue_has_a_limit_and_one_who_leaves_it_makes_room(server):
    with server.send(TEXT, ENDLESS), server.send(TEXT, ENDLESS):
        server.wait_for_load(2, 0)
        with server.send(TEXT, ENDLESS):
            server.wait_for_load(2, 1)
            refused = server.ask(CHAT, SHORT)
            assert "try again" in refused.refusal(503) and refused.headers["Retry-After"] == "1"
            assert server.ask("/health").status == 200
        server.wait_for_load(2, 0)
    server.wait_for_load(0, 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("request_", "counter"),
    [(HUGE_PROMPT, "prompt_tokens_total"), (ENDLESS, "generated_tokens_total")],
    ids=["prefill", "decode"],
)
def test_a_client_that_leaves_ends_its_own_work_alone(server, request_, counter, stream):
    before = server.wait_for_load(0, 0)[counter]
    with server.send(TEXT, request_ | {"stream": stream}):
        wait_until(lambda: server.metrics()[counter] > before)
        neighbour = server.send(CHAT, SHORT | {"max_tokens": 300})
    with neighbour:
        assert Answer.read(neighbour).json()["usage"]["completion_tokens"] == 300
    after = server.wait_for_load(0, 0)
    assert after[counter] - before < CONTEXT / 2
    assert after["cache_pages_used"] == after["cache_pages_reusable"]


def test_sigterm_drains_running_and_waiting_requests(trivet, model):
    with serve(trivet, model, "-c", CONTEXT, "-np", 1) as server, server.connect() as idle:
        with server.send(TEXT, ENDLESS):
            server.wait_for_load(1, 0)
            waiting = server.send(CHAT, SHORT)
            server.wait_for_load(1, 1)
            server.process.terminate()
            wait_until(lambda: "Finishing 2 open requests" in server.log.read_text())
            assert idle.recv(1) == b""
            with pytest.raises(ConnectionRefusedError):
                server.connect()
        with waiting:
            assert Answer.read(waiting).json()["usage"]["completion_tokens"] == 3
        assert server.process.wait(60) == 0


def test_a_second_signal_ends_open_requests(trivet, model):
    with serve(trivet, model, "-c", CONTEXT) as server, server.send(TEXT, ENDLESS):
        server.wait_for_load(1, 0)
        server.process.send_signal(signal.SIGINT)
        wait_until(lambda: "Finishing" in server.log.read_text())
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
