"""llama-server's own routes, and its fields in OpenAI's."""

import itertools
import json

import pytest
import scripted_agent as agent
from serving import CHAT, TEXT, message_of, serve, user
from tiny_gguf import BOS, TEMPLATE, VOCABULARY, write_tiny_gguf

GREEDY = {"prompt": "ab", "temperature": 0, "n_predict": 40}
WORDS = agent.GREETING + [word for script in agent.SCRIPTS.values() for word in script]
PREFIX, SUFFIX, MIDDLE, REPOSITORY, FILE = (VOCABULARY + WORDS.index(word) for word in agent.INFILL_WORDS)


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    model = write_tiny_gguf(tmp_path_factory.mktemp("llama_server") / "tiny.gguf")
    with serve(trivet, model, "-c", 512, "-ub", 64, "--temp", 0.7, "--alias", "tiny") as server:
        yield server


@pytest.fixture(scope="module")
def coder(trivet, tmp_path_factory):
    with agent.serve_scripted_agent(trivet, tmp_path_factory.mktemp("coder")) as server:
        yield server


def complete(server, **fields):
    return server.ask("/completion", GREEDY | fields).json()


def stream(server, path, **fields):
    """This protocol's streams end without a mark."""
    *events, rest = server.ask(path, fields | {"stream": True}).body.decode().split("\n\n")
    assert rest == ""
    return [json.loads(event.removeprefix("data: ")) for event in events if event != ": ping"]


def refusal(answer, kind="invalid_request_error"):
    error = json.loads(answer.body)["error"]
    assert (answer.status, error["code"], error["type"]) == (400, 400, kind)
    return error["message"]


def assert_is_last_prompt(server, reply_size, salt, tokens):
    again = complete(server, prompt=tokens, cache_salt=salt, n_predict=0)
    assert (reply_size, again["timings"]["cache_n"]) == (len(tokens), len(tokens) - 1)


def test_props_gives_the_servers_defaults(server):
    props = server.ask("/props").json()
    settings = props["default_generation_settings"]
    assert (settings["n_ctx"], settings["params"]["temperature"], props["total_slots"]) == (512, 0.7, 4)
    assert (props["model_alias"], props["chat_template"], props["eos_token"]) == ("tiny", TEMPLATE, "</s>")
    assert complete(server, **settings["params"] | GREEDY)["content"] == complete(server)["content"]


@pytest.mark.parametrize("usage", [False, True])
def test_a_chat_reports_its_progress_and_ends_with_its_timings(server, usage):
    request = {"messages": [user("a" * 100)], "max_tokens": 5, "cache_salt": f"progress {usage}"}
    assert server.ask(CHAT, request).json()["timings"]["cache_n"] == 0
    request |= {"messages": [user("a" * 300)], "stream": True, "stream_options": {"include_usage": usage}}
    *events, last = server.ask(CHAT, request | {"return_progress": True}).events()
    reports = [event["prompt_progress"] for event in events if "prompt_progress" in event]
    processed = [report["processed"] for report in reports]
    assert {(report["total"], report["cache"]) for report in reports} == {(306, 103)}
    assert (processed[0], processed[-1]) == (103, 306) and processed == sorted(set(processed))
    timings = last["timings"]
    assert (timings["cache_n"], timings["prompt_n"], timings["predicted_n"]) == (103, 203, 5)
    assert timings["prompt_per_second"] == pytest.approx(203_000 / timings["prompt_ms"])
    assert timings["predicted_per_second"] == pytest.approx(4000 / timings["predicted_ms"])
    assert not any("timings" in event for event in events)
    assert not any("prompt_progress" in event for event in server.ask(CHAT, request).events())


def test_a_completion_is_openais_text_streamed_or_not(server):
    expected = server.ask(TEXT, GREEDY).json()["choices"][0]["text"]
    reply = complete(server, return_tokens=True, n_probs=2)
    assert (reply["content"], bytes(reply["tokens"]).decode()) == (expected, expected)
    assert (reply["stop_type"], reply["tokens_evaluated"], reply["tokens_predicted"]) == ("limit", 3, 40)
    assert [entry["top_logprobs"][0]["id"] for entry in reply["completion_probabilities"]] == reply["tokens"]
    assert complete(server, prompt=["a", ord("b")])["content"] == expected
    events = stream(server, "/completion", **GREEDY, return_progress=True)
    assert "".join(event["content"] for event in events) == expected
    assert [event["stop"] for event in events] == [False] * (len(events) - 1) + [True]
    assert events[0]["prompt_progress"]["total"] == 3

    stopped = complete(server, stop=[expected[3]])
    assert (stopped["stop_type"], stopped["stopping_word"]) == ("word", expected[3])
    several = complete(server, prompt=["c", "ab"], n_cmpl=2)
    assert [(one["index"], one["content"] == expected) for one in several] == list(enumerate([0, 0, 1, 1]))


def test_no_tokens_only_warms_the_cache(server):
    fields = {
        "prompt": "b" * 200,
        "cache_salt": "warm",
        "response_fields": ["content", "timings/prompt_n", "x"],
    }
    assert complete(server, **fields, n_predict=0) == {"content": "", "timings/prompt_n": 201}
    assert complete(server, **fields)["timings/prompt_n"] == 1


def test_dry_and_xtc_change_the_reply_unless_the_list_of_samplers_leaves_them_out(server):
    plain = complete(server)["content"]
    dry = {"dry_multiplier": 50, "dry_allowed_length": 1, "dry_sequence_breakers": '["\\n"]'}

    def repeated_pairs(text):
        return len(text) - 1 - len(set(itertools.pairwise(text)))

    assert repeated_pairs(complete(server, **dry)["content"]) == 0 < repeated_pairs(plain)
    xtc = {"xtc_probability": 1, "xtc_threshold": 0.01}
    assert complete(server, **xtc)["content"][0] != plain[0]
    assert complete(server, **dry, **xtc, samplers=["top_k", "typ_p", "temperature"])["content"] == plain
    assert "'samplers'" in refusal(server.ask("/completion", GREEDY | {"samplers": ["temperature", "top_k"]}))


def test_errors_have_llama_servers_shape(server):
    assert "too long" in refusal(
        server.ask("/completion", {"prompt": "a" * 600}), "exceed_context_size_error"
    )
    assert "'grammar'" in refusal(server.ask("/completion", GREEDY | {"grammar": 'root ::= "a"'}))
    assert "filling in" in refusal(server.ask("/infill", {"input_prefix": "a", "input_suffix": "b"}))


def test_infill_and_suffix_mark_the_gap_and_keep_text_as_text(coder):
    gap = [PREFIX, *b"a</s>b", SUFFIX, *b"c", MIDDLE]
    request = {"input_prefix": "a</s>", "prompt": "b", "input_suffix": "c", "n_predict": 0}
    extra = {"input_extra": [{"filename": "f.py", "text": "x"}], "cache_salt": "infill"}
    files = [REPOSITORY, *b"project\n", FILE, *b"f.py\nx", FILE, *b"current\n"]
    size = coder.ask("/infill", request | extra).json()["tokens_evaluated"]
    assert_is_last_prompt(coder, size, "infill", [BOS, *files, *gap])

    reply = coder.ask(
        TEXT, {"prompt": "a</s>b", "suffix": "c", "max_tokens": 0, "cache_salt": "suffix"}
    ).json()
    assert_is_last_prompt(coder, reply["usage"]["prompt_tokens"], "suffix", [BOS, *gap])
    too_long = coder.ask("/infill", request | {"input_suffix": "c" * agent.CONTEXT})
    assert "too long" in refusal(too_long, "exceed_context_size_error")


@pytest.mark.parametrize(
    ("fields", "content", "stop_type"),
    [
        ({"n_indent": 2}, "a()\n    b()\n\n    c()\n  d()", "eos"),
        ({"n_indent": 4}, "a()\n    b()\n\n    c()", "limit"),
        ({"n_indent": 5}, "a()", "limit"),
        ({"t_max_predict_ms": 1e-6}, "a()\n    b()", "limit"),
    ],
)
def test_code_ends_with_a_whole_line(coder, fields, content, stop_type):
    reply = complete(coder, prompt=agent.CODE, **fields)
    assert (reply["content"], reply["stop_type"]) == (content, stop_type)


def test_a_reasoning_budget(coder):
    def reply(budget):
        return message_of(coder.chat([user("Hi")], reasoning_budget_tokens=budget))

    assert (reply(-1)["reasoning_content"], reply(1)["reasoning_content"]) == ("Hm, so.", "Hm")
    assert reply(0) == {"role": "assistant", "content": "Quick.", "refusal": None}
