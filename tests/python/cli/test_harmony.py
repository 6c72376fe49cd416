"""`trivet run` with a model that replies in harmony, gpt-oss's chat format."""

import re
from itertools import pairwise

import gguf
import numpy as np
import pytest
from tiny_gguf import byte_spellings, write_out

MARKERS = [f"<|{name}|>" for name in ("start", "channel", "constrain", "message", "end", "call", "return")]
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}{{ '<|channel|>final' if m.role == 'assistant' }}"
    "<|message|>{{ m.content }}<|end|>{% endfor %}<|start|>assistant"
)
REASONING = ["<|channel|>", "analysis", "<|message|>", "Think", "<|end|>"]
WIDTH = 64


def write_reciter(path, script):
    """A model whose next token depends on the last alone, and so on no marker twice. After the prompt's
    last letter it recites the script, whose items are its tokens."""
    words = [item for item in script if item not in MARKERS]
    tokens = [*byte_spellings(), "~~", *words, *MARKERS]
    embedding, output = np.zeros((2, len(tokens), WIDTH), np.float32)
    embedding[:, -1] = 0.01
    for place, (last, following) in enumerate(pairwise(["t", *script])):
        embedding[tokens.index(last), place] = output[tokens.index(following), place] = 1

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("deepseek-v3")  # It takes no word whole, so the prompt is spelled in bytes.
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in MARKERS else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(["~ ~"])
    writer.add_chat_template(TEMPLATE)
    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
    write_out(writer)
    return path


@pytest.fixture
def run(trivet, tmp_path):
    def run_script(script, *flags, **options):
        model = write_reciter(tmp_path / "model.gguf", script)
        return trivet("run", "-m", model, "--device", "CPU", "--temp", 0, "-n", 20, *flags, **options)

    return run_script


def test_reasoning_goes_to_standard_error_and_stays_out_of_the_history(run):
    result = run([*REASONING, "Yes", "<|return|>"], input="A\nB\n")
    assert result.stdout == "Yes\nYes\n"
    assert result.stderr.count("[thinking] Think\n") == 2
    assert "<|" not in result.stderr

    second = "SuserMAESassistantCfinalMYesESuserMBESassistant"  # A capital for each marker.
    new, reused = re.findall(r"prompt: (\d+) tokens.*, (\d+) reused", result.stderr)[-1]
    assert int(new) + int(reused) == len(second)


def test_a_tool_call_ends_the_reply_and_is_named(run):
    result = run(["<|channel|>", "commentary", "Ġto=f", "<|message|>", "{}", "<|call|>", "more"], "-p", "A")
    assert result.stdout == "\n"
    assert re.search(r"\[calls f, .*\] \{\}\n", result.stderr)


@pytest.mark.parametrize(
    ("flags", "reasoning"),
    [(["--reasoning-budget", 1], ["One"]), (["--reasoning-budget", 0], []), (["--reasoning", "off"], [])],
)
def test_a_budget_closes_the_reasoning(run, flags, reasoning):
    """After the forced header, this model starts its reasoning again, which is now the answer."""
    result = run([*REASONING[:3], "One", "Two", "<|return|>"], "-p", "A", *flags, "-n", 40)
    assert (re.findall(r"\[thinking\] (\w+)", result.stderr), result.stdout) == (reasoning, "OneTwo\n")
