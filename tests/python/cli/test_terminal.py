"""The line editor, and the chat on a terminal. The locale is C throughout."""

import json
import shlex
import signal

import pytest
from pseudo_terminal import (
    BACKSPACE,
    CTRL_A,
    CTRL_C,
    CTRL_D,
    CTRL_Z,
    DELETE,
    DOWN,
    ENTER,
    LEFT,
    RIGHT,
    UP,
    Terminal,
    pasted,
)
from tiny_gguf import write_tiny_gguf

PROMPT = rb"\n> "
LONG_LINE = "word " * 2000
DOCUMENT = "".join(f"\t{number} 你好 é 🦙 \\\n\n" for number in range(10_000))
# The tokens that the tiny model's template adds to one message.
FRAME = len("_u:\na:")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("terminal") / "tiny.gguf")


@pytest.fixture
def chat(trivet, model):
    return [trivet.path, "run", "-m", model, "--device", "CPU", "-t", 1, "--temp", 0]


def prompt_length(terminal, keys):
    found = terminal.expect(rb"\[prompt: (\d+) tokens[^,;]*(?:, (\d+) reused)?;", keys)
    return int(found[1]) + int(found[2] or 0)


EDITS = {
    "a document": (pasted(DOCUMENT), DOCUMENT),
    "a long line with no marks": (LONG_LINE, LONG_LINE),
    "tabs with no marks": ("a\tb\\" * 500 + "\tc\n" + "d", "a\tb\\" * 500 + "\tc\nd"),
    "a paste after Esc": ("\x1b" + pasted("a\nb"), "a\nb"),
    "a paste with CRLF": ("\x1b[200~a\r\nb\nc\x1b[201~", "a\nb\nc"),
    "a paste within typed text": ("ad" + LEFT + pasted("b\nc") + RIGHT + "e", "ab\ncde"),
    "a paste that ends in a backslash": (pasted("C:\\") + CTRL_A + ">", ">C:\\"),
    "a paste with keys in it": (pasted("a\x1b[Ab\x7f\x04"), "a\x1b[Ab\x7f\x04"),
    "a typed backslash": ("a\\" + ENTER + "\tb", "a\n\tb"),
    "wide characters": ("é你好🦙x" + LEFT * 2 + BACKSPACE + CTRL_A + DELETE + "ñ", "ñ你🦙x"),
    "history": (pasted("a\nb ") + ENTER + "c" + ENTER + UP * 3 + "!", "a\nb \nc\na\nb !"),
    "a look at the history": ("a" + ENTER + pasted(LONG_LINE) + UP + DOWN * 2, "a\n" + LONG_LINE),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_editor_gives_the_text_as_it_was_entered(trivet, model, tmp_path, edit):
    keys, text = EDITS[edit]
    command = [trivet.path, "tokenize", "-m", model, "--no-bos", "-f", "-"]
    with (tmp_path / "ids").open("w") as ids, Terminal(command, stdout=ids) as terminal:
        terminal.expect(PROMPT)
        assert terminal.finish(keys + ENTER + CTRL_D) == 0
        assert terminal.is_restored()
    assert bytes(json.loads((tmp_path / "ids").read_text())).decode() == text + "\n"


def test_a_paste_is_one_message_and_no_command(trivet, chat, tmp_path):
    texts = ["/exit", "one\\\n\n\ttwo\\"]
    with (tmp_path / "out").open("w") as out, Terminal([*chat, "-n", 8], stdout=out) as terminal:
        terminal.expect(PROMPT)
        for text in texts:
            assert prompt_length(terminal, "/clear" + ENTER + pasted(text) + ENTER) == len(text) + FRAME
        assert terminal.finish("/exit" + ENTER) == 0
    replies = [trivet(*chat[1:], "-n", 8, "-p", text).stdout for text in texts]
    assert (tmp_path / "out").read_text() == "".join(replies)


def test_text_that_comes_during_a_reply_is_kept(chat):
    with Terminal([*chat, "-c", 8000, "-n", 100_000]) as terminal:
        terminal.expect(PROMPT)
        terminal.expect(rb"\x1b\[K[a-z]{5}", "Go" + ENTER)
        terminal.expect(rb"stopped\]", "x" * 5000 + pasted("y\n" * 2000) + CTRL_C)
        terminal.expect(rb"too long: it has %d tokens" % (9000 + FRAME), ENTER)


def test_text_that_comes_while_the_model_loads_is_kept(chat):
    with Terminal([*chat, "-c", 8000]) as terminal:
        terminal.expect(rb"\x1b\[\?2004h")
        terminal.expect(rb"too long: it has %d tokens" % (len(LONG_LINE) + FRAME), LONG_LINE + ENTER)


def test_ctrl_c_discards_the_line_and_then_leaves(chat):
    with Terminal([*chat, "-n", 1]) as terminal:
        terminal.expect(PROMPT)
        terminal.expect(b"draft", "draft")
        terminal.expect(PROMPT, CTRL_C)
        assert prompt_length(terminal, UP + ENTER) == len("draft") + FRAME
        terminal.expect(PROMPT)
        assert terminal.finish(CTRL_C) == 0
        assert terminal.is_restored()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGPIPE"])
def test_a_signal_leaves_the_terminal_as_it_was(chat, name):
    with Terminal(chat) as terminal:
        terminal.expect(PROMPT)
        terminal.process.send_signal(signal.Signals[name])
        assert terminal.finish() == -signal.Signals[name]
        assert terminal.is_restored()


def test_an_error_leaves_the_terminal_as_it_was(trivet, tmp_path):
    with Terminal([trivet.path, "run", "-m", tmp_path / "absent.gguf"]) as terminal:
        assert terminal.finish() == 1
        assert terminal.is_restored()


def test_ctrl_z_gives_the_terminal_back_until_the_chat_resumes(chat):
    """Unlike bash, dash leaves the terminal as the job left it."""
    with Terminal(["dash", "-i"], PS1="ready$ ") as terminal:
        terminal.expect(rb"ready\$ ")
        terminal.expect(rb"leaves\.\s*" + PROMPT, shlex.join(map(str, [*chat, "-n", 1])) + ENTER)
        terminal.expect(b"before", "before")
        terminal.expect(rb"ready\$ ", CTRL_Z)
        assert terminal.is_restored()
        terminal.expect(b"> before", "fg" + ENTER)
        assert prompt_length(terminal, pasted("\nafter") + ENTER) == len("before\nafter") + FRAME
        terminal.expect(rb"ready\$ ", CTRL_D)
        assert terminal.is_restored()
