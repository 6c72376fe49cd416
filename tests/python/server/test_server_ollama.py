"""Ollama's own client, against scripted models and the mock hub."""

import datetime
import json
from typing import Literal

import ollama
import pydantic
import pytest
from local_models import add_babblers, add_model, serve_local
from mock_hub import MODEL, REPOSITORY, MockHub
from server_models import write_scripted_gguf
from serving import CHAT, cached_tokens, user, wait_until
from tiny_gguf import CONTEXT, write_tiny_gguf

HELLO = [user("hello")]
ANSWER = "Two lines\u2028of 😀."
SCRIPT = [
    b"<think>",
    b"Hm.",
    b"</think>",
    "Two lines\u2028of ".encode() + b"\xf0\x9f",
    b"\x98\x80.",
    b'<tool_call>\n{"name": "weather", "arguments": {"city": ',
    b'"Paris", "id": 12345678901234567890123}}\n</tool_call>',
]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": "Tells the weather.",
            "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
        },
    }
]
FILL_TOKENS = [b"<|fim_prefix|>", b"<|fim_suffix|>", b"<|fim_middle|>"]
THINKING_TEMPLATE = "{{ messages[0].content }}{{ 'on' * 20 if enable_thinking }}"


class Capital(pydantic.BaseModel, extra="forbid"):
    city: str = pydantic.Field(max_length=8)
    continent: Literal["Europe", "Asia"]


@pytest.fixture(scope="module")
def hub():
    with MockHub() as hub:
        yield hub


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory, hub):
    home = add_babblers(tmp_path_factory.mktemp("ollama"))
    scratch = home / "model.gguf"
    add_model(home, "script", write_scripted_gguf(scratch, SCRIPT))
    add_model(home, "coder", write_scripted_gguf(scratch, [b"x + y", *FILL_TOKENS]))
    add_model(home, "thinker", write_tiny_gguf(scratch, template=THINKING_TEMPLATE))
    add_model(home, "closer", write_tiny_gguf(scratch, likely_tokens=b'"}:,{abc'))
    with serve_local(trivet, home, "--models-max", 0, "--allow-origin", "*", hub=hub) as server:
        yield server


@pytest.fixture
def client(server):
    with ollama.Client(host=server.url, trust_env=False) as client:
        yield client


def error_of(answer, status):
    assert answer.status == status, answer.body
    ((key, message),) = json.loads(answer.body).items()
    assert key == "error"
    return message


def test_a_stream_equals_the_plain_reply(client):
    request = {"model": "first", "messages": HELLO, "options": {"seed": 1, "num_predict": 9, "num_ctx": 99}}
    reply = client.chat(**request)
    *parts, last = client.chat(**request, stream=True)
    assert len(parts) == 9 and not any(part.done for part in parts)
    assert "".join(part.message.content for part in [*parts, last]) == reply.message.content
    for end in (reply, last):
        assert (end.done, end.done_reason, end.eval_count) == (True, "length", 9)
        assert end.prompt_eval_count == 1 + len("u:hello\na:")
        assert end.total_duration >= end.load_duration + end.prompt_eval_duration + end.eval_duration > 0
    request["options"]["stop"] = [reply.message.content[4:]]
    stopped = client.chat(**request)
    assert (stopped.message.content, stopped.done_reason) == (reply.message.content[:4], "stop")


def test_reasoning_and_calls_streamed_and_not(client):
    reply = client.chat("script", HELLO, tools=TOOLS, think=True)
    parts = [part.message for part in client.chat("script", HELLO, tools=TOOLS, think=True, stream=True)]
    for messages in ([reply.message], parts):
        assert "".join(message.thinking or "" for message in messages) == "Hm."
        assert "".join(message.content for message in messages) == ANSWER
        (call,) = [call.function for message in messages for call in message.tool_calls or []]
        assert (call.name, call.arguments) == ("weather", {"city": "Paris", "id": 12345678901234567890123})
    assert reply.done_reason == "stop"


def test_think_reaches_the_template(client):
    def prompt_tokens(think):
        return client.chat("thinker", HELLO, think=think, options={"num_predict": 1}).prompt_eval_count

    assert prompt_tokens(True) == prompt_tokens("high") == prompt_tokens(False) + 40


def test_a_tool_round_trip_gives_the_prompt_that_openais_form_gives(client, server):
    asking = client.chat("script", HELLO, tools=TOOLS).message
    result = {"role": "tool", "tool_name": "weather", "content": "snow"}
    tokens = client.chat("script", [*HELLO, asking, result], tools=TOOLS).prompt_eval_count

    arguments = json.dumps(asking.tool_calls[0].function.arguments)
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    history = [
        *HELLO,
        {"role": "assistant", "content": ANSWER, "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "snow"},
    ]
    same = server.chat(history, model="script", tools=TOOLS)
    assert same["usage"]["prompt_tokens"] == tokens == cached_tokens(same) + 1


def test_a_schema(client):
    options = {"seed": 1, "num_predict": 900}
    reply = client.chat("closer", HELLO, format=Capital.model_json_schema(), options=options)
    assert Capital.model_validate_json(reply.message.content).continent in ("Europe", "Asia")
    assert isinstance(
        json.loads(client.generate("closer", "hi", format="json", options=options).response), dict
    )


@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow(client, stream):
    with pytest.raises(ollama.ResponseError, match="prompt is too long") as refused:
        list(client.chat("first", [user("a" * CONTEXT)], stream=stream))
    assert refused.value.status_code == 400


def test_generate_through_the_template_raw_and_with_a_suffix(client):
    one = {"num_predict": 1}
    assert client.generate("first", "hi", system="be", options=one).prompt_eval_count == 1 + len(
        "s:be\nu:hi\na:"
    )
    assert client.generate("first", "hi", raw=True, options=one).prompt_eval_count == 1 + len("hi")
    parts = list(client.generate("script", "hi", stream=True))
    assert "".join(part.thinking or "" for part in parts) == "Hm." and parts[-1].done
    (token,) = client.generate("first", "hi", logprobs=True, top_logprobs=3, options=one).logprobs
    assert token.logprob < 0 and len(token.top_logprobs) == 3
    filled = client.generate("coder", "abc", suffix="de", options=one)
    assert filled.prompt_eval_count == 1 + len(FILL_TOKENS) + len("abcde")


def test_tags_and_show(client):
    listed = {model.model: model for model in client.list().models}["first:latest"]
    assert (listed.details.family, listed.details.quantization_level) == ("llama", "F32")
    assert listed.details.parameter_size == "0.15M" and listed.size > 4 * 140_000 and listed.modified_at
    card = client.show("first")
    assert card.modelinfo["llama.context_length"] == CONTEXT and card.details == listed.details
    assert "insert" not in card.capabilities and ".Suffix" not in card.template
    assert "insert" in client.show("coder").capabilities and ".Suffix" in client.show("coder").template


def test_keep_alive_loads_and_unloads(client, server):
    def minutes_left():
        now = datetime.datetime.now(datetime.UTC)
        found = [model for model in client.ps().models if model.model == "second:latest"]
        assert all((model.context_length, model.size_vram) == (CONTEXT, 0) for model in found)
        return [round((model.expires_at - now).total_seconds() / 60) for model in found]

    assert minutes_left() == []
    assert client.generate("second").done_reason == "load" and minutes_left() == [5]
    assert client.chat("second", keep_alive="1h30m").done_reason == "load" and minutes_left() == [90]
    client.chat("second", HELLO, keep_alive=-1, options={"num_predict": 1})
    assert minutes_left()[0] > 1e6
    assert client.generate("second", keep_alive=0).done_reason == "unload"
    wait_until(lambda: "Unloaded second" in server.log.read_text())
    assert client.chat("second", HELLO, keep_alive=0, options={"num_predict": 3}).eval_count == 3
    wait_until(lambda: minutes_left() == [])


def test_pull_and_then_chat(client, hub, tmp_path):
    hub.files = {MODEL: write_tiny_gguf(tmp_path / MODEL, b"z").read_bytes()}
    name = f"hf.co/{REPOSITORY}:Q4_K_M"
    *parts, last = client.pull(name, stream=True)
    assert parts[-1].completed == parts[-1].total == len(hub.files[MODEL]) and last.status == "success"
    assert client.chat(name, HELLO, options={"num_predict": 2}).message.content == "zz"
    assert client.pull(name).status == client.pull("first").status == "success"

    hub.commit, hub.files, hub.corrupt = "b" * 40, {MODEL: b"new" * 9999}, lambda content: content[::-1]
    with pytest.raises(ollama.ResponseError):
        list(client.pull(name, stream=True))
    assert client.chat(name, HELLO, options={"num_predict": 2}).message.content == "zz"
    with pytest.raises(ollama.ResponseError, match="OWNER/NAME"):
        client.pull("llama3.2")


def test_no_web_page_may_pull_even_if_it_may_chat(server, hub):
    requests = len(hub.tokens)
    for origin in ("https://app.example", server.url):
        assert "web page" in error_of(server.ask("/api/pull", {"model": REPOSITORY}, {"Origin": origin}), 403)
    assert len(hub.tokens) == requests


def test_errors_have_ollamas_shape(server):
    chat = {"model": "first", "messages": HELLO}
    generate = {"model": "first", "prompt": "hi"}
    refused = {
        "no local model": ("/api/chat", chat | {"model": "absent"}, 404),
        "not valid": ("/api/chat", b"{", 400),
        "'keep_alive'": ("/api/chat", chat | {"keep_alive": "soon"}, 400),
        "'format'": ("/api/chat", chat | {"format": "yaml"}, 400),
        "'options.top_p'": ("/api/chat", chat | {"options": {"top_p": 7}}, 400),
        "'options.mirostat'": ("/api/chat", chat | {"options": {"mirostat": 2}}, 400),
        "'messages[0].images'": ("/api/chat", chat | {"messages": [user("a") | {"images": ["AA=="]}]}, 400),
        "/api/generate": ("/api/chat", generate, 400),
        "'context'": ("/api/generate", generate | {"context": [1, 2]}, 400),
        "'format' needs": ("/api/generate", generate | {"raw": True, "format": "json"}, 400),
        "filling in code": ("/api/generate", generate | {"suffix": "a"}, 400),
        "there is no /api/push": ("/api/push", {"model": "first"}, 404),
        "takes POST": ("/api/chat", None, 405),
    }
    for words, (path, body, status) in refused.items():
        assert words in error_of(server.ask(path, body), status)
    assert "32 MiB" in error_of(server.ask("/api/chat", b"{", {"Content-Length": 2**40}), 413)
    assert "header" in error_of(server.ask("/api/tags", headers={"Padding": "a" * 20_000}), 431)
    assert "--allow-host" in error_of(server.ask("/api/tags", headers={"Host": "other.example"}), 403)
    assert server.ask(CHAT, b"{").refusal(400) and server.ask("/api/version").json()["server"] == "trivet"
