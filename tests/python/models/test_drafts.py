"""Rejected drafts leave no trace in the state of Mamba-2 layers and short convolutions."""

import pytest
from gguf_variants import with_byte_tokens
from random_models import build, config_of
from serving import TEXT, serve
from tiny_gguf import VOCABULARY

# With two letters to choose from, lookup always has a draft, and is often wrong.
REQUEST = {
    "prompt": "abbabaab",
    "max_tokens": 60,
    "temperature": 2,
    "seed": 1,
    "logit_bias": {ord("a"): 100, ord("b"): 100},
    "logprobs": 2,
}


@pytest.mark.parametrize("name", ["nemotron-h", "lfm2"])
def test_default_drafts_change_no_bit_of_a_reply(trivet, tmp_path, name):
    build(config_of(name, vocab_size=VOCABULARY)).save_pretrained(tmp_path)
    trivet("quantize", tmp_path, tmp_path / "bare.gguf", "F32")
    model = with_byte_tokens(tmp_path / "bare.gguf").write(tmp_path / "model.gguf")
    replies = []
    for flags in (("--spec-type", "none"), ()):
        with serve(trivet, model, *flags) as server:
            replies.append(server.ask(TEXT, REQUEST).json())
    plain, drafted = replies
    assert drafted["choices"] == plain["choices"]
    assert drafted["timings"]["draft_n"] > drafted["timings"]["draft_n_accepted"] > 0
