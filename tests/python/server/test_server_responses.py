"""OpenAI's Responses API, through its own library, which validates every object and event."""

import json
from typing import Literal

import openai
import pydantic
import pytest
import scripted_agent as agent
from openai.types.responses import response_create_params
from serving import serve, user
from tiny_gguf import write_tiny_gguf

WEATHER = {"type": "function", **agent.WEATHER}
PATCH = {"type": "custom", "name": "patch", "description": "Edits."}
CRM = {
    "type": "namespace",
    "name": "crm",
    "description": "Customers.",
    "tools": [{"type": "function", "name": "find", "description": "Finds one."}],
}
HONOURED = """input instructions max_output_tokens parallel_tool_calls reasoning stream temperature text
    tool_choice tools top_p model"""
WITHOUT_EFFECT = """access_programs background_options context_management max_tool_calls metadata
    prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier
    storage_routing store stream_options truncation user"""
REFUSED = {
    "background": True,
    "conversation": "conv_1",
    "image": {"size": "auto"},
    "include": ["message.output_text.logprobs"],
    "moderation": {"model": "any"},
    "previous_response_id": "resp_1",
    "prompt": {"id": "pmpt_1"},
    "top_logprobs": 2,
}


def connect(server):
    url = f"{server.url}/v1"
    return openai.OpenAI(base_url=url, api_key="sesame", max_retries=0, _strict_response_validation=True)


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    with agent.serve_scripted_agent(trivet, tmp_path_factory.mktemp("responses")) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with connect(server) as client:
        yield client


@pytest.fixture(params=["plain", "streamed"])
def respond(request, client):
    def streamed(text, **fields):
        events = list(client.responses.create(model="any", input=text, stream=True, **fields))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        response = events[-1].response
        assert (events[0].type, events[-1].type) == ("response.created", f"response.{response.status}")
        assert [event.item for event in events if event.type.endswith("output_item.done")] == response.output
        for item in response.output:
            deltas = [e.delta for e in events if e.type.endswith(".delta") and e.item_id == item.id]
            assert "".join(deltas) == text_of(item)
        return response

    def plain(text, **fields):
        return client.responses.create(model="any", input=text, **fields)

    return streamed if request.param == "streamed" else plain


def text_of(item):
    if item.type == "tool_search_call":
        return ""
    if item.type in ("function_call", "custom_tool_call"):
        return item.arguments if item.type == "function_call" else item.input
    return "".join(part.text for part in item.content or item.summary)


def outline(response):
    return [(item.type, text_of(item)) for item in response.output]


def test_reasoning_and_an_answer(respond):
    response = respond("Hi")
    assert outline(response) == [("reasoning", "Hm, so."), ("message", "Hello there")]
    assert (response.status, response.output[0].summary) == ("completed", [])
    assert (response.usage.output_tokens, response.usage.output_tokens_details.reasoning_tokens) == (6, 3)
    assert respond("Hi", reasoning={"summary": "auto"}).output[0].summary[0].text == "Hm, so."
    assert outline(respond("Hi", reasoning={"effort": "none"})) == [("message", "Quick.")]


def test_the_librarys_stream_helper_builds_the_response(client):
    with client.responses.stream(model="any", input=agent.CALL, tools=[WEATHER]) as stream:
        snapshots = [event.snapshot for event in stream if hasattr(event, "snapshot")]
        assert snapshots[0] == stream.get_final_response().output_text == "One moment."
    assert json.loads(snapshots[-1]) == agent.ARGUMENTS


def test_a_tool_round_trip_has_the_prompt_of_the_same_chat(server, respond):
    first = respond(agent.CALL, tools=[WEATHER])
    call = first.output[-1]
    assert [item.type for item in first.output] == ["reasoning", "message", "function_call"]
    assert (call.name, json.loads(call.arguments)) == ("weather", agent.ARGUMENTS)

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "snow"}
    fields = {"instructions": "Be brief.", "extra_body": {"cache_salt": first.id}}
    second = respond(
        [user(agent.CALL), *first.output, result], tools=[WEATHER, {"type": "web_search"}], **fields
    )
    assert second.output_text == "It snows."
    calls = [{"id": "1", "function": {"name": "weather", "arguments": call.arguments}}]
    chat = [
        {"role": "system", "content": "Be brief."},
        user(agent.CALL),
        {"role": "assistant", "reasoning_content": "Ask.", "content": "One moment.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "1", "content": "snow"},
    ]
    agent.assert_is_last_prompt(server, second.usage.input_tokens, first.id, chat, tools=[WEATHER])


def test_custom_and_namespaced_tools_go_round(server, respond):
    first = respond(agent.SPECIAL_CALLS, tools=[PATCH, CRM])
    patch, find = first.output
    assert (patch.type, patch.name, patch.input) == ("custom_tool_call", "patch", agent.PATCH)
    assert (find.namespace, find.name, json.loads(find.arguments)) == ("crm", "find", {"id": 1})

    image = {"type": "input_image", "image_url": "data:,"}
    results = [
        {"type": "function_call_output", "call_id": find.call_id, "output": [image]},
        {"type": "custom_tool_call_output", "call_id": patch.call_id, "output": "done"},
    ]
    second = respond([user("a"), patch, find, *results], tools=[CRM], extra_body={"cache_salt": first.id})
    calls = [
        {"function": {"name": "patch", "arguments": {"input": agent.PATCH}}},
        {"function": {"name": "crm__find", "arguments": {"id": 1}}},
    ]
    chat = [user("a"), {"role": "assistant", "tool_calls": calls}]
    chat += [{"role": "tool", "content": content} for content in ("done", [image])]
    flat = [{"name": "crm__find", "description": "Customers.\n\nFinds one."}]
    agent.assert_is_last_prompt(server, second.usage.input_tokens, first.id, chat, tools=flat)


def test_a_tool_that_the_clients_search_finds_can_be_called_and_keeps_the_cache(respond):
    search = {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}
    first = respond(agent.SEARCH, tools=[search])
    (call,) = first.output
    assert (call.type, call.execution, call.arguments) == ("tool_search_call", "client", {"query": "crm"})
    found = {"type": "tool_search_output", "call_id": call.call_id, "tools": [CRM]}
    second = respond([user(agent.SEARCH), call, found, user(agent.SPECIAL_CALLS)], tools=[search])
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.input_tokens - 1
    assert (second.output[-1].namespace, second.output[-1].name) == ("crm", "find")


def test_a_custom_tools_regular_expression_is_enforced(respond):
    tool = PATCH | {"format": {"type": "grammar", "syntax": "regex", "definition": "up|down"}}
    response = respond("Hi", tools=[tool], tool_choice={"type": "custom", "name": "patch"})
    assert response.output[-1].input in ("up", "down")


def test_a_schema(client):
    class Report(pydantic.BaseModel):
        sky: Literal["grey"]

    assert client.responses.parse(model="any", input="Hi", text_format=Report).output_parsed.sky == "grey"


def test_a_reply_that_is_cut_short_is_incomplete_and_has_no_call(respond):
    response = respond(agent.BROKEN_CALL, tools=[WEATHER], max_output_tokens=2)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert [(item.type, item.status) for item in response.output] == [("message", "incomplete")]
    assert response.output_text.strip() == agent.BROKEN.strip()


def test_a_probe_may_have_no_input(respond):
    assert respond([], max_output_tokens=1).usage.output_tokens == 1


def test_an_overflow(respond):
    with pytest.raises(openai.BadRequestError, match="prompt is too long") as caught:
        respond("a" * agent.CONTEXT)
    assert (caught.value.code, caught.value.param) == ("context_length_exceeded", "input")


def test_each_field_of_the_library_has_been_considered():
    names = set(response_create_params.ResponseCreateParamsStreaming.__annotations__)
    assert names == {*HONOURED.split(), *WITHOUT_EFFECT.split(), *REFUSED}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        *(({field: value}, field) for field, value in REFUSED.items()),
        ({"input": None, "messages": [user("Hi")]}, "messages"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"reasoning_effort": "low"}, "reasoning_effort"),
        ({"n": 2}, "n"),
        ({"input": [{"id": "msg_1"}]}, "input[0].id"),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "input[0].type"),
        ({"input": [user([{"type": "input_image"}])]}, "input[0].content[0].type"),
        ({"tools": [WEATHER, {"type": "file_search"}]}, "tools[1].type"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"tools": [CRM, {"type": "function", "name": "crm__find"}]}, "tools[1].name"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
    ],
)
def test_what_would_change_the_meaning_is_refused_by_name(server, fields, named):
    refused = server.ask("/v1/responses", {"input": "Hi"} | fields)
    assert f"'{named}'" in refused.refusal(400) and json.loads(refused.body)["error"]["param"] == named


def test_a_failure_within_a_stream_is_an_exception(trivet, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "nan.gguf", poisoned=True)) as server:
        with connect(server) as client, pytest.raises(openai.APIError, match="NaN"):
            list(client.responses.create(model="any", input="Hi", stream=True))
        last = server.ask("/v1/responses", {"input": "Hi", "stream": True}).body.splitlines()[-2]
    failed = openai.types.responses.ResponseFailedEvent.model_validate_json(last.removeprefix(b"data: "))
    assert "NaN" in failed.response.error.message
