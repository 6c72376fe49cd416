"""All the text that `run` is given reaches the model: flags, files and standard input."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from tiny_gguf import write_tiny_gguf


@pytest.fixture(scope="module")
def command(trivet, tmp_path_factory):
    model = write_tiny_gguf(tmp_path_factory.mktemp("input") / "tiny.gguf")
    return [
        str(trivet.path),
        "run",
        "-m",
        str(model),
        "--device",
        "CPU",
        "-t",
        "1",
        "--temp",
        "0",
        "-n",
        "16",
    ]


@pytest.fixture
def shell(command, tmp_path):
    """Runs a line in which `run` is the command. Gives the prompt's length and the reply."""
    (tmp_path / "a.txt").write_text("  first\n")
    (tmp_path / "b.txt").write_bytes("\tsecond é\r\n".encode("utf-16"))

    def run(line):
        script = f'run() {{ {shlex.join(command)} "$@"; }}; {line}'
        result = subprocess.run(
            ["bash", "-c", script],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
        return re.findall(r"prompt: (\d+)", result.stderr), result.stdout

    return run


@pytest.mark.parametrize(
    ("line", "same_as"),
    [
        ("cat a.txt | run -p Ask", r"run -p $'  first\n\nAsk'"),
        ("run -p Ask < b.txt", r"run -p $'\tsecond é\n\nAsk'"),
        ("run -f a.txt -p Ask", r"run -p $'  first\n\nAsk'"),
        ("run -p Ask -f a.txt -p More -f b.txt", r"run -p $'Ask\n\n  first\n\nMore\n\n\tsecond é'"),
        ("cat b.txt | run -f a.txt", r"run -p $'\tsecond é\n\n  first'"),
        ("cat a.txt | run -p Ask -f -", r"run -p $'Ask\n\n  first'"),
        ("run -f /dev/stdin < a.txt", "run -p '  first'"),
        ("cat a.txt | run -f /dev/stdin", "run -p '  first'"),
        ("run -sys One -sysf a.txt -sys Two -p Ask", r"run -sys $'One\n\n  first\n\nTwo' -p Ask"),
        ("cat a.txt | run -no-cnv", "run -no-cnv -p '  first'"),
        ("cat a.txt | run -no-cnv -p Then", r"run -no-cnv -p $'  first\n\nThen'"),
        ("true | run -p Ask", "run -p Ask"),
        ("run -p Ask <&-", "run -p Ask"),
        ("run -p Ask 0>/dev/null", "run -p Ask"),  # as nohup leaves it
        (r"printf 'x\ny\n' | while read q; do run -p $q </dev/null; done", "run -p x; run -p y"),
    ],
)
def test_the_parts_of_a_prompt_are_joined(shell, line, same_as):
    assert shell(line) == shell(same_as)


@pytest.mark.parametrize("blocks", [True, False])
def test_a_slow_producer_is_waited_for_and_named(command, shell, blocks):
    reader, writer = os.pipe()
    os.set_blocking(reader, blocks)
    pipes = {"stdin": reader, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "-p", "Ask"], text=True, **pipes) as run:
        with os.fdopen(writer, "w") as producer:
            os.close(reader)
            assert re.search("waiting for standard input.*< /dev/null", run.stderr.readline())
            producer.write("late")
        assert run.communicate()[0] == shell(r"run -p $'late\n\nAsk'")[1]


def test_the_silent_pipe_of_mpirun_is_not_waited_for(command):
    reader, writer = os.pipe()
    variables = os.environ | {"OMPI_COMM_WORLD_SIZE": "1"}
    with os.fdopen(reader) as silent, os.fdopen(writer, "w"):
        run = subprocess.run(
            [*command, "-p", "Ask"], stdin=silent, env=variables, capture_output=True, timeout=120
        )
    assert run.returncode == 0 and b"-f -" in run.stderr


@pytest.mark.parametrize("flags", [("-p", "Ask"), ("-f", "/dev/zero"), ()], ids=["piped", "file", "chat"])
def test_endless_input_is_refused(command, flags):
    with Path("/dev/zero" if "-f" not in flags else os.devnull).open() as endless:
        result = subprocess.run(
            [*command, *flags], stdin=endless, capture_output=True, text=True, timeout=120
        )
    assert result.returncode == 1 and "limit of 64.0 MiB" in result.stderr


def test_piped_text_in_another_encoding_is_refused(command):
    result = subprocess.run([*command, "-p", "Ask"], input="Déjà".encode("cp1252"), capture_output=True)
    assert result.returncode == 1 and b"standard input is not valid UTF-8" in result.stderr
