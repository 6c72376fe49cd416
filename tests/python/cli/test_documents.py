"""The files that `run` reads beside plain prompts: PDFs, chat templates and schemas."""

import json
import re
import subprocess

import pytest
from tiny_gguf import write_tiny_gguf
from tiny_pdf import pdf_bytes

TEMPLATE = "{% for m in messages %}\n[{{ m.content }}]\n{% endfor %}\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    # Its likeliest token is a quote, so it does not start reasoning under a schema.
    return write_tiny_gguf(tmp_path_factory.mktemp("documents") / "tiny.gguf", likely_tokens=b'"')


@pytest.fixture
def run(trivet, model, tmp_path, monkeypatch):
    """Writes the files, and runs in their folder."""
    monkeypatch.chdir(tmp_path)

    def run_with(files, *flags, **options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        return trivet("run", "--device", "CPU", "-t", 1, "--temp", 0, "-n", 9, "-v", *flags, model, **options)

    return run_with


def prompt_of(result):
    return re.search(r"\[the prompt\]\n<s>(.*)\n\[sampling", result.stderr, re.S)[1]


def test_one_flag_takes_several_files_and_pdfs(run):
    files = {"a.txt": b"One\r\n", "b": pdf_bytes(["Déjà vu", "Page 2"]), "c.md": b"Three"}
    result = run(files, "-p", "Ask", "-f", "a.txt", "b", "c.md")
    assert prompt_of(result) == "u:Ask\n\nOne\n\nDéjà vu\n\nPage 2\n\nThree\na:"
    assert "warning" not in result.stderr


def test_a_pdf_may_follow_a_blank_line(run):
    result = run({"a.pdf": b"\xef\xbb\xbf\r\n" + pdf_bytes(["Page"])}, "-f", "a.pdf")
    assert prompt_of(result) == "u:Page\na:" and "warning" not in result.stderr


def test_a_piped_pdf_is_read_too(trivet, model):
    command = [trivet.path, "tokenize", "-m", model, "--no-bos", "-f", "-"]
    assert json.loads(subprocess.run(command, input=pdf_bytes(["Hi"]), capture_output=True).stdout) == [
        *b"Hi"
    ]


def test_pages_without_text_are_named(run):
    result = run({"a.pdf": pdf_bytes(["One", "", "Three"])}, "-f", "a.pdf")
    assert prompt_of(result) == "u:One\n\nThree\na:"
    assert "a.pdf has no text on 1 of its 3 pages" in result.stderr


@pytest.mark.parametrize(
    ("content", "variables", "cause"),
    [
        (pdf_bytes(["", ""]), {}, "probably a scan"),
        (pdf_bytes(["Secret"], encrypted=True), {}, "is encrypted"),
        (pdf_bytes(["Cut short"])[:300], {}, "damaged"),
        (pdf_bytes(["Fine"]), {"PATH": "/nowhere"}, "install the package poppler-utils"),
    ],
    ids=["scan", "encrypted", "cut", "no poppler"],
)
def test_a_pdf_that_cannot_be_read_gets_its_cause(run, content, variables, cause):
    result = run({"a.pdf": content}, "-f", "a.pdf", check=False, env=variables)
    assert (result.returncode, result.stdout) == (1, "")
    assert "a.pdf" in result.stderr and cause in result.stderr


def test_a_template_replaces_the_models(run):
    assert prompt_of(run({}, "-p", "Hi", "--chat-template", TEMPLATE)) == "[Hi]\n"
    for content in (
        TEMPLATE.encode(),
        TEMPLATE.replace("\n", "\r\n").encode("utf-16"),
        json.dumps({"bos_token": "<s>", "chat_template": TEMPLATE}).encode(),
    ):
        assert prompt_of(run({"t": content}, "-p", "Hi", "--chat-template-file", "t")) == "[Hi]\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no Jinja chat template"),
        (b"{{ .System }} {{ .Prompt }}", "no Jinja chat template"),
        (b'{"messages": "{{ a }}"}', 'without a "chat_template"'),
        (b"{% for m in messages %}", "cannot read the chat template"),
    ],
)
def test_a_file_that_is_no_template_is_refused(run, content, cause):
    result = run({"t": content}, "-p", "Hi", "--chat-template-file", "t", check=False)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_a_schema_may_be_in_openais_wrapper(run):
    named = {"name": "answer", "strict": True, "schema": {"enum": ["yes"]}}
    for schema in (named, {"type": "json_schema", "json_schema": named}):
        files = {"s.json": json.dumps(schema).encode("utf-8-sig")}
        assert json.loads(run(files, "-p", "Hi", "-jf", "s.json", "-n", 40).stdout) == "yes"
    assert "its JSON is incomplete" in run({}, "-p", "Hi", "-jf", "s.json", "-n", 2).stderr
