"""Stored, exported and imported chats: nothing may be lost."""

import json
import random

from chat_page import chat_file, reply
from selenium.webdriver.common.keys import Keys
from serving import user, wait_until

TITLES = "#history .title"
V1_KEY = "trivet.chat.v1.1000000000000"
V1_MESSAGES = [
    user("earlier"),
    reply("*kept*", reasoning="Hm.", note="3 tokens, 9.5 tokens/s"),
    user("and then"),
    reply("", reasoning="", error="The server ended the reply early."),
    user("unanswered"),
]
FULL_CHAT = {
    "title": "Notes",
    "updated": 1_700_000_000_000,
    "model": "another",
    "system": "Be brief.",
    "thinking": False,
    "sampling": {"temperature": 0.5, "seed": 7},
    "messages": [
        {**user("naïve 漢字 🙂"), "attachments": [{"name": "a.txt", "text": "A Walrus (large)"}]},
        reply("yes", reasoning="Hm.", model="another", note="1 token", error="cut", tokens=9, left_out=2),
    ],
}


def set_local(page, key, value):
    page.run("localStorage[arguments[0]] = arguments[1]", key, value)


def questions(page):
    """Those of each stored chat."""
    chats = page.stored_chats()
    return sorted([one["content"] for one in chat["messages"] if one["role"] == "user"] for chat in chats)


def test_chats_of_version_1_open_whole(page):
    set_local(page, V1_KEY, json.dumps(V1_MESSAGES))
    set_local(page, "trivet.chat.v1.1", "damaged")
    page.visit()
    page.expect(".answer em", ["kept"])
    assert page.texts(".user .text") == ["earlier", "and then", "unanswered"]
    assert page.stored_chats() == [{"id": V1_KEY, "updated": 10**12, "messages": V1_MESSAGES}]
    assert page.run("return {...localStorage}") == {"trivet.chat.v1.1": "damaged"}

    # A tab with the first page goes on with the chat, and so does this one.
    page.say("here")
    set_local(page, V1_KEY, json.dumps([*V1_MESSAGES, user("there")]))
    page.visit()
    wait_until(lambda: [chat[-1] for chat in questions(page)] == ["here", "there"])


def test_chats_are_listed_searched_deleted_and_restored(page):
    page.import_file(chat_file(FULL_CHAT))
    page.say("about a walrus")
    page.expect(TITLES, ["about a walrus", "Notes"])
    assert page.texts("#history h2") == ["Today", "November 2023"]
    page.press(Keys.CONTROL, "k")
    page.press("WALRUS")
    page.expect("#history mark", ["walrus", "Walrus"])
    page.press(" (large")
    page.expect(TITLES, ["Notes"])
    page.fill("#search", "")
    page.expect(TITLES, ["about a walrus", "Notes"])

    page.find("#history .delete").send_keys(Keys.ENTER)
    wait_until(lambda: len(page.stored_chats()) == 1 and not page.texts("article"))
    page.click("#notices button")
    wait_until(lambda: len(page.stored_chats()) == 2)
    page.visit()
    page.expect(".answer strong", ["bold"])


def test_an_export_is_what_was_imported_and_a_second_import_adds_nothing(page):
    other = {"updated": 5, "messages": [user("other")]}
    assert page.import_file(chat_file(FULL_CHAT, other)) == "Imported 2 chats from chats.json."
    page.visit()
    assert page.download("#export-chat") == chat_file(FULL_CHAT)
    exported = page.download("#export-all")
    assert exported == chat_file(FULL_CHAT, other)
    from_windows = json.dumps(exported, indent=1, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
    assert page.import_file(from_windows).endswith("2 were here already.")
    assert len(page.stored_chats()) == 2


def test_a_chat_goes_to_the_terminal_and_back(trivet, scripted, page, tmp_path):
    page.import_file(chat_file(FULL_CHAT))
    (tmp_path / "in.json").write_text(json.dumps(page.download("#export-all")))
    commands = f"/load {tmp_path}/in.json\nmore\n/save {tmp_path}/out.json\n"
    trivet("run", "-m", scripted, "--device", "CPU", "-i", input=commands)
    page.import_file((tmp_path / "out.json").read_bytes())
    page.visit()
    assert page.texts(".user .text") == ["naïve 漢字 🙂", "more"]
    assert page.texts("#system-text, .attachment span") == ["Be brief.", "a.txt"]
    page.expect(".answer p", ["yes", "Some bold text."])
    assert page.download("#export-chat")["chats"][0]["messages"] == [
        FULL_CHAT["messages"][0],
        reply("yes", reasoning="Hm."),
        user("more"),
        reply("Some **bold** text.", reasoning="Let me <b>see</b>."),
    ]


def test_a_bad_import_names_the_fault_and_changes_nothing(page):
    page.import_file(chat_file(FULL_CHAT))
    before = page.stored_chats()
    good = {"messages": [user("good")]}
    for content, cause in [
        (json.dumps(chat_file(good)).encode()[:-3], "not JSON"),
        (json.dumps(chat_file(good)).encode("utf-16"), "not UTF-8"),
        ([good], "not a file of Trivet's chats"),
        ({**chat_file(good), "version": 4}, "newer Trivet"),
        (chat_file(good, {"messages": [{"role": "tool", "content": ""}]}), "chats[1].messages[0].role"),
        (chat_file(good, {"messages": [user(["parts"])]}), "chats[1].messages[0].content must be text"),
        (chat_file({**good, "System": "lost"}), 'unknown field "System"'),
        (chat_file({**good, "sampling": {"top_p": "0.5"}}), "sampling.top_p must be a number"),
        (chat_file({**good, "updated": 1_700_000_000}), "must be in milliseconds"),
        (chat_file({"title": "no more"}), 'has no "messages"'),
    ]:
        notice = page.import_file(content)
        assert notice.startswith("Nothing was imported") and cause in notice
    assert page.stored_chats() == before


def test_two_tabs_follow_each_other_and_keep_both_sides_of_a_conflict(page, server):
    first = page.browser.current_window_handle
    page.say("one")
    second = page.open_tab(server.url)
    page.say("two")
    page.browser.switch_to.window(first)
    page.expect(".assistant:not([aria-busy]) strong", ["bold", "bold"])

    page.start_fed_reply("in the first")
    wait_until(lambda: questions(page) == [["one", "two", "in the first"]])
    page.browser.switch_to.window(second)
    page.expect(".user .text", ["one", "two", "in the first"])
    page.say("in the second")
    wait_until(lambda: questions(page)[0][-1] == "in the second")
    page.browser.switch_to.window(first)
    page.feed({"content": "late"})
    page.end_fed_reply()
    assert "Both are kept" in page.wait_for("#notices p")[0]
    wait_until(lambda: sorted(page.texts(TITLES)) == ["Copy of one", "one"])

    def last_replies():
        return {chat["messages"][-1]["content"] for chat in page.stored_chats()}

    wait_until(lambda: last_replies() == {"late", "Some **bold** text."})


def test_a_reply_that_a_reload_cuts_short_is_kept(page):
    page.start_fed_reply()
    page.feed({"content": "word " * 200})
    wait_until(lambda: page.stored_chats()[0]["messages"][1]["content"])
    page.visit()
    page.expect(".answer p", [("word " * 200).strip()])
    assert page.texts(".assistant footer") == ["script.gguf · Unfinished"]


def test_with_a_full_quota_chats_stay_open_and_can_be_exported(page, server):
    # Random, as the browser compresses what it stores.
    messages = [user("large"), reply("yes", reasoning=random.Random(1).randbytes(400_000).hex())]
    page.devtools("Storage.overrideQuotaForOrigin", origin=server.url, quotaSize=1)
    set_local(page, V1_KEY, json.dumps(messages))
    page.visit()
    wait_until(page.find("#unsaved").is_displayed)
    assert page.run("return Object.keys(localStorage)") == [V1_KEY]
    page.say("more")
    [exported] = page.download("#export-unsaved")["chats"]
    assert exported["messages"][:3] == [*messages, user("more")]

    page.devtools("Storage.overrideQuotaForOrigin", origin=server.url)
    page.say("with room")
    wait_until(lambda: not page.find("#unsaved").is_displayed())
    assert questions(page) == [["large", "more", "with room"]]
