"""Schemas as pydantic and Zod write them: each admits a usual value, and what it generates is valid."""

import collections
import datetime
import decimal
import enum
import ipaddress
import json
import pathlib
import uuid
from typing import Annotated, Any, Generic, Literal, TypeVar

import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field
from schema_support import ask, finished_values, in_every_order, judge, printings


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, Field(ge=0, le=9)] = 9


class Dog(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["dog"]
    friend: "Annotated[Cat | Dog, Field(discriminator='kind')] | None" = None


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str


T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    first: T
    rest: "Page[T] | None"


def limited(kind, **limits):
    return Annotated[kind, Field(**limits)]


PYDANTIC = {
    "HttpUrl": (pydantic.HttpUrl, "https://user@example.com:8080/a%20b/?x=1&y=/#top"),
    "AnyUrl": (pydantic.AnyUrl, "ftp://[2001:db8::1]/a"),
    "PostgresDsn": (pydantic.PostgresDsn, "postgres://u:p@a:1,b:2/db"),
    "Path": (pathlib.Path, "notes/ä.txt"),
    "SecretStr": (pydantic.SecretStr, "swordfish"),
    "bytes": (bytes, "raw"),
    "Base64Str": (pydantic.Base64Str, "aGk="),
    "UUID": (uuid.UUID, "123e4567-E89B-12d3-a456-426614174000"),
    "UUID4": (pydantic.UUID4, "123e4567-e89b-42d3-a456-426614174000"),
    "datetime": (datetime.datetime, "2024-02-29T23:59:59.123456+05:30"),
    "date": (datetime.date, "2000-02-29"),
    "time": (datetime.time, "04:05:06Z"),
    "timedelta": (datetime.timedelta, "P1DT2H0.5S"),
    "Decimal": (decimal.Decimal, "-12.50"),
    "condecimal": (limited(decimal.Decimal, max_digits=5, decimal_places=2, gt=0), "123.45"),
    "IPv4Address": (ipaddress.IPv4Address, "192.168.0.1"),
    "IPv6Address": (ipaddress.IPv6Address, "::ffff:1.2.3.4"),
    "IPvAnyNetwork": (pydantic.IPvAnyNetwork, "10.0.0.0/8"),
    "ByteSize": (pydantic.ByteSize, "1.5 GiB"),
    "Json": (pydantic.Json[list[int]], "[1]"),
    "JsonValue": (pydantic.JsonValue, {"a": [1, None]}),
    "constr": (limited(str, pattern=r"(?i)^[a-z_]\w*$", min_length=2, max_length=8), "Brest_1"),
    "PositiveFloat": (pydantic.PositiveFloat, 1e-07),
    "confloat": (limited(float, gt=-0.5, lt=1e22, multiple_of=0.25), 2.5e20),
    "conint": (limited(int, ge=-5, multiple_of=5), 25000000000000000000),
    "Literal": (Literal["a", 1, None, True], None),
    "tuple": (tuple[int, str], [1, "😀"]),
    "empty tuple": (tuple[()], []),
    "set": (set[str], ["a", "b"]),
    "set of enum": (limited(frozenset[Colour], min_length=1), ["grün", "red"]),
    "set of digits": (set[limited(int, ge=0, le=3)], [3, 0]),
    "deque": (collections.deque[bool], [True, True]),
    "dict": (limited(dict[str, Any], min_length=1, max_length=2), {"a": 1, "": {}}),
    "dict by enum": (dict[Colour, int], {"red": 1, "grün": 2}),
    "dict by UUID": (dict[uuid.UUID, bool], {"123e4567-e89b-12d3-a456-426614174000": True}),
    "dict by pattern": (dict[limited(str, pattern="^x-"), int], {"x-a": 1}),
    "tagged union": (
        limited(Cat | Dog, discriminator="kind"),
        {"kind": "dog", "friend": {"kind": "cat", "lives": 3}},
    ),
    "extra members": (Loose, {"name": "a", "more": [1]}),
    "generic": (
        Page[limited(Colour, description="x")],
        {"first": "red", "rest": {"first": "red", "rest": None}},
    ),
}

TEXT = {"type": "string"}
NUMBER = {"type": "number"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}


def closed(**members):
    return {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}


def text(pattern, name):
    return TEXT | {"pattern": pattern, "format": name}


# In the forms that Zod 4 and zod-to-json-schema use, with patterns of the same kinds.
ZOD = {
    "email": (
        text(r"^(?!\.)(?!.*\.\.)[\w'+.-]*[\w+-]@([a-z0-9][a-z0-9\-]*\.)+[a-z]{2,}$", "email"),
        "o'a.b@x-y.co",
    ),
    "datetime": (
        text(r"^\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z$", "date-time"),
        "2024-02-29T01:02:03Z",
    ),
    "duration": (text(r"^P(?:\d+W|(?!.*W)(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?)$", "duration"), "P1DT2H"),
    "hostname": (
        text(r"^(?=.{1,253}\.?$)[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})*\.?$", "hostname"),
        "a.example.com",
    ),
    "base64": (text(r"^$|^[\w+/]*=*$", "base64") | {"contentEncoding": "base64"}, "aGk="),
    "affixes": (
        TEXT
        | {"allOf": [{"pattern": r"^a\-b.*"}, {"pattern": r".*z\.$"}, {"pattern": "m m"}], "maxLength": 12},
        "a-b m m z.",
    ),
    "password": (TEXT | {"pattern": r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{8,}$", "maxLength": 9}, "abcDEF12"),
    "int": ({"type": "integer", "minimum": -(2**53 - 1), "maximum": 2**53 - 1}, -(2**53 - 1)),
    "float64": (NUMBER | {"minimum": -1.7976931348623157e308, "maximum": 1.7976931348623157e308}, 1.5e300),
    "positive": (DRAFT_4 | NUMBER | {"minimum": 0, "exclusiveMinimum": True}, 0.5),
    "record": ({"type": "object", "propertyNames": TEXT, "additionalProperties": NUMBER}, {"a": 1, "é": 2}),
    "tuple": (
        DRAFT_7 | {"type": "array", "minItems": 1, "items": [TEXT], "additionalItems": NUMBER},
        ["a", 1, 2],
    ),
    "optional": ({"anyOf": [{"not": {}}, TEXT]}, "a"),
    "never": ({"type": "object", "properties": {"a": {"not": {}}}, "additionalProperties": False}, {}),
    "catchall": (closed(a=TEXT) | {"additionalProperties": NUMBER}, {"x": 1, "a": "b"}),
    "shared part": (closed(a=TEXT | {"minLength": 1}, b={"$ref": "#/properties/a"}), {"a": "x", "b": "y"}),
    "recursion": (closed(kids={"type": "array", "items": {"$ref": "#"}}), {"kids": [{"kids": []}]}),
    "intersection": (
        {
            "allOf": [{"type": "object", "properties": {name: TEXT}, "required": [name]} for name in "ab"],
            "unevaluatedProperties": False,
        },
        {"a": "x", "b": "y"},
    ),
}


def check(trivet, schema, value):
    texts = [text for ordered in in_every_order(value) for text in printings(ordered)]
    (answer,) = ask(trivet, [(schema, texts)], walks=20)
    assert answer.get("admitted") == [True] * len(texts), answer
    assert not any("error" in walk for walk in answer["walks"])
    generated = finished_values(answer)
    assert generated
    for found in generated:
        judge(schema).validate(found)


@pytest.mark.parametrize("name", PYDANTIC)
def test_pydantic(trivet, name):
    kind, value = PYDANTIC[name]
    model = pydantic.create_model("Arguments", value=kind)
    model.model_validate_json(json.dumps({"value": value}))
    check(trivet, model.model_json_schema(), {"value": value})


@pytest.mark.parametrize("name", ZOD)
def test_zod(trivet, name):
    check(trivet, *ZOD[name])


# `jsonschema` takes these to the letter, or cannot read them. Each has what it admits, and what it does not.
AS_MEANT = {
    "Zod 4's intersection": (
        {"allOf": [closed(a=TEXT), closed(b=NUMBER)]},
        {"b": 1, "a": ""},
        {"a": "", "b": 1, "c": 1},
    ),
    "Zod 4's intersection with a union": (
        {"allOf": [closed(a=TEXT), {"oneOf": [closed(b=NUMBER), closed(c=NUMBER)]}]},
        {"c": 1, "a": ""},
        {"a": "", "b": 1, "c": 1},
    ),
    "Zod 3's, whose first part is open": (
        {
            "allOf": [
                closed(a=TEXT) | {"additionalProperties": True},
                {"anyOf": [closed(b=NUMBER), closed(c=NUMBER)]},
            ]
        },
        {"a": "", "b": 1},
        {"b": 1},
    ),
    "numbers as keys": ({"type": "object", "propertyNames": NUMBER}, {"1": 1, "-2.5": 1}, {"one": 1}),
    "a time without an offset": (text(r"^\d\d:\d\d$", "time"), "12:30", "12:30:00Z"),
    "emoji": (text(r"^(\p{Extended_Pictographic}|\p{Emoji_Component})+$", "emoji"), "👩\u200d🚀", "a"),
    "nullable": (TEXT | {"enum": ["a"], "nullable": True}, None, "b"),
    "nullable reference": ({"allOf": [{"$ref": "#/x"}], "x": TEXT, "nullable": True}, None, 1),
    "cents": (NUMBER | {"multipleOf": 0.01}, 0.07, 0.075),
    "draft 7's reference": (
        DRAFT_7 | {"$ref": "#/definitions/a", "definitions": {"a": TEXT}, "maxLength": 1},
        "a",
        "ab",
    ),
    "an id as a reference": ({"$id": "T0", "type": "array", "items": {"$ref": "T0"}}, [[]], [1]),
    "an object without its type": ({"properties": {"a": TEXT}}, {}, 1),
}


@pytest.mark.parametrize("name", AS_MEANT)
def test_a_schema_is_read_as_it_is_meant(trivet, name):
    schema, good, bad = AS_MEANT[name]
    (answer,) = ask(trivet, [(schema, [json.dumps(good), json.dumps(bad)])])
    assert answer.get("admitted") == [True, False], answer
