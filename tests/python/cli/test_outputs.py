"""A run that is stopped, or cannot write, leaves nothing that passes for a whole result."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from model_folders import write_folder
from processes import limit_file_size
from serving import wait_until
from tiny_gguf import finish_file, random_tensors, start_file, write_tiny_gguf

CPU = ("--device", "CPU", "-t", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("outputs") / "tiny.gguf")


@pytest.fixture(scope="module")
def huge_model(tmp_path_factory):
    """An embedding of 1 GiB. Its rows are padding, which is a hole in the file and takes no space."""
    path = tmp_path_factory.mktemp("outputs") / "huge.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["<pad>"])
    writer.add_tensor_info("token_embd.weight", (2**19, 1024), np.dtype(np.float16), 2**30)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, 2**30 + 4096)
    return path


@pytest.fixture(params=["quantize", "logits"])
def long_run(request, trivet, model, huge_model, tmp_path):
    """A command that would take long to replace the file "out"."""
    (tmp_path / "out").write_text("earlier")
    arguments = {
        "quantize": [huge_model, tmp_path / "out", "Q4_K_M", "-t", 1],
        "logits": ["-m", model, *CPU, "-ub", 1, "--tokens", ",".join("1" * 50_000), "-o", tmp_path / "out"],
    }
    return [trivet.path, request.param, *map(str, arguments[request.param])]


def draft_of(process, folder):
    """The descriptor through which it has written to the folder, if it has."""
    assert process.poll() is None
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if descriptor.readlink().parent == folder and descriptor.stat().st_size > 10_000:
                return descriptor
    return None


def finished_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".partial"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_the_earlier_file(long_run, tmp_path, how):
    with subprocess.Popen(long_run) as process:
        wait_until(lambda: draft_of(process, tmp_path))
        process.send_signal(how)
    assert process.returncode == -how
    assert finished_files(tmp_path) == {"out": b"earlier"}


def test_a_full_disk_keeps_the_earlier_file(long_run, tmp_path):
    result = subprocess.run(long_run, preexec_fn=limit_file_size(10_000), capture_output=True, text=True)
    assert result.returncode == 1
    assert f"cannot write {tmp_path / 'out'}" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("command", ["quantize", "logits"])
def test_no_file_of_the_model_is_overwritten_by_any_name(trivet, tmp_path, command):
    folder = write_folder(tmp_path / "folder", shards=2)
    (folder / "additional_chat_templates").mkdir()
    for name in ("merges.txt", "additional_chat_templates/tool_use.jinja"):
        (folder / name).write_text("text")
    writer = start_file(tmp_path / "split.gguf", split_max_tensors=30)
    finish_file(writer, random_tensors(b""))
    first, second = sorted(tmp_path.glob("split-*.gguf"))
    (tmp_path / "symbolic").symlink_to(second)
    (tmp_path / "hard").hardlink_to(first)

    def run(source, output):
        flags = {
            "quantize": [source, output, "F16"],
            "logits": ["-m", source, *CPU, "--tokens", 1, "-o", output],
        }
        return trivet(command, *flags[command], check=False)

    pairs = [(first, output) for output in (first, second, tmp_path / "symbolic", tmp_path / "hard")]
    for source, output in pairs + [(folder, file) for file in folder.rglob("*.*")]:
        before = output.read_bytes()
        result = run(source, output)
        assert (result.returncode, "choose another name" in result.stderr) == (1, True), output
        assert output.read_bytes() == before
    assert [run(folder, folder / "out").returncode for _ in range(2)] == [0, 0]


def test_messages_never_go_into_the_output(long_run, tmp_path):
    with subprocess.Popen(long_run, preexec_fn=lambda: os.close(2)) as process:
        draft = wait_until(lambda: draft_of(process, tmp_path))
        process.kill()
    assert int(draft.name) > 2


@pytest.mark.parametrize("sink", ["full disk", "closed pipe"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["tokenize", "-p", "a"],
        ["tokenize", "-p", "a" * 10_000],
        ["run", *CPU, "-p", "a", "-n", 2],
        ["logits", *CPU, "--tokens", 1, "-o", "/dev/stdout"],
        ["perplexity", *CPU, "-c", 8, "--chunks", 1, "-f", __file__],
        ["bench", *CPU, "-p", 2, "-n", 0, "-r", 1],
        ["plan", *CPU, "--json"],
        ["run", "--help"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_result_that_cannot_be_printed_fails_the_run(trivet, model, arguments, sink):
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("wb") as full, os.fdopen(writer, "wb") as pipe:
        # SIGPIPE stays ignored, as under a service manager; otherwise it would end the run by itself.
        result = subprocess.run(
            [trivet.path, *map(str, arguments), "-m", model],
            stdout=full if sink == "full disk" else pipe,
            stderr=subprocess.PIPE,
            text=True,
            restore_signals=False,
        )
    assert result.returncode == 1
    assert "write" in result.stderr.splitlines()[-1]
