"""Our Jinja against jinja2, set up by transformers."""

import random

import pytest
from jinja2 import TemplateError
from text_support import chat_request, probe
from transformers.utils.chat_template_utils import render_jinja_template

MESSAGES = [
    {"role": "system", "content": " Be brief.\n"},
    {"role": "user", "content": "héllo 你好 🦙"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"function": {"name": "find", "arguments": {"z": 1.5, "a": [True, None, "it's <é>"]}}}
        ],
    },
]
VARIABLES = {
    "s": "  The quick\tbrown é你🦙 fox's  ",
    "n": [3, 1, 2],
    "d": {"b": 1, "A": [2], "items": "key", "pop": 4},
    "people": [{"name": "bo", "age": 7}, {"name": "Al", "age": 30}, {"name": "cy", "age": 7, "pet": "cat"}],
}

# One to a line.
EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 // 2, -7 // 2, 7 % -3, 7 / 2, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, 7.5 // 2, -7.5 % 2, true + 1
1.0, 1e16, 1e15, 1.5e-5, 0.0001, 1_000, 0x1f, 0b11, 0o17, 1 / 3, -0.0, +3
'a' 'b', "\u00e9\x41\101\n\q\"", 'a' ~ 1 ~ none ~ nothing ~ 2.0
'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,) + (2,)
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0 == true, 'a' <= 'b', [1, 2] < [1, 3], (1,) == [1], d == d, none != nothing
'é' in s, 4 not in n, 'b' in d, 1 in nothing, not 1 in n, nothing == nothing
0 or '' or 'x', 1 and [] and 2, nothing or none, 1 if n else 2 if d else 3, (1 if false), not not s
(), (1,), [1, [2, {}],], {'a': {'b': (1, 2)}, 1: none, 1.0: 2}
["it's", 'say "it\'s"', '\t\x00\x7f\xa0\u200b é🦙\\']
n[0], n[-1], n[9], n.1, s[-10], d.b, d['items'], d.nothing
d[none], none.x, none['x'], n['x'], [[1, 2]].0.1
n[1:], n[:-1], n[::-1], n[5:], n[-9:9:2], n[2:0:-1], n[none:2], s[17:21], s[::-3], (1, 2)[1:]
d.items() | list, d.keys() | list, d.values() | list, d.get('b'), d.get('x'), d.get('x', 5), d.copy()
d.items is callable, d.pop is defined, d['pop']
d['keys'] is defined, n.append is defined, n.index(2), n.count(1)
s.strip(), s.lstrip(), s.rstrip(" s'"), '\u3000\x1c a\x85'.strip(), 'é你é'.strip('é'), ''.strip()
s.split(), s.split(' '), s.split(none, 1), s.rsplit(none, 2)
s.split('o', maxsplit=1), 'aaa'.rsplit('aa'), ''.split()
' a '.split(none, 1), ' a '.split(none, 0), ' a '.rsplit(none, 1)
''.split(','), 'a\r\nb\n\nc\u2028'.splitlines()
s.partition('o'), s.rpartition('o'), s.partition('?'), s.rpartition('?'), 'a\nb'.splitlines(true)
s.startswith('  T'), s.endswith(('x', '  '))
s.startswith('The', 2), s.removeprefix('  '), s.removesuffix('x')
s.find('fox'), s.find('?'), s.rfind('o'), s.find('o', -8)
s.index('你'), s.rindex('o'), s.count('o'), 'é'.count('')
s.upper(), s.lower(), s.title(), s.capitalize(), 'straße'.upper(), 'ПРИВЕТ'.capitalize()
s.replace('o', '00'), s.replace(' ', '', 3), 'aé'.replace('', '-'), '-'.join('abc'), ', '.join(d)
'12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' '.isspace(), 'a1'.islower(), 'Ab'.isupper()
'{} {{}} {!r} {x:>4}'.format(none, 'a', x='b'), '{1}{0:.2f}'.format(1, 2), '{:03d}'.format(7)
'%s %d%% %5.1f %-3s| %03d %r %x' % (n, 2.7, 1, 'a', 7, 'b', 255)
'%(b)s' % d, '%s' % n, '%s-%s' | format(1, 2)
s | trim, s | title, s | capitalize, s | upper, s | lower
s | length, s | first, s | last, s | reverse, none | trim
s | replace('o', 0), 12 | string, n | string, nothing | string
nothing | length, nothing | list, 'ab' | list
'a\nb\n\nc\n' | indent, 'a\nb\n\nc' | indent(2, true, true)
'a\nb' | indent('> '), '' | indent(first=true)
('<a>' | e) ~ ('<&"\'>' | safe | escape) ~ ('<' + ('>' | safe) + '"') ~ ('<' ~ ('>' | safe))
nothing | default(1), none | default(1), '' | d(1, true), nothing | default, 0 | default(2, boolean=true)
'12' | int, ' -3.9 ' | int, 'x' | int, 'x' | int(7)
2.9 | int, none | int, 'ff' | int(base=16), true | int
'1.5' | float, 'x' | float, 2 | float, -2 | abs, -2.5 | abs, 2.5 | round, 2.675 | round(2), 25 | round(-1)
1.21 | round(1, 'ceil'), 1.29 | round(1, 'floor'), 3 | round
n | sort, n | sort(true), n | reverse | list, n | min, n | max
n | sum, n | join, n | join('-'), [] | first, [] | max
people | sort(attribute='name')
people | sort(attribute='age,name', reverse=true), people | max(attribute='age')
d | dictsort, d | dictsort(true, reverse=true)
{'a': 2, 'b': 1} | dictsort(by='value'), d | items | list, d | first
people | map(attribute='pet', default='-') | list
people | join(', ', 'name'), n | map('string') | map('replace', 1, 0) | list
people | selectattr('age', 'eq', 7) | list
people | rejectattr('pet') | list, people | sum(attribute='age')
n | select('odd') | list, n | reject('in', [1, 2]) | list
n | select('>', 1) | list, [0, 1] | select | list, none | select | list
['a', 'A', 'b'] | unique | list, people | unique(attribute='age') | list
not ([] | select), nothing | items | list
messages[2].tool_calls | map(attribute='function.arguments.a.2') | list
messages | tojson, '"\\\b\x01\x7f' | tojson, (1, {1: 2, none: 1e100}) | tojson
messages | tojson(indent=2), [[], {}] | tojson(indent='\t'), n | tojson(indent=0)
messages | tojson(true, sort_keys=true, separators=(',', ':'))
s is string, s is iterable, d is sequence, d is mapping
1 is iterable, nothing is iterable, n | select is sequence
true is number, true is integer, true is boolean, 1 is true
false is false, 1.0 is float, none is none, 0 is sameas false
4 is even, 4 is odd, 9 is divisibleby 3, 9 is not divisibleby(2)
1 is in n, 'a' is lower, 'a' is upper, x is undefined
range(3) | list, range(1, 9, 3) | list, range(3, 0, -1) | list
dict(a=1), dict([('a', 1)], b=2), dict(**d), range(*n[1:]) | list
tools, documents, add_generation_prompt, strftime_now('%%') ~ strftime_now('%d %b %Y') | length
""".strip().split("\n")

TEMPLATES = [
    "a\r\nb\rc\n\n",
    "{{ {'a': {'b': 1}}.a.b }}{{ '}}' }}{ {{ '{%' }} }{",
    "  {% raw %}\n {{ x }}{% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{% if 0 %}a{% elif n %}b{% else %}c{% endif %}{% if 0: %}a{% else %}c{% endif %}",
    "{% for x in n %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, "
    "loop.last, loop.length, "
    "loop.previtem, loop.nextitem, loop.cycle('a', 'b'), loop.depth }}{% endfor %}",
    "{% for x in n if x > 1 %}{{ x, loop.length }}{% endfor %}{% for x in nothing %}"
    "{% else %}none{% endfor %}",
    "{% for x in n %}{% for y in n %}{% if y == 1 %}{% continue %}{% elif x == 1 %}{% break %}{% endif %}"
    "{{ y }}{% endfor %}{{ loop.index }};{% endfor %}",
    "{% for x in n %}{% break %}{% else %}a{% endfor %}{% for x in n %}{% continue %}{% else %}b{% endfor %}",
    "{% for k, v in d.items() %}{{ k }}={{ v }}{% endfor %}{% for a, (b, c) in [(1, 'xy')] %}"
    "{{ c }}{% endfor %}",
    "{% set x = 0 %}{% for i in n %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% if true %}{% set a, b = 1, 2 %}{% endif %}{% with a = 5, c = a %}"
    "{{ a, c }}{% endwith %}{{ a, b, c }}",
    "{% set ns = namespace(t=0) %}{% for x in n %}{% set ns.t = ns.t + x %}{% set ns.me = ns %}{% endfor %}"
    "{{ ns.me.t, ns['t'], ns.x }}",
    "{% set x | trim | upper %} a{% set y = 1 %} {% endset %}"
    "{{ x }}{{ y }}{% filter replace('b', 1) %}b{% endfilter %}",
    "{% macro m(a, b=a + 1, c=none) %}{{ a, b, c, late }}{% endmacro %}{% set late = 1 %}"
    "{{ m(1) }}{{ m(c=3, a=2) }}",
    "{% macro m(a) %}{{ a is defined, x }}{% set s = 1 %}{% endmacro %}{% for x in n %}"
    "{{ m() }}{% endfor %}{{ s }}",
    "{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{% endmacro %}{{ f(50) | length }}",
    "{% macro m(a) %}{{ varargs, kwargs }}{% endmacro %}{{ m(1, 2, z=3) }}",
    "{% macro m() %}[{{ caller(2) }}]{% endmacro %}{% call(x) m() %}{{ x }}{{ n }}{% endcall %}",
    "{% for m in messages %}\n  {% generation %}\n{{ m.role }}\n  {% endgeneration %}\n{% endfor %}",
    "{{ " + " + ".join(["1"] * 150) + " }}",
]

FAILURES = {
    "{{ nothing.x }}": "'nothing' is undefined",
    "\n\n{{ 'a' + d.x }}": "line 3: a dictionary has no 'x'",
    "{{ 'a' + messages[2].content }}": "None",
    "{% set ns = namespace(n=[]) %}{{ ns.n.pop() }}": "no item -1",
    "{{ n.append(1) }}": "'append' would change a list",
    "{{ 1 // 0 }}": "division by zero",
    "{{ 1 < 'a' }}": "a string",
    "{{ none | length }}": "None",
    "{{ nothing | tojson }}": "'nothing' is undefined",
    "{{ s | trim(1, 2) }}": "at most 1",
    "{{ s | shout }}": "'shout'",
    "{{ s is loud }}": "'loud'",
    "{{ n[::0] }}": "step is zero",
    "{{ '%s %s' % 1 }}": "needs more",
    "{{ range(200000) }}": "longer than 100000",
    "{{ raise_exception('No ' ~ 1) }}": "refuses this conversation: No 1",
    "{% for x in none %}{% endfor %}": "None",
    "{% set a, b = n %}": "3 values into 2",
    "{% set d.x = 1 %}": "a namespace",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}": "deeper than",
    "{% if 1 %}\n{% endfor %}": "line 2: the tag 'endfor'",
    "{% for x in n %}": "'endfor'",
    "{% break %}": "outside a loop",
    "{% include 'x' %}": "'include'",
    "{{ 1 +\n }}": "line 2: expected a value",
    "{{ 'a }}": "string is not closed",
    "{# a": "comment is not closed",
    "{{ 1": "'}}'",
}


def jinja2_text(template):
    return render_jinja_template([MESSAGES], chat_template=template, add_generation_prompt=True, **VARIABLES)[
        0
    ][0]


def our_answers(trivet, templates):
    return probe(trivet, [chat_request(MESSAGES, template, **VARIABLES) for template in templates])


@pytest.mark.parametrize("template", [f"{{{{ {expression} }}}}" for expression in EXPRESSIONS] + TEMPLATES)
def test_renders_as_jinja2(trivet, template):
    assert our_answers(trivet, [template]) == [{"text": jinja2_text(template)}]


@pytest.mark.parametrize(("template", "cause"), FAILURES.items())
def test_fails_where_jinja2_does_and_names_the_cause(trivet, template, cause):
    with pytest.raises((TemplateError, TypeError, ValueError, ArithmeticError, SyntaxError, RecursionError)):
        jinja2_text(template)
    assert cause in our_answers(trivet, [template])[0]["error"]


def test_whitespace_control_equals_that_of_jinja2(trivet):
    generator = random.Random(6)

    def part():
        left, right = generator.choices(["", "", "-", "+"], k=2)
        gap = "".join(
            generator.choices([" ", "\t", "\n", "\n", "\r\n", "\xa0", "a"], k=generator.randint(0, 3))
        )
        tags = [
            f"{{%{left} set x = 1 {right}%}}",
            f"{{#{left} c {right}#}}",
            f"{{{{{left} 1 {right.strip('+')}}}}}",
            "",
        ]
        return gap + generator.choice(tags)

    templates = ["".join(part() for _ in range(6)) for _ in range(500)]
    assert our_answers(trivet, templates) == [{"text": jinja2_text(template)} for template in templates]
