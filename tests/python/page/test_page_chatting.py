"""Sending, changing and stopping messages, and what goes with them to the server."""

import re

from chat_page import reply
from selenium.webdriver.common.keys import Keys
from serving import serve, user, wait_until
from tiny_gguf import write_tiny_gguf
from tiny_pdf import pdf_bytes

ANSWER = "Some **bold** text."


def test_a_reply_has_its_reasoning_apart_and_says_what_it_used(page, server):
    page.say("hello")
    page.expect(".answer strong", ["bold"])
    thoughts = page.find(".reasoning div")
    assert not thoughts.is_displayed()
    page.click(".reasoning summary")
    assert thoughts.text == "Let me <b>see</b>."
    assert re.fullmatch(r"script.gguf · 4 tokens, [\d.]+ tokens/s", page.texts(".assistant footer")[0])
    used = server.chat([user("hello")])["usage"]["total_tokens"]
    assert page.texts("#context-text") == [f"{used} of 1,024 tokens"]

    page.say("more")
    assert page.last_prompt() == ["hello", ANSWER, "more"]


def test_the_prompts_progress_shows_until_the_reply_starts(page):
    page.start_fed_reply()
    assert page.last_request()["return_progress"]
    page.feed(prompt_progress={"total": 4000, "cache": 0, "processed": 1000, "time_ms": 5})
    page.expect(".progress", ["Reading the prompt: 1,000 of 4,000 tokens"])
    assert page.find(".progress progress").get_property("position") == 0.25
    page.feed({"content": "Half of"})
    page.expect(".progress", [])
    page.run("hangUp()")
    page.expect(".assistant .bad", ["The server ended the reply early."])
    page.expect(".answer p", ["Half of"])


def test_a_reply_goes_on_behind_another_chat_until_it_is_stopped(trivet, page, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "tiny.gguf"), "-c", 200_000) as server:
        page.visit(server.url)
        page.submit("hello")
        start = page.wait_for(".answer p")[0]
        page.click("#new-chat")
        assert not page.texts("article") and page.find("#send").is_displayed()
        page.wait_for("#history .title.active")
        page.click("#history .open")
        wait_until(lambda: len("".join(page.texts(".answer p"))) > len(start))
        page.press(Keys.ESCAPE)
        server.wait_for_load(0, 0)
        wait_until(lambda: page.stored_chats()[0]["messages"][1]["note"] == "Stopped")
    stored = page.stored_chats()[0]["messages"][1]["content"]
    assert stored.startswith(start)
    page.expect(".answer p", [stored])


def test_messages_are_copied_edited_retried_and_deleted(page):
    page.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    page.show(user("one"), reply("*first*"), user("two"), reply("second"))
    page.click(".assistant .copy")
    wait_until(lambda: page.clipboard() == "*first*")

    page.click(".assistant:last-child .retry")
    page.expect(".answer p", ["first", "Some bold text."])
    assert page.last_prompt() == ["one", "*first*", "two"]
    page.wait_until_idle()
    page.click("#notices button")
    page.expect(".answer p", ["first", "second"])

    page.click(".assistant .edit")
    page.press(Keys.END, " again", Keys.ENTER)
    page.expect(".answer p", ["first again", "second"])

    page.click(".user .edit")
    page.press(Keys.END, " more", Keys.ENTER)
    page.expect("#notices p", ["Replaced 4 messages."])
    assert page.last_prompt() == page.texts(".user .text") == ["one more"]
    page.wait_until_idle()

    page.click(".assistant .delete")
    wait_until(lambda: page.stored_chats()[0]["messages"] == [user("one more")])
    page.click("#notices button")
    page.expect(".answer strong", ["bold"])


def test_a_message_that_is_too_long_changes_nothing(page):
    page.say("short")
    page.say("long " * 1000)
    assert "prompt is too long" in page.wait_for("#notices .bad")[0]
    assert page.find("#prompt").get_property("value") == "long " * 1000

    page.click(".user .edit")
    page.fill(".editor textarea", "wide " * 1000)
    page.press(Keys.ENTER)
    wait_until(lambda: page.last_prompt() == ["wide " * 1000] and page.texts("#notices .bad"))
    assert page.find(".editor textarea").get_property("value") == "wide " * 1000
    page.press(Keys.ESCAPE)

    page.say("next")
    assert page.last_prompt() == ["short", ANSWER, "next"]


def test_a_chat_that_outgrows_the_context_leaves_out_its_start_and_says_so(page):
    history = [
        message for letter in "abcdef" for message in (user(letter * 100), reply(letter.upper() * 100))
    ]
    page.show(*history)
    page.say("next")
    assert page.last_prompt() == [message["content"] for message in history[4:]] + ["next"]
    assert page.texts(".left-out") == ["To fit the context, the model did not see 4 earlier messages."]
    page.say("and more")
    assert page.last_prompt()[0] == "c" * 100
    assert len(page.texts("article")) == 16


def test_a_stored_message_that_was_too_long_is_passed_over(page):
    page.show(user("short"), reply("yes"), user("long " * 1000), reply("", error="the prompt is too long"))
    page.say("next")
    assert page.last_prompt() == ["short", "yes", "next"]


def test_text_files_and_pdfs_are_attached(page):
    page.attach("windows.txt", "naïve\r\n漢字".encode("utf-16"))
    page.attach("unwanted.txt", b"no")
    page.attach("paper.pdf", pdf_bytes(["First page", ""]))
    assert "no text on 1 of its 2 pages" in page.texts("#notices p")[0]
    page.click("[aria-label='Remove unwanted.txt']")
    page.say("Compare")
    files = '<file name="windows.txt">\nnaïve\n漢字\n</file>\n\n<file name="paper.pdf">\nFirst page\n</file>'
    assert page.last_prompt() == [files + "\n\nCompare"]
    assert not page.texts("#attachments li")
    page.click(".user .attachment:nth-child(2) summary")
    page.expect(".user .attachment[open] pre", ["First page"])


def test_a_file_that_cannot_be_read_is_refused_with_the_cause(page):
    for name, data, cause in [
        ("latin.txt", "one\ncafé au lait".encode("latin-1"), "Line 2 of the file is not valid UTF-8"),
        ("archive.zip", b"PK\3\4\0\0", "binary"),
        ("empty.txt", b"", "empty"),
        ("broken.pdf", b"%PDF-1.4 and no more", "damaged"),
    ]:
        page.attach(name, data)
        [notice] = page.texts("#notices .bad p")
        assert notice.startswith(f"{name} was not attached.") and cause in notice
        assert not page.texts("#attachments li")


def test_the_system_prompt_and_sampling_belong_to_a_chat(page, server):
    page.click("#open-settings")
    default = server.ask("/props").json()["default_generation_settings"]["params"]["top_k"]
    wait_until(lambda: page.find("[name=top_k]").get_attribute("placeholder") == str(default))
    for name, value in {"chatTitle": "Pirates", "system": "Arr.", "thinking": "false", "top_p": "7"}.items():
        page.fill(f"[name={name}]", value)
    page.click("#settings .primary")
    assert page.find("#settings").is_displayed(), "a top-p of 7 is out of range"
    for name, value in {"top_p": "", "temperature": "0", "max_tokens": "2"}.items():
        page.fill(f"[name={name}]", value)
    page.click("#settings .primary")
    page.say("hello")
    request = page.last_request()
    assert request["messages"] == [{"role": "system", "content": "Arr."}, user("hello")]
    assert (request["temperature"], request["max_tokens"], "top_p" in request) == (0, 2, False)
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    assert "cut off" in page.texts(".assistant .bad")[0]
    page.expect("#history .title", ["Pirates"])

    page.click("#new-chat")
    assert not page.find("#system-note").is_displayed()
    page.click("#history .open")
    page.click("#system-note")
    page.click("[name=forNewChats]")
    page.click("#settings .primary")
    page.visit()
    page.click("#new-chat")
    page.say("again")
    assert page.last_prompt() == ["Arr.", "again"]
