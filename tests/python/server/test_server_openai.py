"""OpenAI's own client, against a pretrained model."""

import json
import math
from typing import Literal

import openai
import pydantic
import pytest
from serving import serve, user

QUESTION = [user("What is the capital of France?")]
WEATHER = {
    "name": "weather",
    "description": "Tells the weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string", "maxLength": 20}},
        "required": ["city"],
        "additionalProperties": False,
    },
}


class Capital(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)
    continent: Literal["Europe", "Asia"]
    millions: int = pydantic.Field(ge=1, le=40)


@pytest.fixture(scope="module")
def client(trivet, smollm):
    with (
        serve(trivet, smollm, "--api-key", "sesame", "-c", 1024, threads=2) as server,
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="sesame", max_retries=0) as client,
    ):
        yield client


def chat(client, messages=QUESTION, **fields):
    fields = {"temperature": 0, "max_tokens": 8} | fields
    return client.chat.completions.create(model="any", messages=messages, **fields)


def test_a_stream_equals_the_plain_reply(client):
    reply = chat(client)
    assert "Paris" in reply.choices[0].message.content
    *events, last = chat(client, stream=True, stream_options={"include_usage": True})
    assert (
        "".join(event.choices[0].delta.content or "" for event in events) == reply.choices[0].message.content
    )
    assert events[-1].choices[0].finish_reason == reply.choices[0].finish_reason
    assert last.usage.total_tokens == reply.usage.total_tokens


def test_a_tool_round_trip(client):
    messages = [user("What is the weather in Paris?")]
    tools = [{"type": "function", "function": WEATHER}]
    forced = {"type": "function", "function": {"name": "weather"}}
    choice = chat(client, messages, tools=tools, tool_choice=forced, max_tokens=80).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert json.loads(call.function.arguments) == {"city": "Paris"}

    # Unconstrained, a model this small only repeats its call.
    report = {"type": "json_object", "schema": {"enum": ["snow", "rain"]}}
    for weather in ("snow", "rain"):
        result = {"role": "tool", "tool_call_id": call.id, "content": f'"{weather}"'}
        reply = chat(client, [*messages, choice.message, result], response_format=report)
        assert reply.choices[0].message.content.strip() == result["content"]


def test_a_parsed_schema(client):
    messages = [user("Name the capital of France and its continent, in JSON.")]
    reply = client.chat.completions.parse(
        model="any", messages=messages, response_format=Capital, temperature=0
    )
    assert reply.choices[0].message.parsed.city == "Paris"


def test_logprobs(client):
    choice = chat(client, logprobs=True, top_logprobs=3, max_tokens=4).choices[0]
    entries = choice.logprobs.content
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == choice.message.content
    for entry in entries:
        assert (entry.token, entry.logprob) == (entry.top_logprobs[0].token, entry.top_logprobs[0].logprob)
        assert 0.5 < sum(math.exp(other.logprob) for other in entry.top_logprobs) <= 1.0001


def test_a_stop_string_may_span_tokens(client):
    choice = chat(client, stop=["never", "tal of F"]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("The capi", "stop")
    events = chat(client, stop="tal of F", stream=True)
    assert "".join(event.choices[0].delta.content or "" for event in events) == "The capi"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_seed_fixes_the_reply(client):
    def text(seed):
        reply = client.completions.create(model="any", prompt="A", max_tokens=5, temperature=2, seed=seed)
        return reply.choices[0].text

    assert text(1) == text(1) != text(2)


def test_a_second_turn_reuses_the_first(client):
    first = chat(client)
    second = chat(client, [*QUESTION, first.choices[0].message, user("And of Italy?")], max_tokens=1)
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1


def test_errors_become_the_clients_exceptions(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.BadRequestError) as caught:
        chat(client, [user("word " * 2000)])
    assert caught.value.code == "context_length_exceeded"
