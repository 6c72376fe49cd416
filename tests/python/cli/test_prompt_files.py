"""Prompt files as people save them, in every command that reads one."""

import subprocess

import pytest
from tiny_gguf import write_tiny_gguf

TEXT = "Déjà vu,\n\n你好 🦙 and so on\n"
WINDOWS = TEXT.replace("\n", "\r\n")
CPU = ["--device", "CPU", "-t", "1"]
COMMANDS = {
    "tokenize": ["tokenize"],
    "run": ["run", *CPU, "--temp", "0", "-n", "12"],
    # With chunks of 5, a last line break would complete one more.
    "perplexity": ["perplexity", *CPU, "-c", "5"],
}
MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("prompts") / "tiny.gguf")


@pytest.fixture
def read(trivet, model, tmp_path):
    def run(command, content, is_piped=False):
        path = tmp_path / "我的 prompt.txt"
        path.write_bytes(content)
        arguments = [trivet.path, *COMMANDS[command], "-m", model, "-f", "-" if is_piped else path]
        return subprocess.run(arguments, input=content if is_piped else b"", capture_output=True)

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_other_forms_give_the_clean_files_result(read, command):
    clean = read(command, TEXT.encode()).stdout
    assert clean and clean != read(command, TEXT.replace("\n\n", "\n").encode()).stdout
    assert read(command, WINDOWS.encode()).stdout == clean
    assert read(command, TEXT.replace("\n", "\r").encode()).stdout == clean
    assert read(command, WINDOWS.encode("utf-16"), is_piped=True).stdout == clean
    for encoding in MARKED:
        assert read(command, f"\ufeff{WINDOWS}".encode(encoding)).stdout == clean, encoding


@pytest.mark.parametrize("command", COMMANDS)
def test_the_last_line_break_is_left_out_or_named(read, command):
    ended, unended = read(command, TEXT.encode()), read(command, TEXT.rstrip().encode())
    if command == "tokenize":
        assert ended.stdout == unended.stdout.replace(b"]", b", 10]")
        assert b"last line break" in ended.stderr and not unended.stderr
    else:
        assert ended.stdout == unended.stdout != b""


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("content", "named"),
    [
        (TEXT.encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (TEXT.encode("utf-16-be"), "UTF-16 without a byte order mark"),
        ("Hello\n你好".encode("gbk"), "line 2 of"),
        ("Déjà vu".encode("cp1252"), "save it as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "not valid UTF-16"),
    ],
    ids=["utf-16-le", "utf-16-be", "gbk", "cp1252", "cut"],
)
def test_a_file_that_would_be_misread_is_refused(read, command, content, named):
    result = read(command, content)
    assert (result.returncode, result.stdout) == (1, b"")
    assert named in result.stderr.decode() and "我的 prompt.txt" in result.stderr.decode()


@pytest.mark.parametrize(
    ("content", "named"),
    [(b"", b"is empty"), (b"a\r\nb\nc", b"line ends"), ("你好 ".encode("utf-16-le"), b"UTF-16")],
)
def test_doubtful_bytes_are_kept_and_named(read, content, named):
    result = read("tokenize", content)
    assert result.stdout.decode() == f"{[257, *content]}\n"
    assert named in result.stderr


def test_a_chat_reads_its_lines_likewise(trivet, model):
    def chat(content):
        return subprocess.run(
            [trivet.path, *COMMANDS["run"], "-m", model], input=content, capture_output=True
        )

    assert chat(WINDOWS.encode("utf-8-sig")).stdout == chat(TEXT.rstrip().encode()).stdout != b""
    refused = chat(WINDOWS.encode("utf-16"))
    assert refused.returncode == 1 and b"UTF-16" in refused.stderr


def test_standard_input_that_cannot_be_read_is_no_empty_prompt(trivet, model, tmp_path):
    script = '"$0" tokenize -m "$1" -f - < "$2"'
    result = subprocess.run(["sh", "-c", script, trivet.path, model, tmp_path], capture_output=True)
    assert result.returncode == 1 and b"cannot read standard input" in result.stderr
