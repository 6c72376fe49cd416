"""The phone layout, themes, the keyboard and labels, and what the page shows of the server."""

import re

from chat_page import chat_file, reply
from local_models import ALPHABETS, add_babblers, serve_local
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from serving import serve, user, wait_until

WIDE_REPLY = "\n\n".join(
    ["w" * 300, "```\n" + "code " * 80 + "\n```", "|cell" * 30 + "\n" + "|-" * 30, "$$" + "x+" * 90 + "x$$"]
)


def test_on_a_phone_the_chat_fits_and_the_sidebar_is_a_drawer(page):
    page.show(user("u" * 300), reply(WIDE_REPLY))
    page.devtools(
        "Emulation.setDeviceMetricsOverride", width=360, height=640, deviceScaleFactor=1, mobile=True
    )
    wait_until(lambda: page.texts(".katex") and not page.find("#sidebar").is_displayed())
    parts = page.browser.find_elements("css selector", "main > *, article > *, .answer > *, #send")
    assert (
        max(page.run("return arguments[0].map((part) => part.getBoundingClientRect().right)", parts)) <= 360
    )
    assert page.run("return transcript.scrollWidth") <= 360
    page.click("#menu")
    page.click("#new-chat")
    assert not page.find("#sidebar").is_displayed() and page.find("#welcome").is_displayed()


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        return int(re.findall(r"\d+", page.find("body").value_of_css_property("background-color"))[0]) < 128

    assert not is_dark()
    page.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    wait_until(is_dark)
    page.click("#theme")
    page.visit()
    assert not is_dark() and page.find("#theme").accessible_name == "Theme: light"


def test_the_keyboard_is_enough_and_every_control_has_a_name(page):
    page.press("one", Keys.SHIFT, Keys.ENTER, Keys.NULL, "two", Keys.ENTER)
    page.expect("#announcement", ["The reply has ended."])
    assert page.last_prompt() == ["one\ntwo"]
    page.press(Keys.ARROW_UP)
    assert page.browser.switch_to.active_element.accessible_name == "Edited message"
    page.press(Keys.ESCAPE)
    page.press(Keys.TAB)
    assert page.browser.switch_to.active_element.accessible_name == "Delete message"

    def control_names():
        roles = {"button", "textbox", "searchbox", "combobox", "spinbutton", "checkbox", "meter"}
        nodes = page.devtools("Accessibility.getFullAXTree")["nodes"]
        return {node["name"]["value"] for node in nodes if node.get("role", {}).get("value") in roles}

    names = control_names()
    page.click("#open-settings")
    names |= control_names()
    assert {"Copy message", "Retry", "Context used", "Temperature"} <= names and "" not in names
    page.press(Keys.ESCAPE)
    page.press(Keys.CONTROL, Keys.SHIFT, "o")
    assert not page.texts("article")


def test_the_key_opens_the_server_and_its_panel_of_devices_and_links(trivet, page, scripted):
    with serve(trivet, scripted, "--api-key", "sesame", "-sm", "layer", device="CPU,CPU") as server:
        assert "API key" in server.ask("/extract", b"text").refusal(401)
        page.visit(server.url)
        assert page.find("#key-label").text == "This server needs its API key."
        page.find("#key").send_keys("sesame", Keys.ENTER)
        wait_until(lambda: len(page.texts("#status meter")) == 2)
        panel = "\n".join(page.texts("#status p"))
        page.say("hello")
        page.expect(".answer strong", ["bold"])
    assert re.search(r"CPU.*: 2 layers, [\d.]+ of [\d.]+ GiB", panel)
    assert re.search(r"Link .*, no errors", panel)

    page.say("to nobody")
    assert page.wait_for("#notices p") == ["The message was not sent. The server does not answer."]
    assert page.find("#prompt").get_property("value") == "to nobody"


def test_the_picker_chooses_the_model_of_a_chat(trivet, page, tmp_path):
    with serve_local(trivet, add_babblers(tmp_path)) as server:
        page.visit(server.url)
        page.import_file(chat_file({"sampling": {"max_tokens": 20}, "messages": [user("hi"), reply("Yes?")]}))
        page.visit()
        assert page.texts("#model option") == [f"{name}:latest" for name in ALPHABETS]
        for name in ("second", "third"):
            Select(page.find("#model")).select_by_value(f"{name}:latest")
            page.say("hello")
            assert set(page.wait_for(".assistant:last-child .answer p")[0]) <= set(ALPHABETS[name])
            assert page.texts(".assistant footer")[-1].startswith(f"{name}:latest · 20 tokens")
        page.visit()
        assert page.find("#model").get_property("value") == "third:latest"
