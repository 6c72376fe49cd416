"""Several models in one server: names, loading and unloading."""

import re

import pytest
from local_models import ALPHABETS, add_babblers, add_model, loaded, serve_local, states
from serving import CHAT, TEXT, Answer, message_of, serve, user, wait_until
from tiny_gguf import CONTEXT, write_tiny_gguf

LONG_CONTEXT = 200_000
# The reply would not end for many minutes.
ENDLESS = {"model": "long", "prompt": "a"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = add_babblers(tmp_path_factory.mktemp("pool"))
    scratch = home / "model.gguf"
    add_model(home, "long", write_tiny_gguf(scratch, context=LONG_CONTEXT))
    add_model(home, "untemplated", write_tiny_gguf(scratch, template="{% if %}"))
    scratch.write_bytes(write_tiny_gguf(scratch).read_bytes()[:-999])
    add_model(home, "truncated", scratch)
    return home


def short(model):
    return {"model": model, "messages": [user("hello")], "max_tokens": 4}


def check_reply(answer, model):
    reply = answer.json()
    assert reply["model"] == f"{model}:latest"
    assert re.fullmatch(f"[{ALPHABETS.get(model, 'a-z')}]{{4}}", message_of(reply)["content"])


def use(server, model):
    check_reply(server.ask(CHAT, short(model)), model)


def wait_for_metric(server, name, value):
    wait_until(lambda: server.metrics().get(name) == value)


def wait_for_long_replies(server, count):
    wait_for_metric(server, 'requests_running{model="long:latest"}', count)


def test_models_load_on_demand_and_the_least_recently_used_leaves(trivet, home, device):
    with serve_local(trivet, home, "--models-max", 2, device=device) as server:
        assert set(states(server).values()) == {"unloaded"} and server.ask("/health").status == 200
        assert server.ask("/status?model=first%3Alatest").json()["state"] == "unloaded"
        for model in ("first", "second", "first", "third"):
            use(server, model)
        assert loaded(server) == {"first", "third"}
        assert server.ask("/v1/models/first%3Alatest").json()["context_length"] == CONTEXT
        status = server.ask("/status?other=1&model=first").json()
        assert (status["state"], status["devices"][-1]["name"]) == ("loaded", device)
        wait_for_metric(server, 'generated_tokens_total{model="first:latest"}', 8)
        assert (server.metrics()["models_loaded"], server.metrics()["model_loads_total"]) == (2, 3)


def test_a_name_is_never_a_path(trivet, home):
    path = write_tiny_gguf(home / "outside.gguf")
    with serve_local(trivet, home) as server:
        blob = next((home / "ollama" / "blobs").iterdir())
        for name in (
            path,
            blob,
            "../outside.gguf",
            "../../outside.gguf",
            "first/../second",
            "a\0b",
            "a" * 9999,
        ):
            refused = server.ask(CHAT, short(str(name)))
            assert "no local model" in refused.refusal(404) and b"model_not_found" in refused.body
        assert "/v1/models" in server.ask(CHAT, short(None)).refusal(400)
        assert "'model'" in server.ask(CHAT, short(7)).refusal(400)
        assert loaded(server) == set()


def test_another_sites_page_loads_no_model(trivet, home):
    image = {"Sec-Fetch-Site": "cross-site"}
    with serve_local(trivet, home, "--allow-origin", "https://app.example") as server:
        assert server.ask("/props?model=first", headers=image).status == 403
        assert loaded(server) == set()
        assert (
            server.ask("/props?model=first", headers=image | {"Origin": "https://app.example"}).status == 200
        )
        assert loaded(server) == {"first"}


def test_a_lone_model_needs_no_name_and_a_new_file_replaces_it(trivet, tmp_path):
    with serve_local(trivet, tmp_path) as server:
        assert states(server) == {}
        for letter in "ab":
            add_model(tmp_path, "only", write_tiny_gguf(tmp_path / "model.gguf", letter.encode()))
            assert message_of(server.ask(CHAT, short(None)).json())["content"] == 4 * letter
            assert server.metrics()["models_loaded"] == 1


def test_with_one_model_any_name_means_it(trivet, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "tiny.gguf"), "--keep-alive", 0) as server:
        for name in ("other", "/etc/passwd", None, 7):
            assert server.ask(CHAT, short(name)).json()["model"] == "tiny.gguf"
        assert server.ask("/api/generate", {"model": "other", "keep_alive": 0}).status == 200
        assert states(server) == {"tiny.gguf": "loaded"}
        assert "without -m" in server.ask("/api/pull", {"model": "a/b"}).body.decode()


def test_a_model_that_fails_to_load_harms_no_other(trivet, home):
    with serve_local(trivet, home, "--models-max", 1) as server:
        use(server, "first")
        for model in ("truncated", "untemplated"):
            assert f"cannot load {model}:latest" in server.ask(CHAT, short(model)).refusal(500)
            assert loaded(server) == {"first"}
        use(server, "first")
        metrics = server.metrics()
        assert (metrics["model_loads_total"], metrics["model_load_failures_total"]) == (1, 2)
        assert server.ask("/health").status == 200


def test_the_default_context_suits_agents_and_never_passes_the_trained_one(trivet, home):
    for flags, expected in {(): 65536, ("-c", 100_000): 100_000, ("-c", 0): LONG_CONTEXT}.items():
        with serve_local(trivet, home, *flags) as server:
            for model, context in {"long": expected, "first": CONTEXT}.items():
                use(server, model)
                assert server.ask(f"/v1/models/{model}").json()["context_length"] == context


def test_an_idle_model_is_unloaded_but_not_one_in_use(trivet, home):
    with serve_local(trivet, home, "--keep-alive", "1ms") as server:
        with server.send(TEXT, ENDLESS):
            wait_for_long_replies(server, 1)
            use(server, "first")
            wait_until(lambda: "Unloaded first:latest, which was idle" in server.log.read_text())
            assert loaded(server) == {"long"}
        wait_until(lambda: "Unloaded long:latest" in server.log.read_text())


def test_a_load_waits_for_a_model_in_use_but_not_for_ever(trivet, home):
    with serve_local(trivet, home, "--models-max", 1) as server:
        earlier = server.send(TEXT, ENDLESS)
        wait_for_long_replies(server, 1)
        # More requests wait than the server has threads.
        waiting = [server.send(CHAT, short("first")) for _ in range(40)]
        wait_for_metric(server, "requests_waiting_for_load", 40)
        assert states(server)["first"] == "loading"
        # While the earlier request runs, the model serves others too.
        use(server, "long")
        later = server.send(TEXT, ENDLESS)
        wait_for_long_replies(server, 2)
        earlier.close()
        wait_until(lambda: "end=cancelled" in server.log.read_text())
        # From then on, its new requests queue behind the load.
        last = server.send(CHAT, short("long"))
        wait_for_metric(server, "requests_waiting_for_load", 41)
        assert loaded(server) == {"long"}
        later.close()
        for connection, model in [*((one, "first") for one in waiting), (last, "long")]:
            with connection:
                check_reply(Answer.read(connection), model)
        assert server.metrics()["model_loads_total"] == 3


def test_a_load_that_nobody_waits_for_is_dropped(trivet, home):
    with serve_local(trivet, home, "--models-max", 1) as server, server.send(TEXT, ENDLESS):
        wait_for_long_replies(server, 1)
        with server.send(CHAT, short("first")):
            wait_for_metric(server, "requests_waiting_for_load", 1)
        wait_until(lambda: states(server)["first"] == "unloaded")
        assert "status=499" in server.log.read_text() and loaded(server) == {"long"}


def test_signals_end_a_server_whose_requests_wait_for_a_load(trivet, home):
    with serve_local(trivet, home, "--models-max", 1) as server, server.send(TEXT, ENDLESS):
        wait_for_long_replies(server, 1)
        with server.send(CHAT, short("first")):
            wait_for_metric(server, "requests_waiting_for_load", 1)
            server.process.terminate()
            wait_until(lambda: "Finishing 2 open requests" in server.log.read_text())
            server.process.terminate()
            assert server.process.wait(60) == 0


def test_flags_for_one_model_need_it_named(trivet):
    for flags in (["-a", "name"], ["-md", "draft.gguf"]):
        refused = trivet("serve", "--port", 0, *flags, check=False)
        assert refused.returncode == 2 and "-m or -hf" in refused.stderr
    assert "5m" in trivet("serve", "--keep-alive", "soon", check=False).stderr
