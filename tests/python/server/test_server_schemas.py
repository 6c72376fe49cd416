"""A model that babbles is held to JSON schemas, and `jsonschema` judges the outcome."""

import json

import jsonschema
import pytest
from serving import CHAT, message_of, serve, user
from tiny_gguf import EOS, write_tiny_gguf

WILD = {"temperature": 4, "top_k": 0, "top_p": 1, "min_p": 0, "max_tokens": 1500}
TREE = {
    "type": "object",
    "properties": {"n": {"type": "null"}, "kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 1}},
    "required": ["kids"],
}
FORMATS = ["date", "time", "date-time", "uuid", "ipv4", "hostname", "email", "uri"]
FORMAT_CHECKER = jsonschema.Draft202012Validator.FORMAT_CHECKER


def tagged(tag):
    return {"type": "object", "properties": {"kind": {"const": tag}}, "required": ["kind"]}


ENFORCED = [
    {},
    {"type": "object"},
    {"type": ["boolean", "null", "number"]},
    {"type": "integer", "minimum": -12, "exclusiveMaximum": 307},
    {"type": "number", "exclusiveMinimum": 0.25, "maximum": 0.31},
    {"type": "number", "maximum": -1e6},
    {"type": "string", "minLength": 2, "maxLength": 4},
    {"type": "string", "pattern": r'^(ab|é)+[^a-z]\d{2,3}"\\.?$'},
    *({"type": "string", "format": name} for name in FORMATS),
    {"enum": ["a", 'b"', 1, None, {"x": [1]}]},
    {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 3},
    {"type": "array", "prefixItems": [{"const": 1}, {"type": "string"}], "items": False, "minItems": 1},
    {"type": "object", "additionalProperties": {"type": "boolean"}, "required": ["k"]},
    {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"$ref": "#/$defs/b"}, "c": {"type": "null"}},
        "required": ["b"],
        "additionalProperties": False,
        "$defs": {"b": {"anyOf": [{"type": "integer"}, {"allOf": [{"type": "boolean"}]}]}},
    },
    {"oneOf": [tagged("x"), tagged("y"), {"type": "string"}]},
    TREE,
    {"not": {"type": ["string", "object", "array"]}},
    {"type": "array", "items": {"type": "integer", "multipleOf": 3, "minimum": 1}, "uniqueItems": True},
    {"allOf": [{"type": "integer"}, {"minimum": 1}], "maximum": 9},
    {"type": "string", "pattern": "(?=a)", "maxLength": 3},
]
REFUSED = [
    ("minimum", {"type": "integer", "minimum": 1.2, "maximum": 1.8}),
    ("$ref", {"$ref": "#"}),
    ("type", {"type": "text"}),
]


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    likely = [*b'ab"\\u,:]}019-. \xc3\xa9\xe4', EOS]
    with serve(trivet, write_tiny_gguf(tmp_path_factory.mktemp("schemas") / "tiny.gguf", likely)) as server:
        yield server


def request_for(schema):
    answer_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return {"messages": [user("hello")], "response_format": answer_format, **WILD}


@pytest.mark.parametrize("schema", ENFORCED, ids=lambda schema: json.dumps(schema)[:50])
def test_the_answer_meets_the_schema(server, schema):
    for seed in range(8):
        reply = server.ask(CHAT, request_for(schema) | {"seed": seed}).json()
        assert reply["choices"][0]["finish_reason"] == "stop"
        value = json.loads(message_of(reply)["content"])
        jsonschema.validate(value, schema, format_checker=FORMAT_CHECKER)


def test_the_judge_knows_every_format():
    assert set(FORMATS) <= FORMAT_CHECKER.checkers.keys()


@pytest.mark.parametrize(("keyword", "schema"), REFUSED, ids=[keyword for keyword, _ in REFUSED])
def test_a_refusal_names_the_keyword(server, keyword, schema):
    assert f"'{keyword}'" in server.ask(CHAT, request_for(schema)).refusal(400)


def test_a_tools_schema_is_refused_only_where_it_is_promised(server):
    function = {"name": "f", "parameters": {"properties": {"x": {"multipleOf": 0}}}}
    request = {"messages": [user("hello")], "max_tokens": 1, "tools": [{"function": function}]}
    assert server.ask(CHAT, request).status == 200
    assert "'multipleOf'" in server.ask(CHAT, request | {"tool_choice": "required"}).refusal(400)
    function["strict"] = True
    assert "'multipleOf'" in server.ask(CHAT, request).refusal(400)


def test_an_answer_that_fails_the_final_check_is_an_error(server):
    schema = {"type": "array", "items": {"type": "string", "maxLength": 1, "pattern": "^a(?<!a)"}}
    reply = server.ask(CHAT, request_for(schema | {"minItems": 1, "maxItems": 1}))
    assert "'[0]' breaks 'pattern'" in reply.refusal(500)
    assert server.ask(CHAT, request_for({"type": "null"})).status == 200
