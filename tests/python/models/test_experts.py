"""Mixtures whose shapes and settings the published models lack. test_logits.py has the usual ones."""

import pytest
from random_models import Oracle, assert_close, build, config_of, run_logits

VARIANTS = {
    "rows that fill no group": {"hidden_size": 72, "moe_intermediate_size": 20},
    "weights as the softmax gives them": {"norm_topk_prob": False},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_transformers(trivet, variant, device, tmp_path):
    folder, tokens, expected = Oracle.of(build(config_of("qwen3moe", **VARIANTS[variant])), tmp_path / "m")
    # The last step has two tokens, and so takes the decode path.
    assert_close(run_logits(trivet, folder, tokens, tmp_path, "--device", device, "-ub", 69), expected)
