"""llama.cpp's flags: each has its meaning here, or is refused by its own name."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from serving import serve, user
from tiny_gguf import CONTEXT, write_tiny_gguf

# llama.cpp's name for the tools that each of our commands stands for.
TOOLS = {
    "run": {"CLI", "COMPLETION"},
    "serve": {"SERVER"},
    "perplexity": {"PERPLEXITY"},
    "tokenize": {"TOKENIZE"},
}
NEEDED = {"serve": ["--port", 0], "perplexity": ["-f", __file__], "tokenize": [], "run": [], "bench": []}
VALUES = {"--host": "127.0.0.1", "--port": 0}
BENCH_SWITCHES = {"--offline", "--list-devices", "-v", "--verbose", "--progress", "--no-warmup", "--version"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("flags") / "tiny.gguf")


@pytest.fixture
def run(trivet, model):
    def run_with(*flags, **options):
        return trivet("run", "-m", model, "--device", "CPU", "--temp", 0, "-n", 12, *flags, **options)

    return run_with


def source(path):
    if "TRIVET_TEST_LLAMA_CPP" not in os.environ:
        pytest.skip("set TRIVET_TEST_LLAMA_CPP to llama.cpp's source, whose flags this test goes through")
    return re.sub(r"(?m)^\s*//.*\n", "", (Path(os.environ["TRIVET_TEST_LLAMA_CPP"]) / path).read_text())


def quoted_flags(code):
    return re.findall(r'"(-[-\w.]+)"', code)


def llama_cpp_flags(command):
    """Each flag of the tool, with its synonyms and how many values it takes."""
    if command == "quantize":
        for flag in re.findall(r'argv\[arg_idx\], "(--[-\w]+)"', source("tools/quantize/quantize.cpp")):
            yield flag, [flag], 0
    elif command == "bench":
        for test in re.findall(r'\(.*arg == "-.*\)', source("tools/llama-bench/llama-bench.cpp")):
            names = quoted_flags(test)
            yield from ((flag, names, int(flag not in BENCH_SWITCHES)) for flag in names)
    else:
        for entry in source("common/arg.cpp").split("add_opt(common_arg(")[1:]:
            names = quoted_flags(re.match(r"\s*(\{[^}]*\},\s*)+", entry)[0])
            parameters = re.search(r"\]\s*\(common_params ?&[^)]*\)", entry)[0]
            stated = re.search(r"set_examples\(([^)]*)\)", entry)
            tools = set(re.findall(r"LLAMA_EXAMPLE_(\w+)", stated[1])) if stated else {"COMMON"}
            # tokenize and perplexity inherit the common flags as well, which run and serve cover.
            inherits = command in ("run", "serve") and (not tools or "COMMON" in tools)
            if inherits or tools & TOOLS[command]:
                yield from (
                    (flag, names, 0 if "bool" in parameters else parameters.count(",")) for flag in names
                )


@pytest.mark.parametrize("command", [*NEEDED, "quantize"])
def test_every_flag_is_taken_whole_or_refused_with_a_reason(trivet, command, tmp_path, monkeypatch):
    """A command whose flags are accepted gets as far as missing a file, and so ends with 1."""
    monkeypatch.chdir(tmp_path)
    rest = ["in", "out", "Q8_0"] if command == "quantize" else ["-m", "absent.gguf", *NEEDED[command]]

    def fault(flag, synonyms, values):
        given = [flag, *[VALUES.get(flag, 1)] * values]
        text = ["-p", "a"] if command == "tokenize" and flag != "--stdin" else []
        result = trivet(command, *given, *rest, *text, check=False, env={"HF_HUB_OFFLINE": 1})
        if "--help" in synonyms:
            return None if "Usage" in result.stdout or values else f"{flag}: no help"
        if result.returncode == 1 and not result.stdout:
            return None
        words = set(re.findall(r"-[-\w.]*\w", result.stderr))
        is_unknown = (
            re.search(rf"has no flag {re.escape(flag)}(\n|; did you)", result.stderr)
            or "not expected" in result.stderr
        )
        is_named = words & {*synonyms, *(f"-{name}" for name in synonyms)}
        return None if result.returncode == 2 and is_named and not is_unknown else f"{flag}: {result.stderr}"

    flags = list(llama_cpp_flags(command))
    assert len(flags) >= (300 if command in ("run", "serve") else 10)
    with ThreadPoolExecutor(4) as pool:
        faults = [found for found in pool.map(lambda flag: fault(*flag), flags) if found]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-hff", "a.gguf"], "-hff requires -hf"),
        (["-to", 600], "-to is not supported"),
        (["-hx"], "run has no flag -hx"),
        (["-c4096"], "write -c 4096"),
        (["-pHello"], "run has no flag -pHello"),
        (["--port", 1], "run has no flag --port; it is for serve"),
        (["-fa", "off"], "-fa off is not supported"),
        (["--mirostat", 2], "--mirostat 2 is not supported"),
        (["--dynatemp_range=0.8"], "--dynatemp-range 0.8 is not supported"),
        (["-l", "97"], "such as 15043+1"),
        (["-l", "97+nan"], "such as 15043+1"),
        (["--chat-template", "chatml"], "no template is built in"),
        (["--tempurature", 1], "did you mean --temperature?"),
        (["-temp", 1], "did you mean --temp?"),
        (["--ctx", 1], "did you mean --ctx-size?"),
        (["--topk", 1], "did you mean --top-k?"),
        (["--samplers", "temperature;top_k"], "in that order"),
        (["--lora", "a.gguf"], "--lora is not supported"),
        (["--jinja=no"], "--jinja takes no value"),
        (["-np", 2], "-np 2 is not supported"),
        (["-s", ""], "-s needs a value"),
        (["--typical"], "--typical needs a value"),
        (["--reasoning", "maybe"], "'maybe' is not on, off or auto"),
    ],
)
def test_a_refusal_names_the_flag(run, arguments, message):
    result = run("-p", "a", *arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_mistyped_command_gets_the_right_one(trivet):
    for typed, ending in [("rnu", "; did you mean run?"), ("server", "; did you mean serve?"), ("xyz", "")]:
        result = trivet(typed, "-m", "a.gguf", check=False)
        assert result.returncode == 2 and f"trivet has no command {typed}{ending}\n" in result.stderr
    assert trivet("help", "run").stdout == trivet("run", "--help").stdout


def test_flags_that_ask_for_nothing_change_nothing(run):
    neutral = """--jinja -fa -b 2048 --no-mmap --no-warmup -cb --no-context-shift --color -st -np 1 -fa on
        --flash_attn=auto --typical 1.0 --mirostat 0 --mirostat-lr 0.1 --dry-multiplier 0.0 --top-nsigma -1
        --no-display-prompt -t -1 -ngl auto -ngl all -ngl -1 -s -1 --top-k 0 -c 0 --reasoning auto --mlock"""
    assert run(*neutral.split(), "-p", "Hello").stdout == run("-p", "Hello").stdout


def test_a_value_is_never_a_flag(run):
    for value in ("-ngl", "--help", "--", "--no_mmap", "serve", "[a,b]"):
        assert f"[prompt: {len(value) + 1} tokens" in run("-no-cnv", "-p", value).stderr
    assert "[prompt: 1 tokens" in run("--prompt=", "-no-cnv").stderr


def test_other_spellings_and_the_last_setting_count(run):
    assert len(run("-p", "a", "--predict", 3, "--n_predict=010").stdout) == 10 + 1
    assert run("-p", "a", "--temperature", 2, "-s", 1).stdout == run("-p", "a", "--temp", 2, "-s", 1).stdout
    assert len({run("-p", "a", "--temp", 2, "-s", 2**32 - 1).stdout for _ in range(3)}) > 1
    assert "cut off" in run("-p", "a", "-c", 64, "-n", -2).stderr
    assert run("-p", "a", "--log-disable").stderr == ""


def test_a_repeated_flag_that_would_lose_a_value_is_refused(trivet, model):
    for command, flags in [("tokenize", ("-p", "a", "-p", "b")), ("bench", ("-r", 1, "-r", 2))]:
        assert trivet(command, "-m", model, *flags, check=False).returncode == 2


def test_sizes_mean_what_they_do_in_llama_cpp(trivet, model):
    def plan(*flags):
        return json.loads(trivet("plan", "-m", model, "--json", "--vram", "8G", *flags).stdout)

    assert [plan(*flags)["micro_batch"] for flags in (["-b", 64], ["-b", 4096], ["-b", 64, "-ub", 32])] == [
        64,
        512,
        32,
    ]
    assert plan("-c", 0)["context"] == CONTEXT
    assert plan("-ngl", -1) == plan("-ngl", "auto") == plan()


def test_the_draft_model_has_flags_of_its_own(trivet, model):
    def caches(*flags):
        plan = json.loads(trivet("plan", "-m", model, "-md", model, "--json", "--vram", "8G", *flags).stdout)
        return [part["devices"][0]["kv_cache"] for part in (plan, plan["draft"])]

    (main, draft), (same, smaller) = caches(), caches("-ctkd", "q8_0", "-ngld", 99)
    assert main == same and smaller < draft


def test_a_reverse_prompt_ends_the_reply(run):
    whole = run("-p", "Hello").stdout
    assert run("-p", "Hello", "-r", "?", "-r", whole[5:7]).stdout == whole[: whole.index(whole[5:7])] + "\n"


def test_a_schema_shapes_the_reply(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "quotes.gguf", likely_tokens=b'"')  # So it does not start reasoning.
    schema = '{"enum": ["yes"]}'
    (tmp_path / "schema.json").write_text(schema)
    for flags in (("-j", schema), ("-jf", tmp_path / "schema.json")):
        assert json.loads(trivet("run", "-m", model, "--temp", 0, "-p", "a", *flags).stdout) == "yes"
    assert "line 1, column 15" in trivet("run", "-m", model, "-j", '{"enum": [1], }', check=False).stderr


def test_the_template_gets_its_variables(trivet, tmp_path):
    template = (
        "{{ messages[0].content }}{{ 'xx' if enable_thinking is false }}{{ mood }}{{ reasoning_effort }}"
    )
    model = write_tiny_gguf(tmp_path / "a.gguf", template=template)

    def tokens(*flags):
        return int(
            re.search(r"prompt: (\d+)", trivet("run", "-m", model, "-n", 1, "-p", "a", *flags).stderr)[1]
        )

    assert tokens("--reasoning", "off", "--chat-template-kwargs", '{"mood": "good"}') == tokens() + 6
    assert tokens("--reasoning-effort", "low") == tokens("--reasoning-effort", "default") + 3


def test_conversation_mode_goes_on_after_the_prompt(run):
    assert run("-cnv", "-p", "one", input="two\n").stdout == run(input="one\ntwo\n").stdout
    assert run("-cnv", "-st", input="one\ntwo\n").stdout == run("-p", "one\ntwo").stdout


def test_tokenize_takes_the_flags_of_llama_tokenize(trivet, model):
    assert trivet("tokenize", "-m", model, "--stdin", "--ids", "--no-bos", input="a").stdout == "[97]\n"


def test_serve_takes_keys_and_defaults_as_llama_server_does(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "a.gguf", template="{{ messages[0].content }}{{ mood }}")
    (tmp_path / "keys").write_text("# Staff\r\nc,d\r\n\r\n")
    keys = ("--api-key", "a,b", "--api-key-file", tmp_path / "keys", "--api-key", "e")
    flags = ("-np", -1, "-n", -2, "--no-webui", "--jinja", "--chat-template-kwargs", '{"mood": "good"}')
    with serve(trivet, model, *keys, *flags) as server:

        def ask(key):
            return server.ask(
                "/v1/chat/completions", {"messages": [user("Hi")], "max_tokens": 1}, {"X-Api-Key": key}
            )

        assert [ask(key).status for key in ("a", "b", "c,d", "e", "c", "# Staff", "")] == [200] * 4 + [
            401
        ] * 3
        assert ask("a").json()["usage"]["prompt_tokens"] == len("_Higood")
        assert server.ask("/", headers={"X-Api-Key": "a"}).status == 404


def test_serve_takes_a_template_a_schema_and_a_budget(trivet, tmp_path, monkeypatch):
    model = write_tiny_gguf(tmp_path / "a.gguf", likely_tokens=b"abc")
    template = (
        "{% for m in messages %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}<think>{% endif %}"
    )
    (tmp_path / "a.jinja").write_text(template)
    monkeypatch.setenv("LLAMA_API_KEY", "key")
    monkeypatch.setenv("LLAMA_ARG_THINK_BUDGET", "5")
    with serve(trivet, model, "--chat-template-file", tmp_path / "a.jinja", "-j", '{"const": 7}') as server:
        request = {"messages": [user("Hi")], "max_tokens": 60}
        assert server.ask("/v1/chat/completions", request).status == 401
        message = server.ask("/v1/chat/completions", request, {"X-Api-Key": "key"}).json()["choices"][0][
            "message"
        ]
    assert (len(message["reasoning_content"]), message["content"].strip()) == (5, "7")
    result = trivet("serve", "--port", 0, "--chat-template", template, check=False)
    assert result.returncode == 2 and "belong to one model" in result.stderr


@pytest.mark.parametrize("flags", [("--api-key", ""), ("--api-key", ","), ("--api-key-file", os.devnull)])
def test_an_empty_key_is_refused(trivet, flags):
    result = trivet("serve", "-m", "absent.gguf", "--port", 0, *flags, check=False)
    assert result.returncode == 2 and "would let everyone in" in result.stderr
