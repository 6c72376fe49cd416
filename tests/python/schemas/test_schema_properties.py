"""Random schemas, checked both ways against `jsonschema`."""

import json
import os
import re
from decimal import Decimal
from fractions import Fraction
from operator import ge, gt, le, lt
from random import Random

import pytest
from random_schemas import draw_pattern, draw_schema, draw_value
from schema_support import ask, finished_values, in_every_order, judge, printings

SEEDS = range(int(os.environ.get("TRIVET_TEST_SCHEMA_SEEDS", "1")))
# With these, a member may be required in a place where no keyword speaks of other members.
NEGATING = re.compile(r'"(not|oneOf|if|dependent\w+)"')


def values_for(random, schema):
    """Some that are valid, if it finds any, and some that are not."""
    valid, invalid = [], []
    is_valid = judge(schema).is_valid
    for value in (draw_value(random) for _ in range(60)):
        (valid if is_valid(value) else invalid).append(value)
    distinct = {json.dumps(value): value for value in valid}
    return sorted(distinct.values(), key=lambda value: -len(str(value)))[:6] + invalid[:6]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_grammar_admits_the_valid_values_and_no_others(trivet, seed):
    random = Random(seed)
    schemas = [draw_schema(random) for _ in range(100)]
    values = [values_for(random, schema) for schema in schemas]
    texts = [[[random.choice(printings(one)) for one in in_every_order(v)] for v in own] for own in values]
    cases = [
        (schema, [text for group in own for text in group])
        for schema, own in zip(schemas, texts, strict=True)
    ]
    generated = admitted = 0
    for schema, own, answer in zip(schemas, texts, ask(trivet, cases, walks=6), strict=True):
        is_valid = judge(schema).is_valid
        if "error" in answer:
            assert answer["error"].startswith("no value meets the schema at schema"), schema
            assert not any(is_valid(json.loads(group[0])) for group in own), (schema, answer)
            continue
        for value in finished_values(answer):
            assert is_valid(value), (schema, value)
            generated += 1
        verdicts = zip(answer["admitted"], answer["faults"], strict=True)
        for group in own:
            admits, faults = zip(*(next(verdicts) for _ in group), strict=True)
            valid = is_valid(json.loads(group[0]))
            assert all((fault is None) == valid for fault in faults), (schema, group, faults)
            assert any(admits) == valid, (schema, group)
            assert all(admits) == valid or NEGATING.search(json.dumps(schema)), (schema, group, admits)
            admitted += valid
    assert min(generated, admitted) > 200


@pytest.mark.parametrize("seed", SEEDS)
def test_patterns_with_lengths_match_as_in_python_and_have_no_dead_ends(trivet, seed):
    random = Random(seed)
    schemas = [
        {"type": "string", "pattern": draw_pattern(random), "minLength": least, "maxLength": least + more}
        for least, more in ((random.randint(0, 4), random.choice([0, 2, 9])) for _ in range(150))
    ]
    texts = ["".join(random.choices("aab0 é😀\n", k=random.randint(0, 5))) for _ in range(40)]
    answers = ask(trivet, [(schema, list(map(json.dumps, texts))) for schema in schemas], walks=4)
    for schema, answer in zip(schemas, answers, strict=True):
        is_valid = judge(schema).is_valid
        assert answer.get("admitted", [False] * len(texts)) == list(map(is_valid, texts)), (schema, texts)
        assert all(is_valid(json.loads(walk["text"])) for walk in answer.get("walks", [])), (schema, answer)
    assert sum("walks" in answer for answer in answers) > 50


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_keep_to_their_limits_exactly_and_have_no_dead_ends(trivet, seed):
    random = Random(seed)

    def number():
        return Decimal(random.randint(-(10 ** random.randint(0, 4)), 10**4)).scaleb(random.randint(-6, 2))

    schemas, cases = [], []
    for _ in range(100):
        least, most = sorted([number(), number()])
        limits = {
            random.choice(["minimum", "exclusiveMinimum"]): least,
            random.choice(["maximum", "exclusiveMaximum"]): most,
            "multipleOf": Decimal(random.choice([1, 3, 7, 25])).scaleb(random.randint(-4, 1)),
        }
        kind = random.choice(["number", "number", "integer"])
        limits = {keyword: limit for keyword, limit in limits.items() if random.random() < 0.7}
        values = [least, most, Decimal(0), *(number() for _ in range(20))]
        texts = [
            f"{value.normalize():{form}}" for value in values for form in ("f" if kind == "integer" else "fe")
        ]
        schemas.append((kind, limits))
        cases.append(({"type": kind} | {keyword: float(limit) for keyword, limit in limits.items()}, texts))
    for (kind, limits), (_, texts), answer in zip(schemas, cases, ask(trivet, cases, walks=8), strict=True):
        admitted = answer.get("admitted", [False] * len(texts))
        assert admitted == [meets(text, kind, limits) for text in texts], (kind, limits, texts)
        assert all(meets(walk["text"], kind, limits) for walk in answer.get("walks", [])), (limits, answer)


def meets(text, kind, limits):
    """In exact arithmetic, which jsonschema lacks."""
    tests = {"minimum": ge, "exclusiveMinimum": gt, "maximum": le, "exclusiveMaximum": lt}
    tests["multipleOf"] = lambda value, step: value % step == 0
    value = Fraction(text)
    is_of_kind = kind == "number" or value.denominator == 1
    return is_of_kind and all(tests[keyword](value, Fraction(limit)) for keyword, limit in limits.items())
