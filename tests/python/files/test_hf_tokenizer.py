"""The GGUF keys that a Hugging Face tokenizer becomes, and the tokenizers that are refused."""

import json

import gguf
import pytest
from text_support import save_model, trained, write_json
from tokenizers import Tokenizer


def tokenizer_keys(trivet, folder):
    trivet("quantize", folder, folder / "out.gguf", "Q8_0")
    fields = gguf.GGUFReader(folder / "out.gguf").fields
    return {name.removeprefix("tokenizer."): field.contents() for name, field in fields.items()}


def refusal(trivet, folder):
    result = trivet("tokenize", "-m", folder, "-p", "hi", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize(
    ("family", "model", "pre_tokenizer", "adds_bos"),
    [
        ("gpt-2", "gpt2", "gpt-2", False),
        ("llama-3", "gpt2", "llama-bpe", True),
        ("qwen2", "gpt2", "qwen2", False),
        ("qwen35", "gpt2", "qwen35", False),
        ("gpt-oss", "gpt2", "gpt-4o", False),
        ("deepseek", "gpt2", "deepseek-v3", False),
        ("tekken", "gpt2", "tekken", True),
        ("llama-2", "llama", "default", True),
    ],
)
def test_each_family_gets_its_standard_keys(trivet, tmp_path, family, model, pre_tokenizer, adds_bos):
    tokenizer = trained(family)
    keys = tokenizer_keys(trivet, save_model(tmp_path, tokenizer))
    assert (keys["ggml.model"], keys["ggml.pre"], keys["ggml.add_bos_token"]) == (
        model,
        pre_tokenizer,
        adds_bos,
    )
    assert keys["ggml.bos_token_id"] == tokenizer.token_to_id("<s>")
    assert keys["ggml.eos_token_id"] == tokenizer.token_to_id("</s>")
    types = dict(zip(keys["ggml.tokens"], keys["ggml.token_type"], strict=True))
    assert types["e"] == gguf.TokenType.NORMAL
    assert types["<|user|>"] == gguf.TokenType.CONTROL
    assert types["<think>"] == gguf.TokenType.USER_DEFINED
    assert types[f"[PAD{tokenizer.get_vocab_size()}]"] == gguf.TokenType.UNUSED


@pytest.mark.parametrize("family", ["qwen2", "llama-2"])
def test_added_tokens_take_the_white_space_that_they_ask_for(trivet, tmp_path, family):
    described = json.loads(trained(family).to_str())
    for token in described["added_tokens"]:
        token["lstrip"] = token["content"] in ("<|user|>", "<think>")
        token["rstrip"] = token["content"] in ("<|user|>", "<|system|>")
    tokenizer = Tokenizer.from_str(json.dumps(described))
    text = "a  <|user|>\n b <think> c <|system|> \t<|user|> <think>  d"
    printed = trivet("tokenize", "-m", save_model(tmp_path, tokenizer), "-p", text).stdout
    assert json.loads(printed) == tokenizer.encode(text).ids


@pytest.mark.parametrize("family", ["llama-3", "gpt-oss"])
def test_a_split_may_keep_only_its_matches_as_in_phi_4_and_granite_4(trivet, tmp_path, family):
    described = json.loads(trained(family).to_str())
    described["pre_tokenizer"]["pretokenizers"][0] |= {"behavior": "Removed", "invert": True}
    tokenizer = Tokenizer.from_str(json.dumps(described))
    text = "It's  12345 o'Clock,\n\n\tcafe\u0301 \u01c5\u4e2d\u00bd \U0001f600/ "
    printed = trivet("tokenize", "-m", save_model(tmp_path, tokenizer), "-p", text).stdout
    assert json.loads(printed) == tokenizer.encode(text).ids


def test_settings_come_from_every_file(trivet, tmp_path):
    tokenizer = trained("qwen2")
    save_model(tmp_path, tokenizer, add_bos_token=True, chat_template="old")
    write_json(tmp_path / "special_tokens_map.json", {"pad_token": {"content": "<|system|>"}})
    write_json(
        tmp_path / "generation_config.json", {"eos_token_id": [5, tokenizer.token_to_id("</s>"), 6, 7]}
    )
    (tmp_path / "chat_template.jinja").write_text("new")
    keys = tokenizer_keys(trivet, tmp_path)
    assert keys["ggml.add_bos_token"] is True
    assert keys["ggml.padding_token_id"] == tokenizer.token_to_id("<|system|>")
    assert (keys["ggml.eot_token_id"], keys["ggml.eom_token_id"]) == (5, 6)
    assert keys["trivet.eos_token_ids"] == [5, 6, 7]
    assert keys["chat_template"] == "new"


def test_a_control_token_without_a_row_is_left_out_unless_the_template_has_it(trivet, tmp_path):
    tokenizer = trained("gemma")
    save_model(tmp_path, tokenizer)
    described = json.loads(tokenizer.to_str())
    rows = json.loads((tmp_path / "config.json").read_text())["vocab_size"]
    described["added_tokens"].append({"id": rows, "content": "<image_soft_token>", "special": True})
    write_json(tmp_path / "tokenizer.json", described)
    assert len(tokenizer_keys(trivet, tmp_path)["ggml.tokens"]) == rows

    (tmp_path / "chat_template.jinja").write_text("<image_soft_token>")
    assert "'<image_soft_token>' has the id" in refusal(trivet, tmp_path)


def test_named_templates_are_kept(trivet, tmp_path):
    templates = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]
    keys = tokenizer_keys(trivet, save_model(tmp_path, trained("qwen2"), chat_template=templates))
    assert (keys["chat_template"], keys["chat_template.tool_use"]) == ("plain", "tools")
    assert keys["chat_templates"] == ["tool_use"]


@pytest.mark.parametrize(
    ("family", "place", "value", "named"),
    [
        ("qwen2", ["normalizer"], {"type": "Lowercase"}, "Lowercase"),
        ("qwen2", ["pre_tokenizer", "pretokenizers", 0, "pattern", "Regex"], "[a-z]+", "[a-z]+"),
        ("qwen2", ["pre_tokenizer", "pretokenizers", 0, "behavior"], "Removed", "Removed"),
        ("qwen2", ["pre_tokenizer", "pretokenizers", 1, "add_prefix_space"], True, "add_prefix_space"),
        ("qwen2", ["model", "type"], "Unigram", "Unigram"),
        ("qwen2", ["model", "dropout"], 0.1, "dropout"),
        ("qwen2", ["model", "vocab", "e"], 10**6, "1000000"),
        ("qwen2", ["model", "vocab"], 3, "malformed"),
        ("qwen2", ["model", "merges", 0], "abc", "abc"),
        ("qwen2", ["added_tokens", 0, "single_word"], True, "single_word"),
        ("qwen2", ["post_processor"], {"type": "BertProcessing"}, "BertProcessing"),
        ("llama-3", ["post_processor", "single", 0, "SpecialToken", "id"], "<|user|>", "<|user|>"),
        ("llama-2", ["model", "byte_fallback"], False, "byte_fallback"),
        ("llama-2", ["added_tokens", 1, "normalized"], True, "normalized"),
        ("mistral", ["pre_tokenizer", "split"], True, "Metaspace"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(trivet, tmp_path, family, place, value, named):
    described = json.loads(trained(family).to_str())
    parent = described
    for step in place[:-1]:
        parent = parent[step]
    parent[place[-1]] = value
    write_json(save_model(tmp_path / "model", trained(family)) / "tokenizer.json", described)
    assert named in refusal(trivet, tmp_path / "model").replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"model": {', "cut short"), ('{"normalizer": ' + "[" * 10**6 + "]" * 10**6 + "}", "nested")],
    ids=["truncated", "deep"],
)
def test_a_damaged_file_is_named(trivet, tmp_path, content, message):
    (save_model(tmp_path, trained("qwen2")) / "tokenizer_config.json").write_text(content)
    error = refusal(trivet, tmp_path)
    assert "tokenizer_config.json" in error
    assert message in error


def test_a_folder_without_tokenizer_json(trivet, tmp_path):
    (save_model(tmp_path, trained("llama-2")) / "tokenizer.json").unlink()
    assert "the model has no tokenizer" in refusal(trivet, tmp_path)
    (tmp_path / "tokenizer.model").touch()
    assert "tokenizer.model but no tokenizer.json" in refusal(trivet, tmp_path)
