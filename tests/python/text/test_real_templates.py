"""Our Jinja against jinja2, on the chat templates that llama.cpp ships."""

import json
import os
import re
from pathlib import Path

import pytest
from test_tool_templates import SCHEMA
from text_support import chat_request, probe
from transformers.utils.chat_template_utils import render_jinja_template

FOLDER = Path(os.environ.get("TRIVET_TEST_LLAMA_CPP", "")) / "models" / "templates"
# Those for speech and music call functions of llama.cpp's own.
TEMPLATES = sorted(path for path in FOLDER.glob("*.jinja") if not path.stem.endswith("-tts"))
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Asks.", "parameters": SCHEMA}}]
ARGUMENTS = {"city": '北京 "x"\n', "days": [1, None, 2.5], "unit": {"c": True}, "n": 10**20}


def chats():
    opening = [{"role": "system", "content": " Be brief.\n"}, {"role": "user", "content": "Hello"}]
    reply = {"role": "assistant", "content": "Hi", "reasoning_content": "Hm."}
    yield [*opening, reply, {"role": "user", "content": "Rain?"}]
    for arguments in (ARGUMENTS, json.dumps(ARGUMENTS)):
        call = {
            "id": "abcdefghi",
            "type": "function",
            "function": {"name": "weather", "arguments": arguments},
        }
        result = {"role": "tool", "tool_call_id": "abcdefghi", "name": "weather", "content": 'Rain, "much"'}
        yield [*opening, reply | {"content": "", "tool_calls": [call]}, result]


def without_time(text):
    return re.sub(r"\d\d:\d\d(:\d\d)?", "", text)


@pytest.mark.skipif(not TEMPLATES, reason="TRIVET_TEST_LLAMA_CPP does not name llama.cpp's source")
@pytest.mark.parametrize("path", TEMPLATES or [None], ids=lambda path: path and path.stem)
def test_what_jinja2_renders_we_render_alike(trivet, path):
    template = path.read_text()
    common = {"bos_token": "<s>", "eos_token": "</s>", "functions": "[]", "datetime": "now"}
    cases = [
        (chat, common | more) for chat in chats() for more in ({}, {"tools": TOOLS, "enable_thinking": True})
    ]
    answers = probe(trivet, [chat_request(chat, template, **variables) for chat, variables in cases])
    for (chat, variables), answer in zip(cases, answers, strict=True):
        try:
            (expected,), _ = render_jinja_template(
                [chat], chat_template=template, add_generation_prompt=True, **variables
            )
        except Exception:
            # What we accept beyond jinja2 is in docs/text.md. The template itself must still be readable.
            assert "cannot read" not in answer.get("error", "")
            continue
        assert without_time(answer.get("text") or answer["error"]) == without_time(expected)
