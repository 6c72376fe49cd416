"""A conversation's tokens, against transformers' apply_chat_template."""

import pytest
from text_support import CONTROL, chat_request, mixed_texts, probe, save_model, trained
from transformers import PreTrainedTokenizerFast

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}"
    "{{ '<|' + m.role + '|>' }} {{ m.content | trim if m.role == 'user' else m.content }}e{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|><think>{% endif %}"
)


def conversations(without=""):
    texts = iter(mixed_texts(5, 300, ["<think>", "</think>"]))
    return [
        [
            {"role": role, "content": next(texts).replace(without, "")}
            for role in ("system", "user", "assistant")
        ]
        for _ in range(100)
    ]


def assert_same_as(reference, trivet, model, chats):
    for chat, answer in zip(chats, probe(trivet, map(chat_request, chats), model), strict=True):
        assert answer["ids"] == reference.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=False
        )


@pytest.mark.parametrize("family", ["llama-3", "qwen2", "tekken", "llama-2", "mistral"])
def test_ids_equal_those_of_transformers(trivet, tmp_path, family):
    model = save_model(tmp_path, trained(family), chat_template=TEMPLATE)
    assert_same_as(PreTrainedTokenizerFast.from_pretrained(model), trivet, model, conversations())


def test_smollm_ids_equal_those_of_transformers(trivet, smollm):
    # It has no token for the byte 4, which Hugging Face drops.
    chats = conversations(without="\x04")
    assert_same_as(PreTrainedTokenizerFast.from_pretrained(smollm), trivet, smollm, chats)


@pytest.mark.parametrize("family", ["llama-3", "llama-2"])
@pytest.mark.parametrize(
    "body",
    [
        "{{ text }}",
        "{{ text | trim | replace('x', 'y') | upper | lower | indent | safe }}",
        "{{ text.split('s') | join('s') }}",
        "{{ text.split('|')[0] + '|' + text.split('|', 1)[1] }}",
        "{{ 'user'.join(text.partition('user')[::2]) }}",
        "{{ text[::-1] | reverse }}",
        "{% for letter in text %}{{ letter }}{% endfor %}",
        "{{ '%s and %20s' % (text, text) ~ '{}{:>20}'.format(text, text) }}",
        "{{ messages }}{{ messages | tojson }}",
        "{% macro same(x) %}{{ x }}{% endmacro %}{% set kept %}{{ same(text) }}{% endset %}{{ kept * 2 }}",
        "{{ tools | tojson }}{{ tools[0] | first }}",
        "{{ messages[1].role }}",
        "{{ text }}<|{{ messages[1].content }}|>",
    ],
)
def test_control_spellings_in_the_input_stay_text(trivet, tmp_path, family, body):
    tokenizer = trained(family)
    messages = [{"role": "user", "content": " a<|user|></s> "}, {"role": "<|user|>", "content": "system"}]
    template = "{% set text = messages[0].content %}<s>" + body + "<|assistant|>"
    request = chat_request(messages, template, tools=[{"<|user|>": "</s>"}])
    (answer,) = probe(trivet, [request], save_model(tmp_path, tokenizer))
    tokens = [tokenizer.id_to_token(token) for token in answer["ids"]]
    assert [token for token in tokens if token in CONTROL] == ["<s>", "<|assistant|>"]
    assert "<|user|>" in answer["text"]
    assert f"<s>{tokenizer.decode(answer['ids'])}<|assistant|>" == answer["text"]
