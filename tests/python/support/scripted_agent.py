"""A scripted model for the tests of protocols. Its template shows all of a request, and picks the script."""

import contextlib
import json

from server_models import write_scripted_gguf
from serving import CHAT, serve

CONTEXT = 2048
# What a user says to get each script. Anything else gets a greeting, after reasoning.
CALL, SPECIAL_CALLS, BROKEN_CALL, CODE, FINAL_RESULT, SILENCE, SEARCH = "2345678"
TEMPLATE = (
    "{% if tools %}tools:{{ tools | tojson }}\n{% endif %}"
    "{% for m in messages %}{{ m.role }}:"
    "{% if m.reasoning_content and preserve_thinking %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "</tool_call>{% endfor %};\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% set last = messages[-1] %}"
    "{% if last.role == 'tool' %}1{% elif last.content in '2345678' | list %}{{ last.content }}"
    "{% elif enable_thinking is false %}0{% endif %}{% endif %}"
)
ARGUMENTS = {"city": "Oslo", "station": 123456789012345678901234}
WEATHER = {
    "name": "weather",
    "description": "Tells the weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
PATCH = '*** a\n+"b"'
BROKEN = '<tool_call>{"name": "weather", "arguments": {"city": "' + "far " * 50
INFILL_WORDS = [b"<|fim_prefix|>", b"<|fim_suffix|>", b"<|fim_middle|>", b"<|repo_name|>", b"<|file_sep|>"]
# No script says this, so only a constrained reply can.
SCHEMA = {
    "type": "object",
    "properties": {"sky": {"type": "string", "enum": ["grey"]}},
    "required": ["sky"],
    "additionalProperties": False,
}


def call(name, arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>".encode()


GREETING = [b"<think>", b"Hm", b", so.</think>", b"Hello", b" there"]
SCRIPTS = {
    "0": [b"Quick."],
    "1": [b"It ", b"snows."],
    CALL: [b"<think>Ask.</think>", b"One moment.", call("weather", ARGUMENTS)],
    SPECIAL_CALLS: [call("patch", {"input": PATCH}), call("crm__find", {"id": 1})],
    BROKEN_CALL: [BROKEN[:-20].encode(), BROKEN[-20:].encode()],
    CODE: [b"a()\n  ", b"  b()\n\n", b"    c()\n ", b" d()"],
    FINAL_RESULT: [call("final_result", {"sky": "grey"})],
    SILENCE: [],
    SEARCH: [call("tool_search", {"query": "crm"})],
    "\x7f": INFILL_WORDS,
}


@contextlib.contextmanager
def serve_scripted_agent(trivet, folder):
    model = write_scripted_gguf(folder / "agent.gguf", GREETING, TEMPLATE, SCRIPTS)
    with serve(trivet, model, "-c", CONTEXT, "--api-key", "sesame", "--alias", "agent") as server:
        ask = server.ask
        server.ask = lambda path, body=None: ask(path, body, {"Authorization": "Bearer sesame"})
        yield server


def assert_is_last_prompt(server, size, salt, messages, **fields):
    """The only request with this salt had the prompt of this chat, and so has left all of it in the cache."""
    request = {"messages": messages, "cache_salt": salt, "max_tokens": 1, **fields}
    usage = server.ask(CHAT, request).json()["usage"]
    assert (usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]) == (size, size - 1)
