"""The chat page, in headless Chromium."""

import json
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from server_models import write_scripted_gguf
from serving import serve, wait_until
from tiny_gguf import write_tiny_gguf

HOSTILE = "<img src=/planted onerror=\"document.title='taken'\"><script>document.title='taken'</script>"
SCRIPT = [
    b"<think>Let me <b>see</b>.</think>",
    b"# Title\n\nSome **bold** and `inline` text.\n\n- one\n- two\n\n",
    b"```python\nif a < b:\n    print(1)\n```\n\n| x | y |\n|---|---|\n| 1 | 2 |\n\n",
    HOSTILE.encode() + b" [bad](javascript:alert(1)) ![picture](https://pictures.invalid/a.png)",
]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    # The sandbox refuses to run as root, and no name is to be looked up.
    for flag in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return write_scripted_gguf(tmp_path_factory.mktemp("page") / "script.gguf", SCRIPT)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
    return browser.execute_script(script, selector)


def element(browser, selector):
    return browser.find_element("css selector", selector)


def visit(browser, server):
    browser.get(server.url)
    browser.execute_script("localStorage.clear()")
    browser.refresh()
    wait_until(lambda: texts(browser, "#status p"))


def say(browser, text):
    element(browser, "#prompt").send_keys(text, Keys.ENTER)


def wait_for_reply(browser):
    wait_until(lambda: element(browser, "#send").is_displayed() and texts(browser, ".assistant"))


def requested_urls(browser):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    return {
        event["params"]["request"]["url"]
        for event in events
        if event["method"] == "Network.requestWillBeSent"
    }


def test_a_reply_is_rendered_and_hostile_text_stays_text(trivet, browser, scripted):
    with serve(trivet, scripted) as server:
        visit(browser, server)
        say(browser, HOSTILE)
        wait_for_reply(browser)
        urls = {url for url in requested_urls(browser) if url.startswith("http")}
        assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    assert f"{server.url}/v1/chat/completions" in urls
    assert all(url.startswith(server.url) and "planted" not in url for url in urls)

    assert texts(browser, ".answer :is(h2, strong, li, td)") == ["Title", "bold", "one", "two", "1", "2"]
    assert texts(browser, ".answer code") == ["inline", "if a < b:\n    print(1)"]
    assert re.match(r"5 tokens, [\d.]+ tokens/s", texts(browser, ".assistant footer")[0])

    thoughts = element(browser, "details div")
    assert not thoughts.is_displayed()
    element(browser, "summary").click()
    assert thoughts.text == "Let me <b>see</b>."

    assert texts(browser, ".user") == texts(browser, "#history .title") == [HOSTILE]
    assert HOSTILE in texts(browser, ".answer")[0] and browser.title == "Trivet"
    assert texts(browser, "#messages :is(img, script, b, a)") == ["picture"]


def test_a_reply_grows_until_it_is_stopped(trivet, browser, tmp_path):
    with serve(trivet, write_tiny_gguf(tmp_path / "tiny.gguf"), "-c", 200_000) as server:
        visit(browser, server)
        say(browser, "hello")
        start = wait_until(lambda: "".join(texts(browser, ".answer")))
        wait_until(lambda: len(texts(browser, ".answer")[0]) > len(start))
        element(browser, "#stop").click()
        wait_for_reply(browser)
        server.wait_for_load(0, 0)
    assert texts(browser, ".answer")[0].startswith(start)
    assert texts(browser, ".assistant footer")[0].endswith("stopped")


def test_chats_are_kept_in_the_documented_form(trivet, browser, scripted):
    earlier = [{"role": "user", "content": "earlier"}, {"role": "assistant", "content": "*kept*"}]
    with serve(trivet, scripted) as server:
        visit(browser, server)
        say(browser, "later")
        wait_for_reply(browser)
        browser.execute_script(
            "localStorage['trivet.chat.v1.1000000000000'] = arguments[0]", json.dumps(earlier)
        )
        browser.execute_script("localStorage['trivet.chat.v1.1'] = 'damaged'")
        browser.refresh()
        assert texts(browser, "#history .title") == ["later", "earlier"]
        assert texts(browser, ".answer strong") == ["bold"]
        element(browser, "#history div:last-child .title").click()
        assert texts(browser, ".answer em") == ["kept"]
        element(browser, "#history div:last-child button:last-child").click()
        browser.switch_to.alert.accept()
        wait_until(lambda: texts(browser, "#history .title") == ["later"])
        assert browser.execute_script("return localStorage.length") == 2


def test_the_key_opens_the_panel_of_devices_and_links(trivet, browser, scripted):
    with serve(trivet, scripted, "--api-key", "sesame", "-sm", "layer", device="CPU,CPU") as server:
        visit(browser, server)
        assert texts(browser, "#status p") == ["This server needs its API key."]
        element(browser, "#key").send_keys("sesame", Keys.ENTER)
        wait_until(lambda: len(texts(browser, "#status meter")) == 2)
        panel = "\n".join(texts(browser, "#status p"))
    assert re.search(r"CPU.*: 2 layers, [\d.]+ of [\d.]+ GiB", panel) and re.search(
        r"Link .*, no errors", panel
    )
