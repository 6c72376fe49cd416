"""What the schema tests share: the probe, the judge, and the ways to print a value."""

import itertools
import json
import subprocess

import jsonschema

# By these a walk shows that the final check stopped it, and not a fault of the grammar.
CHECKED = ("what the model wrote does not meet", "the model wrote a key twice")


def ask(trivet, cases, walks=0):
    """The answers of tests/text/probe/schema_probe.cpp to pairs of a schema and texts."""
    lines = [
        json.dumps({"schema": json.dumps(schema), "texts": texts, "walks": walks}) for schema, texts in cases
    ]
    result = subprocess.run(
        [trivet.path.with_name("schema_probe")],
        input="\n".join(lines).encode(),
        capture_output=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def judge(schema):
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    return kind(schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER)


def without_repeated_keys(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def finished_values(answer):
    """The values of the walks that ended. Any other was too long, or stopped by the final check."""
    for walk in answer["walks"]:
        assert walk.get("error", CHECKED[0]).startswith(CHECKED), walk
    texts = [walk["text"] for walk in answer["walks"] if "text" in walk]
    return [json.loads(text, object_pairs_hook=without_repeated_keys) for text in texts]


def in_every_order(value):
    """Copies of the value, with the members of its objects in each order."""
    if isinstance(value, list):
        return [list(items) for items in itertools.product(*map(in_every_order, value))]
    if not isinstance(value, dict):
        return [value]
    return [
        dict(zip(names, members, strict=True))
        for names in itertools.permutations(value)
        for members in itertools.product(*(in_every_order(value[name]) for name in names))
    ]


def printings(value):
    styles = [{}, {"ensure_ascii": False, "separators": (",", ":")}, {"indent": 4}]
    return [json.dumps(value, **style) for style in [*styles, {"indent": "\t", "separators": (",", " : ")}]]
