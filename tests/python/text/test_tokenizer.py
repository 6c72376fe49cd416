"""Token ids and decoded text against Hugging Face's tokenizers, and the tokenize command."""

import json
import random

import pytest
from text_support import CONTROL, FAMILIES, USER_DEFINED, mixed_texts, probe, save_model, trained
from tokenizers import Tokenizer


def assert_same_as(reference, trivet, model, texts, parse_special=True):
    reference = Tokenizer.from_str(reference.to_str())
    reference.encode_special_tokens = not parse_special
    answers = probe(trivet, [{"text": text, "parse_special": parse_special} for text in texts], model)
    for text, answer in zip(texts, answers, strict=True):
        ids = reference.encode(text).ids
        assert answer["ids"] == ids, ascii(text)
        assert answer["decoded"] == reference.decode(ids), ascii(text)


@pytest.mark.parametrize("parse_special", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_ids_and_text_equal_those_of_tokenizers(trivet, tmp_path, family, parse_special):
    # BOS is left out: where a text starts with it, Hugging Face doubles it and we do not.
    texts = mixed_texts(2, 400, [*CONTROL[1:], *USER_DEFINED, "<|user", "<<think>>"])
    assert_same_as(trained(family), trivet, save_model(tmp_path, trained(family)), texts, parse_special)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_quantized_file_tokenizes_as_its_folder(trivet, tmp_path, family):
    trivet("quantize", save_model(tmp_path / "model", trained(family)), tmp_path / "model.gguf", "Q8_0")
    assert_same_as(trained(family), trivet, tmp_path / "model.gguf", mixed_texts(3, 50, CONTROL[1:]))


def test_smollm_ids_equal_those_of_tokenizers(trivet, smollm):
    reference = Tokenizer.from_file(str(smollm / "tokenizer.json"))
    texts = mixed_texts(4, 1000, ["<|im_start|>", "<|im_end|>", "<|endoftext|>"])
    # It has no token for the byte 4, which Hugging Face drops.
    assert_same_as(reference, trivet, smollm, [text.replace("\x04", "") for text in texts])
    assert probe(trivet, [{"text": "1\x042", "parse_special": True}], smollm)[0]["decoded"] == "1\ufffd2"


def test_any_tokens_stream_as_tokenizers_decodes_them(trivet, tmp_path):
    reference = trained("qwen2")
    generator = random.Random(23)
    replies = [generator.choices(range(600), k=12) for _ in range(500)]
    replies += [reference.encode(text).ids for text in ["你好，鑫燚淼！", "👩‍🚀🧿🪁", "한국어 뷁"]]
    answers = probe(trivet, [{"ids": ids} for ids in replies], save_model(tmp_path, reference))
    assert ["".join(answer["streamed"]) for answer in answers] == reference.decode_batch(replies)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), trained("llama-3"))


def test_command_flags(trivet, model):
    def ids(*flags):
        return json.loads(trivet("tokenize", "-m", model, *flags).stdout)

    reference = trained("llama-3")
    expected = reference.encode("hi</s>").ids
    assert ids("-p", "hi</s>") == expected
    assert ids("-p", "<s>hi</s>") == expected
    assert ids("-p", "hi</s>", "--no-bos") == expected[1:]
    assert ids("-p", "", "--no-bos") == []
    assert reference.decode(ids("-p", "hi</s>", "--no-parse-special")) == "hi</s>"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_command_reads_files_as_people_save_them(trivet, model, tmp_path, mark, encoding):
    text = "é 你好 🦙\r\n\x00 end\n"
    (tmp_path / "prompt").write_bytes((mark + text).encode(encoding))
    result = trivet("tokenize", "-m", model, "-f", tmp_path / "prompt")
    assert json.loads(result.stdout) == trained("llama-3").encode(text).ids


def test_command_reads_standard_input(trivet, model):
    result = trivet("tokenize", "-m", model, "-f", "-", input="\ufeff 你好\n")
    assert json.loads(result.stdout) == trained("llama-3").encode(" 你好\n").ids


@pytest.mark.parametrize("content", [b"\xff\xfea\x00b", b"\xff\xfe\x3e\xd8a\x00", b"\xfe\xff\xdc\x00"])
def test_command_refuses_broken_utf16(trivet, model, tmp_path, content):
    (tmp_path / "prompt").write_bytes(content)
    result = trivet("tokenize", "-m", model, "-f", tmp_path / "prompt", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "UTF-16" in result.stderr


@pytest.mark.parametrize("flags", [[], ["-p", "a", "-f", "b"]])
def test_command_needs_one_text(trivet, model, flags):
    assert trivet("tokenize", "-m", model, *flags, check=False).returncode == 2
