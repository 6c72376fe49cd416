"""The chat's commands and what it shows, on a terminal. `-v` shows each prompt as the model gets it."""

import json
import re

import pytest
from pseudo_terminal import CTRL_C, CTRL_D, ENTER, Terminal, pasted
from server_models import write_scripted_gguf
from tiny_gguf import write_tiny_gguf
from tiny_pdf import pdf_bytes

PROMPT = rb"\n> (?=$)"
DIM, PLAIN = "\x1b[2m", "\x1b[0m"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("chat") / "tiny.gguf")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Chat(Terminal):
    def __init__(self, trivet, model, *flags, **variables):
        super().__init__([trivet.path, "run", model, "--device", "CPU", "-t", 1, "-v", *flags], **variables)
        self.expect(PROMPT)

    def enter(self, keys):
        """What the screen shows between the entered line and the next prompt."""
        self.expect(rb"\n", keys + ENTER)
        return self.expect(rb"(?s)(.*?)\r?" + PROMPT)[1].decode().replace("\r\n", "\n")

    def prompt_for(self, keys):
        """The replies in it are written as *."""
        prompt = re.search(r"\[the prompt\]\n<s>(.*)\na:\n\[sampling", self.enter(keys), re.S)[1]
        return re.sub(r"\na:[a-z]+", "\na:*", prompt)


def saved_chat(*chats, **changes):
    return json.dumps({"format": "trivet.chat", "version": 2, "chats": chats} | changes)


def test_help_lists_the_commands_and_a_slip_is_not_sent(trivet, model):
    with Chat(trivet, model, "-n", 4) as chat:
        listed = re.findall(r"^  (/\w+)", chat.enter("/help"), re.M)
        assert {"/read", "/retry", "/undo", "/reasoning", "/save", "/load", "/clear", "/exit"} <= set(listed)
        assert "did you mean /retry?" in chat.enter("/rerty")
        assert "write /save FILE" in chat.enter("/save")
        assert "takes nothing after it" in chat.enter("/exit now")
        assert "no message yet" in chat.enter("/retry")
        assert chat.prompt_for("/etc/hosts?") == "u:/etc/hosts?"
        assert chat.finish("/bye" + ENTER) == 0


def test_retry_replaces_a_reply_and_undo_takes_a_message_back(trivet, model, tmp_path):
    def replies():
        chat.enter("/save chat.json")
        return [
            m["content"] for m in json.loads((tmp_path / "chat.json").read_text())["chats"][0]["messages"]
        ]

    with Chat(trivet, model, "-n", 12, "--seed", 1, "--temp", 2) as chat:
        chat.enter("one")
        chat.enter("two")
        before = replies()
        assert chat.prompt_for("/retry") == "u:one\na:*\nu:two"
        after = replies()
        assert (len(after), after[:3]) == (4, before[:3]) and after[3] != before[3]
        chat.enter("/undo")
        assert chat.prompt_for("three") == "u:one\na:*\nu:three"


def test_files_go_with_the_next_message(trivet, model, tmp_path):
    (tmp_path / "my notes.txt").write_bytes("Déjà\r\n".encode("utf-16"))
    (tmp_path / "b.pdf").write_bytes(pdf_bytes(["Page"]))
    (tmp_path / "long").write_text("x" * 3000)
    (tmp_path / "zeros").write_bytes(b"ab\0\0")
    with Chat(trivet, model, "-n", 4, HOME=str(tmp_path)) as chat:
        assert "goes with your next message" in chat.enter("/read " + pasted("'my notes.txt' "))
        for name, cause in [
            ("absent", "No such"),
            (".", "regular"),
            ("zeros", "binary"),
            ("long", "too long"),
        ]:
            assert cause in chat.enter(f"/read {name}")
        chat.enter("/read ~/b.pdf")
        first = 'u:<file name="my notes.txt">\nDéjà\n</file>\n\n<file name="b.pdf">\nPage\n</file>\n\nAsk'
        assert chat.prompt_for("Ask") == first
        chat.enter("/read b.pdf")
        chat.enter("/undo")
        assert chat.prompt_for("More") == first + "\na:*\nu:More"


def test_a_message_that_is_too_long_loses_nothing(trivet, model):
    with Chat(trivet, model, "-n", 4, "-c", 128) as chat:
        chat.enter("one")
        assert "goes on without that message" in chat.enter(pasted("x" * 200))
        assert "no longer sees the 2 oldest" in chat.enter(pasted("x" * 115))
        chat.enter("/undo")
        assert chat.prompt_for("two") == "u:one\na:*\nu:two"


def test_a_long_prompt_shows_progress_and_can_be_stopped(trivet, model):
    with Chat(trivet, model, "-n", 4, "-c", 200_000, "-ub", 64) as chat:
        chat.enter("one")
        chat.expect(rb"\] 0 of \d{6} tokens  reading the prompt", pasted("x" * 140_000) + ENTER)
        chat.expect(rb"\] [1-9]\d* of \d{6} tokens")
        chat.expect(rb"(?s)\r\x1b\[K.*stopped\].*as it was before.*" + PROMPT, CTRL_C)
        assert chat.prompt_for("two") == "u:one\na:*\nu:two"


def test_a_saved_chat_is_private_and_goes_on_where_it_was(trivet, model, tmp_path):
    (tmp_path / "a.txt").write_text("File")
    with Chat(trivet, model, "-n", 4, "-sys", "Be brief") as chat:
        chat.enter("/read a.txt")
        chat.enter("你好")
        assert "saving would lose" in chat.enter("/save a.txt")
        assert "cannot write" in chat.enter("/save absent/chat.json")
        assert "Saved 2 messages" in chat.enter("/save chat.json")
        expected = chat.enter("Next")
        chat.enter("/clear")
        assert "saving would lose" in chat.enter("/save chat.json")
    assert (tmp_path / "chat.json").stat().st_mode & 0o777 == 0o600
    assert {path.name for path in tmp_path.iterdir()} == {"a.txt", "chat.json"}
    assert (tmp_path / "a.txt").read_text() == "File"
    with Chat(trivet, model, "-n", 4) as chat:
        assert "> 你好" in chat.enter("/load chat.json")
        assert chat.enter("Next").partition("[sampling")[0] == expected.partition("[sampling")[0]
        assert "Saved 4 messages" in chat.enter("/save chat.json")


def test_the_pages_export_opens_and_a_failed_load_loses_nothing(trivet, model, tmp_path):
    hello = {"messages": [{"role": "user", "content": "Hello"}]}
    failed = {"role": "assistant", "content": "", "error": "Stopped", "left_out": 2, "model": "m"}
    exported = {
        "title": "T",
        "updated": 1,
        "sampling": {},
        "system": "S",
        "messages": [*hello["messages"], failed],
    }
    refused = {
        saved_chat(hello)[:-9]: "not valid",
        "[]": "lacks",
        saved_chat(hello, version=4): "newer Trivet",
        saved_chat(): "'chats' is missing or empty",
        saved_chat({"System": "S", **hello}): "'chats[0].System' is not a field",
        saved_chat({"messages": [{"role": "tool", "content": ""}]}): "'chats[0].messages[0].role'",
        saved_chat(hello, exported): "add a number from 1 to 2",
    }
    with Chat(trivet, model, "-n", 4) as chat:
        chat.enter("one")
        for content, cause in refused.items():
            (tmp_path / "chat.json").write_text(content, encoding="utf-8-sig")
            assert cause in chat.enter("/load chat.json")
        assert chat.prompt_for("/retry") == "u:one"
        chat.enter("/load chat.json 2")
        assert chat.prompt_for("Again") == "s:S\nu:Hello\nu:Again"


def test_from_a_pipe_a_failed_command_ends_the_run(trivet, model):
    result = trivet("run", model, "--device", "CPU", "-n", 4, "-i", input="/read absent\nAsk\n", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "absent" in result.stderr


@pytest.mark.parametrize("line", ["/save new", "/read chat.json", "/load chat.json"])
def test_a_piped_document_touches_no_file(trivet, model, tmp_path, line):
    (tmp_path / "chat.json").write_text(saved_chat({"messages": []}))
    result = trivet("run", model, "--device", "CPU", "-n", 4, input=f"{line}\nAsk\n", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "only with -i" in result.stderr
    assert not (tmp_path / "new").exists()


def test_reasoning_is_dimmed_and_can_be_turned_off(trivet, tmp_path):
    model = write_scripted_gguf(tmp_path / "a.gguf", [b"<think>", b"Hmm", b"Well", b"</think>", b"Yes"])
    template = "{{ messages[-1].content }}:{{ enable_thinking }}"
    with Chat(trivet, model, "--temp", 0, "-n", 40, "--chat-template", template) as chat:
        assert f"{DIM}[thinking] Hmm{PLAIN}{DIM}Well{PLAIN}\n\nYes\n" in chat.enter("one")
        chat.enter("/reasoning off")
        screen = chat.enter("two")
        assert "two:False" in screen and "[thinking]" not in screen
        chat.enter("/reasoning on")
        screen = chat.enter("three")
        assert "three:True" in screen and "[thinking] Hmm" in screen


def test_a_models_or_a_files_text_cannot_control_the_terminal(trivet, tmp_path):
    escapes = "\x1b]0;title\x07\u009b2J\x08"
    words = ["<think>", f"R{escapes}", "</think>", f"A\r{escapes}"]
    model = write_scripted_gguf(tmp_path / "a.gguf", [word.encode() for word in words])
    (tmp_path / "chat.json").write_text(
        saved_chat({"messages": [{"role": "user", "content": f"F{escapes}"}]})
    )
    with Chat(trivet, model, "--temp", 0) as chat:
        screen = chat.enter("/load chat.json") + chat.enter("/retry")
        assert all(f"{source}␛]0;title␇\ufffd2J␈" in screen for source in "RAF")
        assert not re.search("\x1b]|\x07|\u009b", screen)
        assert chat.finish(CTRL_D) == 0
    assert trivet("run", model, "--temp", 0, "-p", "Hi").stdout == f"A\n{escapes}\n"
