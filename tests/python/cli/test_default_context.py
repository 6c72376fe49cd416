"""The context that a command takes when none is stated, and what else `plan` counts."""

import json

from serving import TEXT, serve
from tiny_gguf import CONTEXT, write_tiny_gguf


def plan_of(trivet, model, *flags):
    return json.loads(trivet("plan", "-m", model, "--json", "-ub", 8, *flags).stdout)


def test_requests_share_a_larger_cache_but_none_passes_the_trained_length(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "tiny.gguf")
    plan = plan_of(trivet, model, "--vram", "8G", "-np", 4)
    assert (plan["context"], plan["cache_tokens"]) == (CONTEXT, 4 * CONTEXT)
    with serve(trivet, model, "-np", 4) as server:
        assert server.metrics()["cache_pages"] * 32 >= 4 * CONTEXT
        assert str(CONTEXT) in server.ask(TEXT, {"prompt": "a" * (CONTEXT + 9)}).refusal(400)
        reply = server.ask(TEXT, {"prompt": "a" * (CONTEXT - 9), "max_tokens": 99}).json()
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (CONTEXT, "length")


def test_a_draft_model_is_in_the_plan_until_the_main_model_needs_its_memory(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "tiny.gguf")
    roomy = plan_of(trivet, model, "--vram", "8G", "-md", model)
    (main,), (draft,) = roomy["devices"], roomy["draft"]["devices"]
    assert draft["available"] - main["available"] == draft["total"]
    assert "draft: embedding" in trivet("plan", "-m", model, "--vram", "8G", "-md", model).stdout

    tight = plan_of(trivet, model, "--vram", f"{main['total'] * 1.25 / 1024}KiB", "-md", model)
    assert "draft" not in tight and "draft model is left out" in tight["notes"][0]
    assert [device["total"] for device in tight["devices"]] == [main["total"]]
