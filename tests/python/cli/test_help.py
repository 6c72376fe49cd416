"""What the program says about itself: its version, its examples, and shell completion."""

import os
import re
import shlex
import subprocess

import pytest
from locations import ROOT

SCRIPTS = ROOT / "completions"


@pytest.fixture(scope="module")
def helps(trivet):
    """Each command's help, and under "" the program's."""
    top = trivet("--help").stdout
    commands = re.findall(r"^  (\w+)  ", top.partition("Subcommands:")[2], re.M)
    assert {"run", "tokenize"} <= set(commands)
    return {"": top} | {command: trivet(command, "--help").stdout for command in commands}


def test_version_names_the_backends_that_were_built(trivet):
    modules = {"CUDA": "cuda", "ROCm": "hip", "SYCL": "sycl", "CPU": "cpu", "MPI": "mpi"}
    folder = trivet.path.parent / "backends"
    built = ", ".join(name for name, file in modules.items() if (folder / f"libtrivet-{file}.so").exists())
    assert re.fullmatch(rf"trivet \d+\.\d+\.\d+\nbackends: {built}\n", trivet("--version").stdout)


def test_every_command_has_an_example_that_parses(trivet, helps, tmp_path, monkeypatch):
    """In an empty folder and offline, an example gets as far as missing its file or its device."""
    monkeypatch.chdir(tmp_path)
    offline = {"HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    for command, text in helps.items():
        examples = re.findall(rf"^  trivet ({command}.*)", text.partition("\nExample")[2], re.M)
        assert examples, f"'trivet {command} --help' has no example"
        for example in examples:
            arguments = shlex.split(re.sub(r"--port \d+", "--port 0", example))
            result = trivet(*arguments, env=offline, check=False)
            assert result.returncode in (0, 1), f"{example}: {result.stderr}"


def candidates(trivet, *words):
    kind, *lines = trivet("--complete", *words).stdout.splitlines()
    return kind if kind == "files" else [line.partition("\t")[0] for line in lines]


def test_completion_offers_what_the_help_lists(trivet, helps):
    assert candidates(trivet, "") == [command for command in helps if command]
    for command, text in helps.items():
        flags = ",".join(re.findall(r"^  (-\S+)", text, re.M)).split(",")
        assert sorted(candidates(trivet, *command.split(), "-")) == sorted(flags)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["p"], ["pull", "plan", "perplexity"]),
        (["run", "-ng"], ["-ngl"]),
        (["run", "-ctk", ""], ["f16", "q8_0", "q4_0"]),
        (["run", "--cache-type-k", "=", "q"], ["q8_0", "q4_0"]),
        (["run", "-ngl", ""], ["all"]),
        (["run", "-c", ""], []),
        (["run", "-m", "mo"], "files"),
        (["run", "-p", "-m", "--te"], ["--tensor-split", "--temp", "--temperature"]),
        (["bench", "-o", ""], ["md", "json", "csv"]),
        (["logits", "-o", ""], "files"),
        (["quantize", "-t", "2", "in.gguf", ""], "files"),
        (["quantize", "in.gguf", "out.gguf", "Q8"], ["Q8_0"]),
    ],
)
def test_completion_knows_values(trivet, words, expected):
    assert candidates(trivet, *words) == expected


SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {SCRIPTS}/trivet.bash"),
    "zsh": (["zsh", "-f", "-i"], f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -D -u"),
    "fish": (["fish", "--no-config", "-i"], f"source {SCRIPTS}/trivet.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(trivet, shell, tmp_path):
    (tmp_path / "my model.gguf").touch()
    command, setup = SHELLS[shell]
    typed = "trivet pl\t--cache-type-k q8\t-ng\t9 -m my\t"
    # Ctrl-A goes to the line's start, to have its words printed and not run.
    keys = f"{setup}\n{typed}\x01printf '%s\\n' >words \nexit\n"
    variables = {"PATH": f"{trivet.path.parent}:{os.environ['PATH']}", "HOME": tmp_path, "TERM": "xterm"}
    in_terminal = ["script", "--quiet", "--command", shlex.join(command), os.devnull]
    subprocess.run(in_terminal, input=keys.encode(), env=variables, cwd=tmp_path, timeout=120, check=True)

    words = (tmp_path / "words").read_text().splitlines()
    assert words == ["trivet", "plan", "--cache-type-k", "q8_0", "-ngl", "9", "-m", "my model.gguf"]
