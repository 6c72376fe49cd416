"""Draws schemas and values from so few names, texts and numbers that they often suit each other."""

NAMES = ["a", "b", "é"]
TEXTS = ["", "a", "b", "ab", "ba", "aab", "a b", "0", "a1", "é", '"\\\n/', "😀a", "2024-02-29", "2023-02-29"]
# jsonschema divides doubles for multipleOf, which is exact for powers of two.
NUMBERS = [0, 1, 2, 3, 6, 10, 12, 250, -1, -4, 0.5, 1.5, 2.25, -0.75, 2**-20, 10**15 + 2]
STEPS = [2, 3, 0.5, 0.25]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def draw_pattern(random, depth=2):
    def part():
        atom = random.choice(["a", "b", ".", "[ab]", "[^a]", r"\d", r"\s", "é", "[0-9 -]", "😀"])
        if depth and random.random() < 0.3:
            opening = random.choice(["(", "(?:", "(?:", "(?=", "(?!"])
            atom = (
                opening + "|".join(draw_pattern(random, depth - 1) for _ in range(random.randint(1, 2))) + ")"
            )
            if opening in ("(?=", "(?!"):
                return atom
        return atom + random.choice(["", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,3}?"])

    # Python's $ also matches before a last line break.
    start, end = random.choice(["", "^"]) if depth == 2 else "", random.choice(["", "", r"$(?!\n)"])
    return start + "".join(part() for _ in range(random.randint(1, 3))) + end


def draw_value(random, depth=2, kind=None):
    kind = kind or random.choice(TYPES if depth else TYPES[:-2])
    if kind == "array":
        return [draw_value(random, depth - 1) for _ in range(random.randint(0, 3) if depth else 0)]
    if kind == "object":
        names = random.sample(NAMES, random.randint(0, depth + 1) if depth else 0)
        return {name: draw_value(random, depth - 1) for name in names}
    return random.choice({"null": [None], "boolean": [True, False], "string": TEXTS}.get(kind, NUMBERS))


def keywords_for(random, kind, part):
    """Each with a function that draws its value."""

    def count():
        return random.randint(0, 3)

    def names():
        return random.sample(NAMES, random.randint(1, 2))

    if kind == "string":
        texts = {"pattern": lambda: draw_pattern(random), "minLength": count, "maxLength": count}
        return texts | ({"format": lambda: random.choice(["date", "path"])} if random.random() < 0.3 else {})
    if kind == "array":
        lists = {"items": part, "prefixItems": lambda: [part() for _ in names()], "uniqueItems": lambda: True}
        rare = (
            {"contains": part, "maxContains": count, "unevaluatedItems": part}
            if random.random() < 0.4
            else {}
        )
        return lists | rare | {"minItems": count, "maxItems": count}
    if kind == "object":
        rare = {
            "patternProperties": lambda: {draw_pattern(random): part() for _ in names()},
            "propertyNames": lambda: random.choice([{"enum": names()}, {"pattern": draw_pattern(random)}]),
            "minProperties": count,
            "maxProperties": count,
            "dependentRequired": lambda: {random.choice(NAMES): names()},
            "dependentSchemas": lambda: {random.choice(NAMES): draw_schema(random, 1, "object")},
            "unevaluatedProperties": part,
        }
        common = {"properties": lambda: {name: part() for name in names()}, "required": names}
        return common | {"additionalProperties": part} | (rare if random.random() < 0.4 else {})
    bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
    return dict.fromkeys(bounds, lambda: random.choice(NUMBERS)) | {
        "multipleOf": lambda: random.choice(STEPS)
    }


def draw_schema(random, depth=3, kind=None, may_recurse=False):
    if may_recurse and random.random() < 0.08:
        return {"$ref": "#"}
    if depth == 0 or (depth < 3 and random.random() < 0.15):
        return random.choice(
            [True, True, False, {"type": random.choice(TYPES)}, {"type": random.choice(TYPES)}]
        )
    kind = kind or random.choice([*TYPES[2:], "string", "object"])
    schema = {}
    for keyword, draw in keywords_for(
        random, kind, lambda: draw_schema(random, depth - 1, None, True)
    ).items():
        if random.random() < 0.35:
            schema[keyword] = draw()
    # These keep clear of stated limits: see "JSON schemas" in the manual.
    if "required" in schema:
        schema.setdefault("additionalProperties", True)
    if "pattern" in schema:
        schema.pop("format", None)
    if "properties" in schema or random.random() < 0.7:
        schema["type"] = random.choice([kind, kind, list({kind: 0, random.choice(TYPES): 0})])

    def sibling():
        return draw_schema(random, depth - 1, random.choice([kind, kind, None]))

    choice = random.choice(["allOf", "anyOf", "oneOf", "not", "if", "enum", "const", *[None] * 6])
    if choice in ("allOf", "anyOf", "oneOf"):
        schema[choice] = [sibling() for _ in range(random.randint(1, 2 if choice == "allOf" else 3))]
    elif choice == "if":
        schema |= {
            keyword: sibling() for keyword in ["if", *random.sample(["then", "else"], random.randint(1, 2))]
        }
    elif choice == "not":
        schema["not"] = sibling()
    elif choice is not None:
        values = [draw_value(random, 1, kind) for _ in range(4)]
        schema[choice] = values if choice == "enum" else values[0]
    return schema
