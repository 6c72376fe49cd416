"""One browser and one server for all of the page's tests, and empty storage for each."""

import shutil

import pytest
from chat_page import Page, add_probe, start_chromium
from server_models import write_scripted_gguf
from serving import serve


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("chromium-driver is not installed")
    with start_chromium() as browser:
        add_probe(browser)
        yield browser


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """Answers anything with the reasoning `Let me <b>see</b>.` and then `Some **bold** text.`"""
    script = [b"<think>Let me <b>see</b>.</think>", b"Some **bold**", b" text."]
    return write_scripted_gguf(tmp_path_factory.mktemp("page") / "script.gguf", script)


@pytest.fixture(scope="session")
def server(trivet, scripted):
    """Its tokens are bytes, so a prompt may have about 1,024 of those."""
    with serve(trivet, scripted, "-c", 1024) as server:
        yield server


@pytest.fixture
def page(browser, server, tmp_path):
    """It also checks that the page threw nothing, and tried nothing that its policy forbids."""
    page = Page(browser, tmp_path)
    first_tab = browser.current_window_handle
    page.devtools("Storage.clearDataForOrigin", origin=server.url, storageTypes="indexeddb,local_storage")
    page.visit(server.url)
    yield page
    violations = []
    for tab in set(browser.window_handles) - {first_tab}:
        browser.switch_to.window(tab)
        violations += page.run("return violations")
        browser.close()
    browser.switch_to.window(first_tab)
    violations += page.run("return violations")
    # A page of the same origin keeps the browser's process, which is slow to start.
    browser.get(f"{server.url}/health")
    page.devtools("Emulation.clearDeviceMetricsOverride")
    page.devtools("Emulation.setEmulatedMedia")
    # A test's own server may have stopped while the renderer was still loading from it.
    assert [text for text in violations if "'importScripts'" not in str(text) or server.url in text] == []
