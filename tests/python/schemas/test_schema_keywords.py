"""Single keywords at their edges: what the grammar admits, what it does not, and what is refused at once."""

import json

import pytest
from schema_support import ask

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}


def needs(*names, **more):
    return {"type": "object", "required": list(names)} | more


def operation(name):
    operand = {"anyOf": [INTEGER, *({"$ref": f"#/$defs/{other}"} for other in "abcd")]}
    return needs("op", "x", properties={"x": operand, "op": {"const": name}}, additionalProperties=False)


# A schema, texts that a model can write under it, and texts that it cannot.
EDGES = {
    "repeated keys": (
        {"type": "object", "properties": {"a": INTEGER}},
        ['{"b":1,"a":2,"bb":{"b":1},"":0}', '{"x":"\\"x\\":","\\\\":[{"y":1},{"y":1}],"y":2}'],
        ['{"a":1,"a":1}', '{"a":1,"\\u0061":""}', '{"b":1,"c":{"d":[]},"b":1}', '{"é":1,"\\u00E9":2}'],
    ),
    "others before the required": (needs("a"), ['{"a":1,"b":2}'], ['{"b":2,"a":1}', "{}"]),
    "others that are spoken of": (needs("a", additionalProperties=True), ['{"b":2,"a":1}'], ['{"b":2}']),
    "repeated items": (
        {"uniqueItems": True},
        ['[1,12,"1",true,[1,2],[2,1]]'],
        ["[1,2,1.0]", '[{"a":1,"b":2},{"b":2,"a":1}]', '["a","\\u0061"]'],
    ),
    "escapes": (
        TEXT | {"minLength": 1, "maxLength": 1},
        ['"\\ud83d\\uDE00"', '"😀"', '"\\/"', '"\\u0000"', '"\x7f"'],
        ['"\\ud83d"', '"\\ude00"', '"\\ud83d\\u0041"', '"\\x41"', '"\n"', '"é\\n"'],
    ),
    "constants": (
        {"enum": ["", "a", "a/é", "a/😀", 0.5, {"x": [1], "y": None}]},
        ['""', '"a\\/\\u00E9"', '"a/\\ud83d\\ude00"', "5e-1", "0.50", '{ "y": null, "x": [ 1 ] }'],
        ['"a/"', '{"x":[1]}', "0.55"],
    ),
    "white space": ({}, ['{\r\n\t"a" : [ ],\r\n\r\n  "b":{ }\n}'], ["[" + " " * 100 + "]", "[1,]", "[\f]"]),
    "numbers": (
        NUMBER,
        ["-0", "1E+05", "12.5e-3", "0." + "3" * 60, "9" * 60],
        ["01", "1.", "-", "1e999", "1e-999"],
    ),
    "integers": (INTEGER | {"exclusiveMaximum": 2**63 - 1}, [str(2**63 - 2)], [str(2**63 - 1), "1.0", "1e3"]),
    "ends that a double would reach": (
        NUMBER | {"exclusiveMaximum": 1},
        ["0." + "9" * 15],
        ["0." + "9" * 17],
    ),
    "dates": (
        TEXT | {"format": "date"},
        ['"2000-02-29"', '"0004-02-29"', '"9999-12-31"'],
        ['"1900-02-29"', '"2023-04-31"', '"0000-01-01"', '"2024-1-01"'],
    ),
    "ipv6": (
        TEXT | {"format": "ipv6"},
        ['"::"', '"1::"', '"1:2:3:4:5:6:7::"', '"1:2:3:4:5:6:1.2.3.4"', '"::2:3:4:5:6:7:8"'],
        ['"1::2::3"', '"1:2:3:4:5:6:7"', '"1:2:3:4::5:6:7:8"', '"::1.2.3.04"'],
    ),
    "email": (TEXT | {"format": "email"}, ['"a.b+c@d-e.fr"'], ['"a..b@c.de"', '"a@b"', f'"{"a" * 65}@b.cd"']),
    "regex": (TEXT | {"format": "regex"}, ['"a+"'], ['"a("']),
    "anchors": (TEXT | {"pattern": r"\bab\B|^x$"}, ['"- abc"', '"x"'], ['"cabc"', '"ab c"', '"x\\n"']),
    "classes that validators read differently": (
        TEXT | {"pattern": r"^\w\W[\w\W]$"},
        ['"a—é"'],
        ['"é--"', '"aé-"'],
    ),
    "Unicode properties": (
        TEXT | {"pattern": r"^\p{Lu}[\p{Script=Greek}\-]+$"},
        ['"Éα-β"'],
        ['"éα"', '"Ea"'],
    ),
    "a back-reference": (TEXT | {"pattern": r"^([ab])-\1$"}, ['"b-b"'], ['"a-b"', '"c-c"']),
    "a look-behind": (TEXT | {"pattern": r"^[a-z-]+(?<!-)$"}, ['"a-b"'], ['"a-"']),
    "PCRE2's own syntax": (TEXT | {"pattern": "^[[:upper:]]+$"}, ['"AB"'], ['"Ab"']),
    "empty tables from Lua or PHP": (
        {
            "type": "object",
            "properties": {"a": {"type": "object", "properties": []}, "b": []},
            "required": {},
        },
        ["{}", '{"a":{},"b":1}'],
        ['{"a":1}'],
    ),
    "overlaps of numbers": ({"oneOf": [INTEGER, NUMBER]}, ["1.5"], ["1", "1.0"]),
    "overlaps of objects": ({"oneOf": [needs("a"), needs("b")]}, ['{"a":1}', '{"b":1}'], ['{"a":1,"b":1}']),
    "a reference with escapes": ({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": TEXT}}, ['""'], ["1"]),
    "alternatives that look alike at each level": (
        {"$ref": "#/$defs/a", "$defs": {name: operation(name) for name in "abcd"}},
        ['{"x":' * 40 + "1" + ',"op":"c"}' * 39 + ',"op":"a"}'],
        ['{"x":' * 40 + "1" + ',"op":"c"}' * 40],
    ),
    "more states than are kept": (
        {
            "type": "array",
            "items": {"anyOf": [needs("a"), needs("b", properties={"b": TEXT | {"maxLength": 40_000}})]},
        },
        [json.dumps([{"b": "x" * 40_000, "c": 1}])],
        [json.dumps([{"b": "x" * 40_001}])],
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_edges(trivet, name):
    schema, good, bad = EDGES[name]
    (answer,) = ask(trivet, [(schema, good + bad)])
    assert answer.get("admitted") == [True] * len(good) + [False] * len(bad), answer


REFUSED = [
    ({"type": "text"}, "'type' at schema.properties.x names an unknown type"),
    ({"minLength": -1}, "'minLength' at schema.properties.x must be"),
    ({"multipleOf": 0}, "'multipleOf' at schema.properties.x must be"),
    ({"required": [1]}, "'required' at schema.properties.x must be"),
    ({"items": [{}, 1]}, "schema.properties.x.items[1] must be"),
    ({"pattern": "(a"}, "'pattern' at schema.properties.x has"),
    ({"pattern": "^((a{999}){999}){999}$"}, "'pattern' at schema.properties.x is too costly"),
    ({"$ref": "other.json"}, "'$ref' at schema.properties.x points to nothing"),
    ({"anyOf": [{"$ref": "#/properties/x"}, TEXT]}, "leads back to itself"),
    ({"$dynamicRef": "#a"}, "'$dynamicRef' at schema.properties.x"),
    ({"$ref": "#"}, "must hold itself without end"),
    (False, "'x' is 'required', but is not allowed"),
    ({"not": {}}, "no value meets the schema at schema.properties.x"),
    ({"oneOf": [TEXT, TEXT]}, "no value meets the schema at schema.properties.x"),
    (INTEGER | {"minimum": 1.2, "maximum": 1.8}, "at schema.properties.x: no number"),
    (TEXT | {"pattern": "^(aa)+$", "minLength": 3, "maxLength": 3}, "at schema.properties.x: no string"),
    (TEXT | {"format": "uuid", "maxLength": 35}, "at schema.properties.x: no string"),
    (TEXT | {"enum": ["soon"], "format": "date"}, "at schema.properties.x: no value of its 'enum'"),
    ({"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3}, "'uniqueItems'"),
    (needs(propertyNames={"enum": ["a"]}, minProperties=2), "'minProperties'"),
]


@pytest.mark.parametrize(("schema", "message"), REFUSED, ids=lambda value: json.dumps(value)[:40])
def test_a_refusal_has_the_path(trivet, schema, message):
    (answer,) = ask(trivet, [(needs("x", properties={"x": schema}), [])])
    assert message in answer["error"]


def test_a_failed_check_names_the_value_and_the_keyword(trivet):
    schema = {"additionalProperties": {"items": {"contains": TEXT}}}
    (answer,) = ask(trivet, [(schema, ['{"a": [[""], [1]]}', '{"a": 1, "a": 1}'])])
    assert answer["admitted"] == [False, False]
    assert answer["faults"][0].endswith("'a[1]' breaks 'contains'")
    assert answer["faults"][1].endswith("has a key twice")


def test_backtracking_is_bounded(trivet):
    (answer,) = ask(trivet, [(TEXT | {"pattern": r"^(a|aa)+\1[bc]$"}, [json.dumps("a" * 200)])])
    assert "too costly to check" in answer["faults"][0]
