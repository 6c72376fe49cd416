"""A request's field is honoured, refused by name, or changes nothing."""

import json

import pytest
from openai.types import completion_create_params as text_params
from openai.types.chat import completion_create_params as chat_params
from serving import CHAT, TEXT, message_of, serve, user
from tiny_gguf import TEMPLATE, write_tiny_gguf

REQUESTS = {CHAT: {"messages": [user("hello")]}, TEXT: {"prompt": "hello"}}
GREEDY = {"temperature": 0, "max_tokens": 30}
TOOLS = [{"type": "function", "function": {"name": "f"}}]
HONOURED = """messages prompt max_tokens max_completion_tokens temperature top_p presence_penalty
    frequency_penalty seed stop logprobs top_logprobs stream stream_options tools tool_choice
    parallel_tool_calls response_format reasoning_effort n logit_bias"""
# A value that asks for nothing, and one that we cannot serve.
REFUSED = {
    "audio": (None, {"format": "wav", "voice": "alloy"}),
    "best_of": (1, 2),
    "echo": (False, True),
    "function_call": ("none", {"name": "f"}),
    "functions": ([], [{"name": "f"}]),
    "modalities": (["text"], ["text", "audio"]),
    "moderation": (None, {"model": "any"}),
    "suffix": ("", "end"),
    "verbosity": ("medium", "low"),
    "web_search_options": (None, {}),
    "typical_p": (1.0, 0.5),
    "guided_choice": (None, ["yes", "no"]),
}
WITHOUT_EFFECT = {
    "metadata": {"a": "b"},
    "model": "any",
    "prediction": {"type": "content", "content": "hi"},
    "prompt_cache_key": "a",
    "prompt_cache_options": {"mode": "implicit"},
    "prompt_cache_retention": "24h",
    "safety_identifier": "a",
    "service_tier": "flex",
    "store": True,
    "user": "a",
}


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    template = TEMPLATE.replace(":{{ message.content", "{{ message.name }}:{{ message.content")
    model = write_tiny_gguf(tmp_path_factory.mktemp("fields") / "tiny.gguf", template=template)
    with serve(trivet, model, "-c", 256) as server:
        yield server


def fault(server, path, fields):
    """The field that a refusal names, for programs and in its message."""
    refused = server.ask(path, REQUESTS[path] | fields)
    field = json.loads(refused.body)["error"]["param"]
    assert f"'{field}'" in refused.refusal(400)
    return field


def test_each_field_of_openais_client_has_been_considered():
    for params in (chat_params, text_params):
        names = set(params.CompletionCreateParamsStreaming.__annotations__)
        assert names <= {*HONOURED.split(), *REFUSED, *WITHOUT_EFFECT}


@pytest.mark.parametrize("field", REFUSED)
def test_what_we_do_not_do_is_refused(server, field):
    assert fault(server, CHAT, {field: REFUSED[field][1]}) == field


@pytest.mark.parametrize("path", REQUESTS)
def test_fields_that_ask_for_nothing_change_nothing(server, path):
    plain = REQUESTS[path] | GREEDY
    full = plain | WITHOUT_EFFECT | {field: values[0] for field, values in REFUSED.items()}
    assert server.ask(path, full).json()["choices"] == server.ask(path, plain).json()["choices"]


def test_other_servers_names_are_honoured(server):
    def reply(**fields):
        return message_of(server.chat([user("hello")], temperature=0, **fields))["content"]

    assert len(reply(n_predict=3)) == 3
    first = reply(max_tokens=1)
    assert reply(max_tokens=3, stop=first, stop_sequences=["!"]) == ""
    assert reply(max_tokens=3, stop="!", stop_sequences=[first]) == ""
    assert reply(max_tokens=30, repetition_penalty=9) == reply(max_tokens=30, repeat_penalty=9)
    assert reply(max_tokens=30, repetition_penalty=9) != reply(max_tokens=30)


def test_a_whole_number_may_have_a_point_and_a_limit_may_be_huge(server):
    def reply(**fields):
        return message_of(server.chat([user("a")], seed=1, **fields))

    assert reply(max_tokens=3.0, top_k=5.0) == reply(max_tokens=3, top_k=5)
    assert reply(max_tokens=2**53 - 1, stop=list("aeiou")) == reply(stop=list("aeiou"))


def test_a_messages_name_and_refusal_reach_the_template(server):
    def prompt_tokens(**fields):
        messages = [user("a"), {"role": "assistant", **fields}, user("b")]
        return server.chat(messages, max_tokens=1)["usage"]["prompt_tokens"]

    assert prompt_tokens(name="Bob") == prompt_tokens(refusal="No.") == prompt_tokens() + 3


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king"}]}, "messages[0].role"),
        ({"messages": [user([{"type": "image_url"}])]}, "messages[0].content[0].type"),
        ({"messages": [{"role": "assistant", "tool_calls": 5}]}, "messages[0].tool_calls"),
        ({"tools": [{"function": {"name": "f", "parameters": 5}}]}, "tools[0].function.parameters"),
        ({"add_generation_prompt": False}, "add_generation_prompt"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 2**70}, "max_tokens"),
        ({"max_tokens": 1.5}, "max_tokens"),
        ({"stop": [1]}, "stop"),
        ({"n": 0}, "n"),
        ({"n": 129}, "n"),
        ({"n": 2, "cache_prompt": False}, "cache_prompt"),
        ({"logit_bias": {"259": 1}}, "logit_bias"),
        ({"logit_bias": {"1": True}}, "logit_bias"),
        ({"logit_bias": [1]}, "logit_bias"),
        ({"dry_multiplier": 1, "dry_sequence_breakers": [1]}, "dry_sequence_breakers"),
        ({"top_logprobs": 3}, "top_logprobs"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "g"}}}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"allowed_tools": {}}}, "tool_choice.allowed_tools"),
        ({"response_format": {"type": "json_object"}, "ignore_eos": True}, "ignore_eos"),
    ],
)
def test_a_bad_field_of_a_chat_is_named(server, fields, named):
    assert fault(server, CHAT, fields) == named


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("prompt", 5),
        ("prompt", [259]),
        ("prompt", [-1]),
        ("prompt", ["a", {}]),
        ("prompt", []),
        ("suffix", "a"),
        ("tools", TOOLS),
    ],
)
def test_a_bad_field_of_a_text_is_named(server, field, value):
    assert fault(server, TEXT, {field: value}) == field
