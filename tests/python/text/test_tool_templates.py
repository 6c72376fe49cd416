"""Whole templates in the manner of Qwen3.5's, gpt-oss's and DeepSeek-V4's, against jinja2."""

import json

import pytest
from text_support import chat_request, probe
from transformers.utils.chat_template_utils import render_jinja_template

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Où?", "enum": ["Paris", "北京"]},
        "days": {"type": "array", "items": {"type": ["integer", "null"]}, "default": [1]},
        "unit": {"oneOf": [{"type": "string"}, {"type": "object", "properties": {"c": {"type": "boolean"}}}]},
    },
    "required": ["city"],
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Asks.", "parameters": SCHEMA}}]
CALL = {"type": "function", "function": {"name": "weather", "arguments": {"city": "北京", "days": [1, None]}}}
MESSAGES = [
    {"role": "system", "content": " Be brief.\n"},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hm.\n</think>\n\nHi"},
    {"role": "user", "content": "And the weather?"},
    {
        "role": "assistant",
        "content": "",
        "reasoning_content": "Ask.",
        "thinking": "Ask.",
        "tool_calls": [CALL],
    },
    {"role": "tool", "content": 'Rain, "much"'},
    {"role": "tool", "content": "Wind"},
]

DROPS_OLD_REASONING = r"""
{%- set seen = namespace(question=-1, parts=0) %}
{%- macro text_of(content, counts=false) %}
    {%- if counts %}{% set seen.parts = seen.parts + 1 %}{% endif %}
    {%- if content is iterable and content is not mapping %}{{ content }}{% endif %}
{%- endmacro %}
{%- for m in messages[::-1] %}
    {%- if seen.question < 0 and m.role == 'user' and not (text_of(m.content) | trim).startswith('<') %}
        {%- set seen.question = (messages | length - 1) - loop.index0 %}
    {%- endif %}
{%- endfor %}
{%- for m in messages %}
    {%- if not (loop.previtem and loop.previtem.role == m.role) %}[{{ m.role }}]{% endif %}
    {%- if loop.index0 > seen.question and m.reasoning_content is string %}
        ({{ m.reasoning_content }})
    {%- endif %}
    {{- text_of(m.content, true).split('</think>')[-1].lstrip('\n') }}
    {%- for call in m.tool_calls %}{% for name, value in call.function.arguments | items %}
        {{- name }}=
        {{- value | tojson | safe if value is sequence and value is not string else value | string }}
    {% endfor %}{% endfor %}
    {%- if loop.last or loop.nextitem.role != m.role %}[end]{% endif %}
{%- endfor %}{{ seen.parts }}{{ 'quick' if enable_thinking is defined and enable_thinking is false }}
"""

DESCRIBES_TYPES = r"""
{%- macro type_of(spec, depth=0) -%}
    {%- if spec.type == 'array' -%}{{ type_of(spec['items'], depth + 1) }}[]
    {%- elif spec.type is defined and spec.type is not string -%}{{ spec.type | join(' | ') }}
    {%- elif spec.oneOf -%}
        {% for one in spec.oneOf %}{{ type_of(one) }}{{ ' or ' if not loop.last }}{% endfor %}
    {%- elif spec.properties -%}
        {%- for name, inner in spec.properties.items() -%}
            {{ name }}{{ '?' if name not in (spec.required or []) }}: {{ type_of(inner, depth + 1) }}
            {%- if inner.default is defined %} = {{ inner.default | tojson }}{% endif %};
        {% endfor -%}
    {%- else -%}{{ '"' + spec.enum | join('"|"') + '"' if spec.enum else spec.type }}
    {%- endif -%}
{%- endmacro -%}
{{ strftime_now('%Y') | length }}
{% for tool in tools or [] %}{% set tool = tool.function %}{{ type_of(tool.parameters) }}{% endfor %}
{%- for m in messages[1:] -%}
    {%- if 'thinking' in m %}{{ m.thinking }}{{ messages[loop.index:] | length }}{% endif %}
    {{- m.tool_calls[0].function.arguments | tojson if 'tool_calls' in m else m.content | tojson }}
{%- endfor -%}
"""

READS_ARGUMENTS = r"""
{%- if not thinking is defined %}{% set thinking = enable_thinking %}{% endif %}
{%- for m in messages %}{{ m['content'] or '｜' }}{{ thinking }}
    {%- for call in m['tool_calls'] %}
        {%- set given = call['function']['arguments'] %}
        {%- if given is string %}{% set given = given | from_json %}{% endif %}
        {%- for name, value in given.items() %}
            {{- name + ('' if value is string else value | tojson) }}
        {%- endfor %}
    {%- endfor %}
{%- endfor %}
"""


@pytest.mark.parametrize(
    "variables", [{}, {"tools": TOOLS, "enable_thinking": False}], ids=["plain", "tools"]
)
@pytest.mark.parametrize("template", [DROPS_OLD_REASONING, DESCRIBES_TYPES, READS_ARGUMENTS], ids=range(3))
def test_renders_as_jinja2(trivet, template, variables):
    (expected,), _ = render_jinja_template([MESSAGES], chat_template=template, **variables)
    assert probe(trivet, [chat_request(MESSAGES, template, **variables)]) == [{"text": expected}]


def test_from_json_reads_arguments_that_come_as_text(trivet):
    as_text = {"function": {"arguments": json.dumps(CALL["function"]["arguments"])}}
    requests = [chat_request([{"tool_calls": [call]}], READS_ARGUMENTS) for call in (CALL, as_text)]
    assert probe(trivet, requests) == [{"text": "｜citydays[1, null]"}] * 2


def test_a_list_in_a_namespace_may_serve_as_a_queue(trivet):
    template = (
        "{% set ns = namespace(ids=[1]) %}{% for i in [2, 3] %}{% set _ = ns.ids.append(i) %}{% endfor %}"
        "{{ ns.ids.pop(0) }} {{ ns.ids.pop() }} {{ ns.ids }}"
    )
    assert probe(trivet, [chat_request([], template)]) == [{"text": "1 3 [2]"}]
