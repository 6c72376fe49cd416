"""Several replies to one request, and the log-probabilities of a prompt."""

import json

import pytest
import scripted_agent as agent
from server_models import write_hybrid_gguf
from serving import CHAT, TEXT, serve, user
from tiny_gguf import BOS, write_tiny_gguf

HELLO = [user("hello")]


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    model = write_tiny_gguf(tmp_path_factory.mktemp("choices") / "tiny.gguf")
    with serve(trivet, model, "-c", 2048, "-np", 3, "--max-queue", 2) as server:
        yield server


@pytest.fixture(scope="module")
def scripted(trivet, tmp_path_factory):
    with agent.serve_scripted_agent(trivet, tmp_path_factory.mktemp("scripted")) as server:
        yield server


def complete(server, prompt, **fields):
    return server.ask(TEXT, {"prompt": prompt, "max_tokens": 6, "temperature": 0} | fields).json()


def contents(reply):
    assert [choice["index"] for choice in reply["choices"]] == list(range(len(reply["choices"])))
    return [choice.get("text") or choice["message"]["content"] for choice in reply["choices"]]


def test_each_choice_has_the_next_seed_streamed_or_not(server):
    request = {"messages": HELLO, "max_tokens": 6, "seed": 7}
    alone = [contents(server.ask(CHAT, request | {"seed": 7 + i}).json())[0] for i in range(7)]
    reply = server.ask(CHAT, request | {"n": 7}).json()
    assert contents(reply) == alone and len(set(alone)) == 7
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (11, 42)

    parts = [event["choices"][0] for event in server.ask(CHAT, request | {"n": 7, "stream": True}).events()]
    for index, content in enumerate(alone):
        own = [part for part in parts if part["index"] == index]
        assert "".join(part["delta"].get("content", "") for part in own) == content
        assert (own[0]["delta"]["role"], own[-1]["finish_reason"]) == ("assistant", "length")


@pytest.mark.parametrize(
    ("write", "flags"),
    [(write_tiny_gguf, ["-np", 4]), (write_tiny_gguf, ["-np", 1]), (write_hybrid_gguf, ["-np", 4])],
)
def test_a_prompt_is_read_once_for_all_its_choices(trivet, tmp_path, write, flags):
    with serve(trivet, write(tmp_path / "model.gguf"), "--max-queue", 0, *flags) as server:
        reply = complete(server, "a" * 1000, n=5)
        assert 1000 < server.wait_for_load(0, 0)["prompt_tokens_total"] == reply["timings"]["prompt_n"] < 1300
    assert len(contents(reply)) == 5 and len(set(contents(reply))) == 1


def test_each_choice_has_its_own_grammar_and_calls(scripted):
    schema = {"type": "json_object", "schema": {"const": "grey"}}
    assert list(map(json.loads, contents(scripted.chat(HELLO, n=3, response_format=schema)))) == ["grey"] * 3
    choices = scripted.chat([user(agent.CALL)], tools=[agent.WEATHER], n=2)["choices"]
    assert len({choice["message"]["tool_calls"][0]["id"] for choice in choices}) == 2


def test_more_prompts_than_the_queue_holds_are_answered_in_order(server):
    prompts = [letter * 3 for letter in "abcdefghijkl"]
    alone = [contents(complete(server, prompt))[0] for prompt in prompts]
    assert contents(complete(server, prompts)) == alone
    assert contents(complete(server, [[BOS, *b"aaa"], "bbb"], n=2)) == [alone[0]] * 2 + [alone[1]] * 2
    assert "2048" in server.ask(TEXT, {"prompt": ["a"] * 2049}).refusal(400)
    assert "'n'" in server.ask(TEXT, {"prompt": ["a"] * 17, "n": 128}).refusal(400)
    assert "too long" in server.ask(TEXT, {"prompt": ["a", "a" * 3000]}).refusal(400)


def test_a_request_cannot_multiply_its_prompts_without_bound(server):
    echo = {"prompt": "a" * 1000, "echo": True, "logprobs": 20, "n": 128, "max_tokens": 0}
    assert "'echo' would list more than" in server.ask(TEXT, echo).refusal(400)
    many = {"prompt": ["a" * 2000] * 1100, "max_tokens": 0}
    assert "tokens in all" in server.ask(TEXT, many).refusal(400)


def test_a_client_that_leaves_ends_all_its_choices(server):
    with server.send(TEXT, {"prompt": "a", "n": 100}):
        before = server.wait_for_load(3, 0)["generated_tokens_total"]
    assert server.wait_for_load(0, 0)["generated_tokens_total"] - before < 3 * 2048


def test_an_echo_scores_the_prompt_as_generating_it_did(server):
    written = complete(server, "é", logprobs=2)["choices"][0]
    prompt = "é" + written["text"]
    for limit in (0, 1):
        first, second = complete(server, prompt, echo=True, logprobs=2, max_tokens=limit, n=2)["choices"]
        scores = first["logprobs"]
        assert first["text"].startswith(prompt) and len(first["text"]) == len(prompt) + limit
        assert scores["tokens"][:9] == ["<s>", r"bytes:\xc3", r"bytes:\xa9", *written["text"]]
        assert scores["text_offset"] == [0, 0, 1, *range(1, 7 + limit)]
        assert (scores["token_logprobs"][0], scores["top_logprobs"][0]) == (None, None)
        assert scores["token_logprobs"][3:9] == pytest.approx(written["logprobs"]["token_logprobs"], abs=0.01)
        assert second["logprobs"]["token_logprobs"][:9] == scores["token_logprobs"][:9]

    request = {"prompt": [BOS, *b"ab"], "echo": True, "max_tokens": 3, "temperature": 0}
    events = server.ask(TEXT, request | {"stream": True, "logprobs": 0, "return_progress": True}).events()
    parts = [event["choices"][0] for event in events]
    whole = contents(server.ask(TEXT, request).json())[0]
    assert "".join(part["text"] for part in parts) == whole and whole.startswith("<s>ab")
    assert (
        "".join(token for part in parts if part["logprobs"] for token in part["logprobs"]["tokens"]) == whole
    )


def test_an_echo_lists_the_end_token_which_harnesses_count_on(scripted):
    choice = complete(scripted, agent.SILENCE, echo=True, logprobs=1, max_tokens=1)["choices"][0]
    assert (choice["text"], choice["logprobs"]["tokens"]) == (agent.SILENCE, ["<s>", agent.SILENCE, "</s>"])


def test_a_logit_bias_in_each_form(server):
    assert contents(complete(server, "a", logit_bias={str(ord("!")): 100})) == ["!" * 6]
    assert contents(server.chat(HELLO, max_tokens=3, logit_bias=[["?", 100]])) == ["???"]
    (plain,) = contents(complete(server, "a"))
    for ban in ({str(ord(plain[0])): -100}, [[ord(plain[0]), False]], {plain[0]: False}):
        assert plain[0] not in contents(complete(server, "a", logit_bias=ban))[0]
