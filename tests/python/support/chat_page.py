"""Drives the chat page in headless Chromium."""

import json
import shutil

from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from serving import wait_until

# Runs before the page's own script. It records what the page asks of the server and of its worker.
# With `isFed` set, a test writes the reply's events itself, through `feed`.
PROBE = """
window.requests = [];
window.renderedLength = 0;
window.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
addEventListener("error", (event) => violations.push(event.message));
addEventListener("unhandledrejection", (event) => violations.push(String(event.reason)));
const { fetch: realFetch } = window;
window.fetch = async (path, options) => {
  if (!path.endsWith("chat/completions")) return realFetch(path, options);
  requests.push(JSON.parse(options.body));
  if (!window.isFed) return realFetch(path, options);
  const start = (stream) => {
    options.signal.onabort = () => stream.error(options.signal.reason);
    window.feed = (data) => stream.enqueue(new TextEncoder().encode(`data: ${data}\\n\\n`));
    window.hangUp = () => stream.close();
  };
  return new Response(new ReadableStream({ start }));
};
const { postMessage: realPost } = Worker.prototype;
Worker.prototype.postMessage = function (job) {
  renderedLength += job.text.length;
  realPost.call(this, job);
};
"""

STORED_CHATS = """
const done = arguments[0];
indexedDB.open("trivet.chat.v2").onsuccess = ({ target: { result: database } }) => {
  database.transaction("chats").objectStore("chats").getAll().onsuccess = ({ target }) => {
    database.close();
    done(JSON.stringify(target.result.map(({ chat }) => chat)));
  };
};
"""


def start_chromium():
    options = webdriver.ChromeOptions()
    # The sandbox refuses to run as root, and no name is to be looked up.
    for flag in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    # Headless Chromium would otherwise say that it has no mouse.
    options.add_argument("--blink-settings=primaryHoverType=2,primaryPointerType=4")
    options.add_argument("--window-size=1100,800")
    # Animations and spare processes only cost time, and a cached page would keep its database open.
    options.add_argument("--force-prefers-reduced-motion")
    options.add_argument("--disable-features=BackForwardCache,SpareRendererForSitePerProcess,RenderDocument")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def add_probe(browser):
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": PROBE})


def reply(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def chat_file(*chats):
    return {"format": "trivet.chat", "version": 2, "chats": list(chats)}


class Page:
    """The page in the browser's current tab. Its files go to and from `folder`."""

    def __init__(self, browser, folder):
        self.browser = browser
        self.folder = folder
        self.run = browser.execute_script

    def devtools(self, command, **parameters):
        return self.browser.execute_cdp_cmd(command, parameters)

    def open_tab(self, url):
        self.browser.switch_to.new_window("tab")
        add_probe(self.browser)
        self.visit(url)
        return self.browser.current_window_handle

    def visit(self, url=None):
        self.browser.get(url or self.browser.current_url)
        wait_until(lambda: self.run("return !document.body.ariaBusy"))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.run(script, selector)

    def wait_for(self, selector):
        return wait_until(lambda: self.texts(selector))

    def expect(self, selector, texts):
        try:
            wait_until(lambda: self.texts(selector) == texts)
        finally:
            assert self.texts(selector) == texts

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def fill(self, selector, text):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run(script, self.find(selector), text)

    def submit(self, text):
        self.fill("#prompt", text)
        self.find("#prompt").send_keys(Keys.ENTER)

    def wait_until_idle(self):
        wait_until(lambda: self.run("return document.getElementById('stop').hidden"))

    def say(self, text):
        self.submit(text)
        self.wait_until_idle()

    def start_fed_reply(self, text="hello"):
        self.run("window.isFed = true")
        self.submit(text)
        self.wait_for(".assistant[aria-busy]")

    def feed(self, delta=None, **event):
        self.run("feed(arguments[0])", json.dumps({"choices": [{"delta": delta or {}}], **event}))

    def end_fed_reply(self):
        self.run("feed('[DONE]')")
        self.wait_until_idle()

    def last_request(self):
        return self.run("return requests.at(-1)")

    def last_prompt(self):
        return [message["content"] for message in self.last_request()["messages"]]

    def choose_file(self, selector, name, data):
        (self.folder / name).write_bytes(data)
        self.find(selector).send_keys(str(self.folder / name))

    def attach(self, name, data):
        self.choose_file("#attach-input", name, data)
        wait_until(lambda: not self.texts("#attachments .active"))

    def import_file(self, content):
        """Gives the notice."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.choose_file("#import-input", "chats.json", data)
        return self.wait_for("#notices p")[0]

    def show(self, *messages):
        """Opens a chat with these messages."""
        self.import_file(chat_file({"messages": messages}))
        self.wait_for("#history .open")
        self.run("document.querySelector('#history .open').click()")

    def download(self, selector):
        downloads = self.folder / "downloads"
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(downloads))
        self.click(selector)
        path = wait_until(lambda: [file for file in downloads.glob("*.json") if file.stat().st_size])[0]
        content = json.loads(path.read_bytes())
        path.unlink()
        return content

    def stored_chats(self):
        return json.loads(self.browser.execute_async_script(STORED_CHATS))

    def clipboard(self):
        return self.browser.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
