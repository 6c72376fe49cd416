"""Markdown, code and maths, hostile ones included."""

import socket

import pytest
from chat_page import reply
from serving import user, wait_until

FORMULAS = ".answer annotation"
RESOURCES = "return performance.getEntriesByType('resource').map((entry) => entry.name)"

DOCUMENT = r"""# Title

Some **bold** and `inline` text in main.py, for $5 or $10, in $HOME/$USER.

1. one $x^2$
2. two \(a_1 * b_2 * c\)

```python
if a < b:

    print(' style="x" $y$')
```

| left | right |
|---|--:|
| 1 | 2 |

So:
$$
\vec{v}
=
- \frac{1}{2}
$$

\[ \sqrt{2} \] and $\unknown{x}$ end.
"""


def test_markdown_code_and_maths_are_rendered(page):
    page.show(user("hello"), reply(DOCUMENT))
    page.expect(".answer :is(h2, strong, td)", ["Title", "bold", "1", "2"])
    assert page.texts(FORMULAS) == ["x^2", "a_1 * b_2 * c", "\\vec{v}\n=\n- \\frac{1}{2}", r" \sqrt{2} "]
    assert page.texts(".answer p")[0].endswith("in main.py, for $5 or $10, in $HOME/$USER.")
    assert not page.texts(".answer a")
    code = "if a < b:\n\n    print(' style=\"x\" $y$')"
    assert page.texts(".answer code") == ["inline", code, r"\unknown{x}"]
    assert page.texts(".hljs-keyword")[0] == "if"
    assert page.find("td:last-child").value_of_css_property("text-align") == "right"

    numerator, denominator = reversed(page.browser.find_elements("css selector", ".mfrac .mord .mord"))
    assert numerator.text == "1" and numerator.rect["y"] < denominator.rect["y"]
    loaded = (
        "return [...document.fonts].filter((font) => font.status === 'loaded').map((font) => font.family)"
    )
    wait_until(lambda: {"KaTeX_Main", "KaTeX_Math"} <= set(page.run(loaded)))

    page.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    page.click(".code .copy")
    wait_until(lambda: page.clipboard() == code)


def test_hostile_text_stays_text_and_fetches_nothing(page):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/planted"
        html = f"<img src={url} onerror=\"document.title='taken'\"><script>document.title='taken'</script>"
        attacks = [
            html,
            f"![picture]({url}) [link]({url} '\" onclick=\"x')",
            "[a](javascript:alert(1)) [b](JaVa&#83;cript:alert(1)) [c](data:text/html,x)",
            "[d](/status) ![e](/icon.svg)",
            f'```"><img/src={url}>\n{html}\n```',
            f"```html\n{html}\n```",
            f"```__proto__\n{html}\n```",
            rf"$\href{{{url}}}{{x}}$ $\includegraphics{{{url}}}$ $\htmlStyle{{background:url({url})}}{{x}}$",
            rf"$\text{{{html}}}$ $\color{{red;background:url({url})}}x$",
            f"| {html} |\n|--|\n| <style>body{{display:none}}</style> |",
        ]
        question = {**user(html), "attachments": [{"name": html, "text": html}]}
        page.show(question, reply("\n\n".join(attacks), reasoning=html, error=html, note=html, model=html))
        assert set(page.wait_for(".answer a")) - {url} == {"picture", "link"}
        page.click(".attachment summary")
        page.expect(".attachment pre", [html])
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()
    assert page.texts(".answer p")[0] == html and page.texts(".code code") == [html] * 3
    assert page.texts(".user .text") == page.texts(".reasoning div") == [html]
    assert not page.texts(
        ":is(#messages, #history) :is(img, script, style, [onclick], [onerror], [style*=url])"
    )
    assert page.browser.title == "Trivet"
    assert all(name.startswith(page.browser.current_url) for name in page.run(RESOURCES))


def test_the_policy_allows_only_the_servers_own_files(server):
    for path in ("/", "/renderer.js"):
        policy = server.ask(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none';")
        # Attached images are shown from their own bytes.
        rules = policy.replace("img-src 'self' data:;", "img-src 'self';").split(";")
        assert {source for rule in rules for source in rule.split()[1:]} == {"'none'", "'self'"}


def test_a_text_past_the_limits_loses_its_formatting_and_none_of_its_words(page):
    # The first expands to more than its length allows, and the second takes too long.
    large, bomb = (r"\def\a{" + r"\frac12" * count + "}" + r"\a" * count for count in (20, 900))
    deep = "> " * 200 + "at the bottom"
    page.show(user("a"), reply(f"*usual* $x$ ${large}$"), reply(deep), reply(f"**bomb** ${bomb}$"))
    page.expect(".answer :is(em, strong)", ["usual", "bomb"])
    assert page.texts(".answer code") == [large, bomb] and page.texts(FORMULAS) == ["x"]
    assert page.texts(".answer")[1] == deep


def test_a_table_that_would_lose_cells_is_shown_as_written(page):
    whole, lossy = (f"| a | b |\n|---|---|\n| {cell} | last |" for cell in ("`x|y`", "$|x|$"))
    page.show(user("a"), reply(f"{whole}\n\n{lossy}"))
    page.expect(".answer td", ["x|y", "last"])
    assert page.texts(".answer p") == [lossy]


# Feeds a text in pieces. It hurries the page's pauses, so that the page could render after each piece.
STREAM = """
const [text, size, done] = arguments;
const { setTimeout: realTimeout } = window;
window.setTimeout = (work, delay) => realTimeout(work, delay < 100 ? 0 : delay);
(async () => {
  for (let start = 0; start < text.length; start += size) {
    feed(JSON.stringify({ choices: [{ delta: { content: text.slice(start, start + size) } }] }));
    await new Promise((resolve) => realTimeout(resolve));
  }
  done();
})();
"""


def test_a_streamed_reply_looks_like_the_whole_one(page):
    page.start_fed_reply()
    page.browser.execute_async_script(STREAM, DOCUMENT, 3)
    wait_until(lambda: page.texts(".answer > p")[-1].endswith(" end."))
    streamed = page.find(".answer").get_property("innerHTML")
    page.end_fed_reply()
    page.click("#new-chat")
    page.click("#history .open")
    page.wait_for(FORMULAS)
    assert page.find(".answer").get_property("innerHTML") == streamed


@pytest.mark.parametrize("start, line_end", [("", "\n\n"), ("```\n", "\n")], ids=["paragraphs", "one block"])
def test_streaming_renders_each_character_a_bounded_number_of_times(page, start, line_end):
    piece = "word " * 60 + line_end
    text = start + piece * 100 + "end"
    page.start_fed_reply()
    page.browser.execute_async_script(STREAM, text, len(piece))
    wait_until(
        lambda: " ".join(page.texts(".answer :is(p, code)")).split() == text.removeprefix(start).split()
    )
    # Rendering at each growth by a sixteenth sums to 17 lengths, and at each of the 100 pieces to 50.
    assert page.run("return renderedLength") < 20 * len(text)
    assert not page.find("#to-end").is_displayed()
    page.run("transcript.scrollTop = 0")
    wait_until(page.find("#to-end").is_displayed)
    page.feed({"content": "\n\nmore"})
    page.end_fed_reply()
    assert page.run("return transcript.scrollTop") == 0
