"""Anthropic's Messages API, through its own library, which validates every object and event."""

import json
import re
from typing import Literal

import anthropic
import pydantic
import pytest
import scripted_agent as agent
from serving import CHAT, Answer, cached_tokens, serve, user
from tiny_gguf import write_tiny_gguf

MESSAGES = "/v1/messages?beta=true"
WEATHER = {
    "name": "weather",
    "description": "Tells the weather.",
    "input_schema": agent.WEATHER["parameters"],
}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
THINKING = {"type": "enabled", "budget_tokens": 1024}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}


def connect(server, key="sesame"):
    return anthropic.Anthropic(
        base_url=server.url, api_key=key, max_retries=0, _strict_response_validation=True
    )


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    with agent.serve_scripted_agent(trivet, tmp_path_factory.mktemp("anthropic")) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with connect(server) as client:
        yield client


@pytest.fixture(params=["plain", "streamed"])
def send(request, client):
    def send(*messages, **fields):
        fields = {"model": "any", "messages": messages, "max_tokens": 4096} | fields
        if request.param == "plain":
            return client.messages.create(**fields)
        with client.messages.stream(**fields) as stream:
            steps = " ".join(event.type for event in stream if event.type.startswith(("message", "content")))
            blocks = "(content_block_start (content_block_delta )*content_block_stop )+"
            assert re.fullmatch(f"message_start {blocks}message_delta message_stop", steps)
            return stream.get_final_message()

    return send


def text(words):
    return {"type": "text", "text": words}


def outline(message):
    return [(block.type, getattr(block, block.type, None)) for block in message.content]


def prompt_size(message):
    usage = message.usage
    return usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens


def refusal(answer, status, kind):
    body = json.loads(answer.body)
    assert (answer.status, body["type"], body["error"]["type"]) == (status, "error", kind)
    return body["error"]["message"]


def test_the_model_reasons_only_when_asked(send):
    assert outline(send(user("Hi"))) == [("text", "Quick.")]
    assert outline(send(user("Hi"), thinking={"type": "disabled"})) == [("text", "Quick.")]
    for thinking in (THINKING, {"type": "adaptive"}):
        message = send(user("Hi"), thinking=thinking)
        assert outline(message) == [("thinking", "Hm, so."), ("text", "Hello there")]
        assert message.content[0].signature
        assert (message.stop_reason, message.usage.output_tokens) == ("end_turn", 6)


def test_the_budget_ends_the_reasoning(send):
    message = send(user("Hi"), thinking=THINKING | {"budget_tokens": 1})
    assert outline(message)[0] == ("thinking", "Hm") and message.content[1].type == "text"


def test_a_tool_round_trip_has_the_prompt_of_the_same_chat(server, client, send):
    first = send(user(agent.CALL), tools=[WEATHER], thinking=THINKING)
    call = first.content[-1]
    assert [block.type for block in first.content] == ["thinking", "text", "tool_use"]
    assert (first.stop_reason, call.name, call.input) == ("tool_use", "weather", agent.ARGUMENTS)

    result = {"type": "tool_result", "tool_use_id": call.id, "content": [text("snow"), IMAGE]}
    messages = [user(agent.CALL), {"role": "assistant", "content": first.content}, user([result])]
    fields = {"tools": [WEATHER, SEARCH], "system": [text("Be"), text("brief.")], "thinking": THINKING}
    second = send(*messages, **fields, extra_body={"cache_salt": first.id})
    assert outline(second) == [("text", "It snows.")]
    calls = [{"id": "1", "function": {"name": "weather", "arguments": agent.ARGUMENTS}}]
    chat = [
        {"role": "system", "content": "Be\nbrief."},
        user(agent.CALL),
        {"role": "assistant", "reasoning_content": "Ask.", "content": "One moment.", "tool_calls": calls},
        {
            "role": "tool",
            "tool_call_id": "1",
            "content": "snow\n[image left out: this model reads only text]",
        },
    ]
    agent.assert_is_last_prompt(server, prompt_size(second), first.id, chat, tools=[agent.WEATHER])
    assert client.messages.count_tokens(model="any", messages=messages, **fields).input_tokens == prompt_size(
        second
    )


def test_a_failed_tool_a_document_and_a_late_system_message_reach_the_model(server):
    failed = {"type": "tool_result", "tool_use_id": "1", "content": "no such city", "is_error": True}
    document = {"type": "document", "title": "Notes", "source": {"type": "text", "data": "It is cold."}}
    late = {"role": "system", "content": "Hurry."}
    use = {"type": "tool_use", "id": "1", "name": "weather", "input": {}}
    messages = [user("a"), {"role": "assistant", "content": [use]}, user([failed, document]), late]
    usage = server.ask(MESSAGES, {"messages": messages, "cache_salt": "late"}).json()["usage"]
    chat = [
        user("a"),
        {"role": "assistant", "tool_calls": [{"function": {"name": "weather"}}]},
        {"role": "tool", "content": "The tool failed: no such city"},
        user("Notes\nIt is cold."),
        late,
    ]
    agent.assert_is_last_prompt(server, usage["input_tokens"], "late", chat, reasoning_effort="none")


def test_a_billing_line_does_not_break_the_cache(server, send):
    def line(number):
        return f"x-anthropic-billing-header: cc_version=2.1; cch={number};"

    send(user("Hi"), system=[text(line(1)), text("Be brief.")])
    assert send(user("Hi"), system=[text(line(22)), text("Be brief.")]).usage.input_tokens == 1
    assert send(user("Hi"), system=f"{line(333)}\nBe brief.").usage.input_tokens == 1
    through_a_gateway = [{"role": "system", "content": [text(line(4)), text("Be brief.")]}, user("Hi")]
    reply = server.ask(CHAT, {"messages": through_a_gateway, "reasoning_effort": "none"}).json()
    assert cached_tokens(reply) == reply["usage"]["prompt_tokens"] - 1


def test_a_deferred_tool_is_described_where_it_is_found_and_keeps_the_cache(client, send):
    finder = {"name": "finder", "input_schema": {"type": "object"}}
    deferred = WEATHER | {"defer_loading": True}
    first = send(user("a"), tools=[finder])
    use = {"type": "tool_use", "id": "1", "name": "finder", "input": {}}
    found = {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": [{"type": "tool_reference", "tool_name": "weather"}],
    }
    messages = [user("a"), {"role": "assistant", "content": [use]}, user([found]), user(agent.CALL)]
    second = send(*messages, tools=[deferred, finder])
    assert second.usage.cache_read_input_tokens >= prompt_size(first) - 1
    assert second.content[-1].input == agent.ARGUMENTS

    def size(messages, *tools):
        return client.messages.count_tokens(
            model="any", messages=messages, tools=[finder, *tools]
        ).input_tokens

    assert size(messages, deferred) > size(messages) + len(WEATHER["description"])
    hosted_search = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    assert size([user("a")], deferred) == size([user("a")])
    assert size([user("a")], deferred, hosted_search) == size([user("a")], WEATHER)


def test_deferred_tools_take_none_of_the_context(send):
    huge = {"name": "huge", "description": "a" * 9 * agent.CONTEXT, "defer_loading": True}
    assert prompt_size(send(user("a"), tools=[WEATHER, huge])) == prompt_size(
        send(user("a"), tools=[WEATHER])
    )


def test_a_system_message_may_set_the_effort_or_expire(send):
    effort = {"role": "system", "content": [], "output_config": {"effort": "high"}}
    assert send(user("Hi"), effort).content[0].type == "thinking"
    reminder = {"role": "system", "content": "Hurry.", "clear_at": "next_user_message"}
    assert prompt_size(send(user("a"), reminder, user("b"))) == prompt_size(send(user("a"), user("b")))
    assert prompt_size(send(user("a"), reminder)) > prompt_size(send(user("a")))


def test_an_agents_earlier_reasoning_is_kept_unless_the_request_says_otherwise(send):
    def size(*blocks, **fields):
        reply = {"role": "assistant", "content": [*blocks, text("b")]}
        return prompt_size(send(user("a"), reply, user("c"), **fields))

    thought = {"type": "thinking", "thinking": "Hm.", "signature": ""}
    assert size(thought, tools=[WEATHER]) == size(tools=[WEATHER]) + len("<think>Hm.</think>")
    assert size(thought) == size()
    dropped = {"chat_template_kwargs": {"preserve_thinking": False}}
    assert size(thought, tools=[WEATHER], extra_body=dropped) == size(tools=[WEATHER])


def test_a_forced_call_and_a_schema(client, send):
    report = {"name": "report", "input_schema": agent.SCHEMA}
    message = send(user("Hi"), tools=[WEATHER, report], tool_choice={"type": "tool", "name": "report"})
    assert (message.content[-1].name, message.content[-1].input) == ("report", {"sky": "grey"})
    message = send(user("Hi"), output_config={"format": {"type": "json_schema", "schema": agent.SCHEMA}})
    assert json.loads(message.content[-1].text) == {"sky": "grey"}

    class Report(pydantic.BaseModel):
        sky: Literal["grey", "blue"]

    parsed = client.messages.parse(model="any", messages=[user("Hi")], max_tokens=99, output_format=Report)
    assert isinstance(parsed.parsed_output, Report)


def test_each_way_to_stop(send):
    message = send(user("Hi"), thinking=THINKING, stop_sequences=["lo t"])
    assert (message.content[-1].text, message.stop_reason, message.stop_sequence) == (
        "Hel",
        "stop_sequence",
        "lo t",
    )
    assert send(user("Hi"), thinking=THINKING, max_tokens=1).stop_reason == "max_tokens"
    full = send(user("a" * (agent.CONTEXT - len("_user:;\nassistant:"))), thinking=THINKING)
    assert full.stop_reason == "model_context_window_exceeded"
    assert outline(send(user(agent.SILENCE))) == [("text", "")]


def test_a_call_that_breaks_off_is_text(send):
    message = send(user(agent.BROKEN_CALL), tools=[WEATHER])
    assert ([block.type for block in message.content], message.stop_reason) == (["text"], "end_turn")
    assert message.content[0].text.strip() == agent.BROKEN.strip()


def test_an_overflow_gives_both_numbers_and_can_still_be_counted(client, send):
    messages = [user("a" * agent.CONTEXT)]
    size = client.messages.count_tokens(model="any", messages=messages).input_tokens
    with pytest.raises(
        anthropic.BadRequestError, match=f"prompt is too long: {size} tokens > {agent.CONTEXT} max"
    ):
        send(*messages)
    assert client.messages.count_tokens(model="any", messages=[user("a" * 9000)]).input_tokens > 9000


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [user([text("See"), IMAGE])]}, "messages[0].content[1].type"),
        (
            {"messages": [{"role": "system", "content": [{"type": "tool_removal"}]}]},
            "messages[0].content[0].type",
        ),
        ({"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
        ({"container": "container_1"}, "container"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tools[0].type"),
        ({"tools": [SEARCH]}, "tools"),
        ({"tools": [WEATHER], "tool_choice": {"type": "tool", "name": "other"}}, "tool_choice"),
        ({"thinking": {"type": "enabled", "budget_tokens": "many"}}, "thinking.budget_tokens"),
    ],
)
def test_what_would_change_the_meaning_is_refused_by_name(server, fields, named):
    refused = server.ask(MESSAGES, {"messages": [user("Hi")]} | fields)
    assert f"'{named}'" in refusal(refused, 400, "invalid_request_error")


def test_errors_before_a_route_have_anthropics_shape(server):
    with connect(server, "wrong") as stranger, pytest.raises(anthropic.AuthenticationError) as caught:
        stranger.messages.count_tokens(model="any", messages=[user("Hi")])
    assert caught.value.body["error"]["type"] == "authentication_error"
    assert "/batches" in refusal(server.ask("/v1/messages/batches"), 404, "not_found_error")
    with server.send(MESSAGES, b"{", {"X-Api-Key": "sesame", "Content-Length": 2**30}) as connection:
        assert "MiB" in refusal(Answer.read(connection), 413, "request_too_large")


def test_a_failure_within_a_stream_is_an_exception(trivet, tmp_path):
    with (
        serve(trivet, write_tiny_gguf(tmp_path / "nan.gguf", poisoned=True)) as server,
        connect(server) as client,
        pytest.raises(anthropic.APIStatusError, match="NaN"),
    ):
        list(client.messages.create(model="any", messages=[user("Hi")], max_tokens=9, stream=True))
