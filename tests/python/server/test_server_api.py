"""The routes and their answers, on tiny models."""

import json

import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from server_models import write_scripted_gguf
from serving import CHAT, TEXT, message_of, serve, user
from tiny_gguf import BOS, TEMPLATE, write_tiny_gguf

HELLO = [user("hello")]
# The last character but one is cut into three tokens.
SCRIPT = [
    b"<thi",
    b"nk>\nHm.\n</think>",
    b"\n\nOne \xf0",
    b"\x9f\x98",
    b"\x80.\n<tool_",
    b'call>\n{"name": "f", "arguments": {"x": 1}}\n</tool_call>',
    b'\n<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>',
]
TOOLS = [{"type": "function", "function": {"name": "f"}}]


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    model = write_tiny_gguf(tmp_path_factory.mktemp("api") / "tiny.gguf")
    with serve(trivet, model, "-c", 256, "--alias", "tiny") as server:
        yield server


def joined_calls(events):
    """A call's first part has its id and name, and the later ones only more of its arguments."""
    calls = []
    for event in events:
        for part in event["choices"][0]["delta"].get("tool_calls", []):
            assert ("id" in part) == ("name" in part["function"]) == (part["index"] == len(calls))
            if "id" in part:
                calls.append(part)
            else:
                calls[part["index"]]["function"]["arguments"] += part["function"]["arguments"]
    return calls


def test_arguments_stream_in_parts_and_a_call_that_breaks_off_is_text(trivet, tmp_path):
    script = [b'<tool_call>\n{"name": "f", "arguments": {"x": "', b"one " * 50, b"two ", b"three"]
    text = b"".join(script).decode()
    with serve(trivet, write_scripted_gguf(tmp_path / "script.gguf", script)) as server:
        choice = server.chat(HELLO, tools=TOOLS)["choices"][0]
        events = server.ask(CHAT, {"messages": HELLO, "tools": TOOLS, "stream": True}).events()
    assert choice["message"] == {"role": "assistant", "content": text, "refusal": None}
    deltas = [event["choices"][0]["delta"] for event in events]
    assert sum("tool_calls" in delta for delta in deltas) > 1
    assert "".join(delta.get("content") or "" for delta in deltas) == text
    (call,) = joined_calls(events)
    with pytest.raises(json.JSONDecodeError):
        json.loads(call["function"]["arguments"])
    assert choice["finish_reason"] == events[-1]["choices"][0]["finish_reason"] == "stop"


def test_an_unknown_call_syntax_is_named_at_start(trivet, server, tmp_path):
    calls = (
        "{% for m in messages %}{% for call in m.tool_calls %}RUN {{ call.function }}{% endfor %}{% endfor %}"
    )
    with serve(trivet, write_tiny_gguf(tmp_path / "odd.gguf", template=calls + TEMPLATE)) as odd:
        assert "the syntax of this chat template's tool calls is unknown" in odd.log.read_text()
        assert odd.chat(HELLO, tools=TOOLS, max_tokens=1)["usage"]["completion_tokens"] == 1
    assert "syntax" not in server.log.read_text()


def test_a_body_with_half_a_character_is_read(server):
    def prompt_tokens(text):
        body = b'{"messages": [{"role": "user", "content": "' + text + b'"}], "max_tokens": 1}'
        return server.ask(CHAT, body).json()["usage"]["prompt_tokens"]

    assert prompt_tokens(rb"a\ud83d") == prompt_tokens(b"a\xe4\xbd") == prompt_tokens("a\ufffd".encode())


def test_reasoning_calls_and_split_characters_are_the_same_streamed_and_not(trivet, tmp_path):
    with serve(trivet, write_scripted_gguf(tmp_path / "script.gguf", SCRIPT)) as server:
        reply = server.chat(HELLO, tools=TOOLS)
        events = server.ask(CHAT, {"messages": HELLO, "tools": TOOLS, "stream": True}).events()
    deltas = [event["choices"][0]["delta"] for event in events]
    streamed = {
        key: "".join(delta.get(key) or "" for delta in deltas) for key in ("content", "reasoning_content")
    }
    streamed["tool_calls"] = joined_calls(events)
    for message in (message_of(reply), streamed):
        assert (message["reasoning_content"], message["content"]) == ("Hm.", "One 😀.")
        assert [json.loads(call["function"]["arguments"]) for call in message["tool_calls"]] == [{"x": 1}, {}]
        assert len({call["id"] for call in message["tool_calls"]}) == 2
    assert deltas[0]["role"] == "assistant"
    assert [call["index"] for call in streamed["tool_calls"]] == [0, 1]
    assert reply["choices"][0]["finish_reason"] == events[-1]["choices"][0]["finish_reason"] == "tool_calls"


def test_a_stream_of_broken_characters_equals_the_plain_reply(trivet, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "tiny.gguf", b"a\xc3\xa9\xe4\xbd\xa0\xf0\xff")) as server:
        request = {"prompt": "a", "max_tokens": 200, "seed": 1, "temperature": 10}
        plain = server.ask(TEXT, request).json()["choices"][0]["text"]
        events = server.ask(TEXT, request | {"stream": True}).events()
    assert "é" in plain and "\ufffd" in plain
    assert "".join(event["choices"][0]["text"] for event in events) == plain


def test_a_text_is_continued_as_run_does(trivet, server, tmp_path):
    model = write_tiny_gguf(tmp_path / "tiny.gguf")
    expected = trivet(
        "run", "-m", model, "--device", "CPU", "-no-cnv", "-p", "ab", "-n", 20, "--temp", 0
    ).stdout
    for prompt in ("ab", ["ab"], [BOS, *b"ab"]):
        reply = server.ask(TEXT, {"prompt": prompt, "max_tokens": 20, "temperature": 0, "logprobs": 2}).json()
        choice = reply["choices"][0]
        assert (choice["text"], choice["finish_reason"]) == (expected.strip(), "length")
        assert choice["logprobs"]["tokens"] == list(choice["text"])
        assert choice["logprobs"]["text_offset"] == list(range(20))


def test_answers_have_the_members_that_the_specification_requires(server):
    request = {"messages": HELLO, "max_tokens": 2, "logprobs": True}
    reply = server.ask(CHAT, request).json()
    ChatCompletion.model_validate(reply, strict=True)
    assert message_of(reply).keys() == {"role", "content", "refusal"}
    assert reply["choices"][0]["logprobs"].keys() == {"content", "refusal"}

    assert not any("usage" in event for event in server.ask(CHAT, request | {"stream": True}).events())
    events = server.ask(CHAT, request | {"stream": True, "stream_options": {"include_usage": True}}).events()
    for event in events:
        ChatCompletionChunk.model_validate(event, strict=True)
    assert [event["usage"] is None for event in events] == [True, True, True, False]
    assert [[choice["finish_reason"] for choice in event["choices"]] for event in events] == [
        [None],
        [None],
        ["length"],
        [],
    ]


def test_a_texts_logprobs_hold_the_chosen_token_and_tell_bytes_apart(trivet, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "tiny.gguf", b"\xf0\xfe\xff")) as server:
        request = {"prompt": "a", "max_tokens": 5, "seed": 1}
        none, three = (
            Completion.model_validate(server.ask(TEXT, request | {"logprobs": n}).json()).choices[0].logprobs
            for n in (0, 3)
        )
    assert none.top_logprobs == [dict([pair]) for pair in zip(none.tokens, none.token_logprobs, strict=True)]
    assert three.top_logprobs[0].keys() == {r"bytes:\xf0", r"bytes:\xfe", r"bytes:\xff"}


def test_a_stop_string_in_the_last_bytes_is_a_stop(trivet, tmp_path):
    with serve(trivet, write_scripted_gguf(tmp_path / "script.gguf", [b"One <tool_"])) as server:
        choice = server.chat(HELLO, tools=TOOLS, stop="<tool", max_tokens=1)["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("One ", "stop")


def test_a_reply_ends_with_the_context(server):
    reply = server.chat(HELLO)
    assert reply["choices"][0]["finish_reason"] == "length" and reply["usage"]["total_tokens"] == 257
    refused = server.ask(CHAT, {"messages": [user("a" * 300)]})
    assert "256" in refused.refusal(400) and b"context_length_exceeded" in refused.body


def test_small_routes(server):
    assert server.ask("/health").json() == {"status": "ok"}
    assert [model["id"] for model in server.ask("/v1/models").json()["data"]] == ["tiny"]
    tokens = server.ask("/tokenize", {"content": "é~~</s>"}).json()["tokens"]
    assert tokens == [0xC3, 0xA9, 256, 258]
    assert server.ask("/detokenize", {"tokens": tokens}).json() == {"content": "é~~</s>"}
    assert "/v2" in server.ask("/v2").refusal(404)
    refused = server.ask(CHAT)
    assert "POST" in refused.refusal(405) and refused.headers["Allow"] == "POST"


def test_metrics_count_tokens(server):
    before = server.wait_for_load(0, 0)
    usage = server.chat(HELLO, max_tokens=7)["usage"]
    grown = {name: value - before[name] for name, value in server.wait_for_load(0, 0).items()}
    assert grown["generated_tokens_total"] == usage["completion_tokens"] == 7
    assert grown["prompt_tokens_total"] + grown["cached_tokens_total"] == usage["prompt_tokens"]


def test_bad_logits_fail_the_request(trivet, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "nan.gguf", poisoned=True)) as server:
        assert "NaN" in server.ask(CHAT, {"messages": HELLO}).refusal(500)
        stream = server.ask(CHAT, {"messages": HELLO, "stream": True})
    assert stream.status == 200
    assert "NaN" in json.loads(stream.body.removeprefix(b"data: "))["error"]["message"]


def test_a_port_in_use_is_named(trivet, server):
    result = trivet("serve", "-m", "unread.gguf", "--port", server.port, check=False)
    assert result.returncode == 1 and f"port {server.port}" in result.stderr
