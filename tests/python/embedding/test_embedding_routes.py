"""One server with a chat model, an embedder and a reranker, through the protocols' own clients."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ollama
import openai
import pytest
from encoder_models import MARCO, MINILM, QUERY, SMOLLM, TEXTS, published, their_scores, their_vectors
from local_models import loaded, serve_local
from locations import ROOT
from serving import CHAT, TEXT, user

EMBED, RERANK = "/v1/embeddings", "/v1/rerank"


@pytest.fixture(scope="module")
def server(trivet, smollm, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "hub").mkdir()
    for snapshot in (smollm, published(MINILM), published(MARCO)):
        (home / "hub" / snapshot.parents[1].name).symlink_to(snapshot.parents[1])
    with serve_local(trivet, home, "-c", 512) as running:
        yield running


def vectors(server, texts, **fields):
    data = server.ask(EMBED, {"model": MINILM, "input": texts, **fields}).json()["data"]
    assert [entry["index"] for entry in data] == list(range(len(data)))
    return np.array([entry["embedding"] for entry in data])


def assert_their_vectors(ours):
    assert np.array(ours) == pytest.approx(their_vectors(published(MINILM)), abs=1e-3)


def test_the_guides_program_answers_from_a_folder(server, tmp_path, monkeypatch, capsys):
    (tmp_path / "notes").mkdir()
    notes = {
        "garden.txt": "The tomatoes are watered every Tuesday.",
        "car.txt": "The car's tyres were changed in March.",
        "pets.txt": "The name of our cat is Biscuit.",
        "office.txt": "The office printer is on the third floor.",
    }
    for name, text in notes.items():
        (tmp_path / "notes" / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.S)
    exec(program.replace("http://127.0.0.1:8080", server.url), {})
    sources, answer = capsys.readouterr().out.split("\n", 1)
    assert sources.startswith("From notes/pets.txt")
    assert "Biscuit" in answer
    assert loaded(server) == {SMOLLM, MINILM, MARCO}


def test_the_chat_model_comes_first_and_needs_no_name(server):
    listed = [(model["id"], model["type"]) for model in server.ask("/v1/models").json()["data"]]
    assert listed == [(SMOLLM, "llm"), (MARCO, "rerank"), (MINILM, "embedding")]
    assert server.chat([user("a")], max_tokens=1)["model"] == SMOLLM


def test_openais_client(server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    # The client asks for Base64 unless it is told otherwise.
    reply = client.embeddings.create(model=MINILM, input=TEXTS)
    assert_their_vectors([entry.embedding for entry in reply.data])
    assert (
        np.float32([entry.embedding for entry in reply.data]).tobytes()
        == np.float32(vectors(server, TEXTS)).tobytes()
    )
    short = client.embeddings.create(model=MINILM, input="a", dimensions=5)
    start = their_vectors(published(MINILM))[-1, :5]
    assert short.data[0].embedding == pytest.approx(start / np.linalg.norm(start), abs=1e-2)
    assert (short.usage.prompt_tokens, short.model) == (3, MINILM)


def test_ollamas_client(server):
    client = ollama.Client(server.url)
    assert_their_vectors(client.embed(MINILM, TEXTS).embeddings)
    assert_their_vectors([client.embeddings(MINILM, text).embedding for text in TEXTS])
    assert client.embed(MINILM).embeddings == []
    assert [client.show(name).capabilities for name in (MINILM, MARCO)] == [["embedding"], ["rerank"]]
    with pytest.raises(ollama.ResponseError, match="'truncate'"):
        client.embed(MINILM, "word " * 600)
    assert client.embed(MINILM, "word " * 600, truncate=True).prompt_eval_count == 512


def test_rerank_sorts_and_cuts(server):
    theirs = their_scores(published(MARCO))
    documents = [{"text": text} if index % 2 else text for index, text in enumerate(TEXTS)]
    request = {"model": MARCO, "query": QUERY, "documents": documents, "top_n": 3, "return_documents": True}
    results = server.ask(RERANK, request).json()["results"]
    assert [result["index"] for result in results] == list(np.argsort(-theirs)[:3])
    for result in results:
        assert result["relevance_score"] == pytest.approx(theirs[result["index"]], abs=0.02)
        assert result["document"] == {"text": TEXTS[result["index"]]}
    assert server.ask(RERANK, request | {"documents": []}).json()["results"] == []


def test_a_document_cannot_spell_a_control_token(server):
    request = {"model": MARCO, "query": "a", "documents": ["[SEP]", "[ sep ]"]}
    first, second = server.ask(RERANK, request).json()["results"]
    assert first["relevance_score"] == pytest.approx(second["relevance_score"], abs=1e-4)


def test_concurrent_requests_get_their_own_vectors(server):
    orders = [np.random.default_rng(seed).integers(len(TEXTS), size=1 + 7 * seed) for seed in range(6)]
    with ThreadPoolExecutor(len(orders)) as pool:
        answers = pool.map(lambda order: vectors(server, [TEXTS[index] for index in order]), orders)
    for order, answer in zip(orders, answers, strict=True):
        assert answer == pytest.approx(their_vectors(published(MINILM))[order], abs=1e-3)


def test_truncation_keeps_the_start_of_a_huge_text(server):
    texts = ["cat " + "dog " * 509, "cat" + " " * 100_000 + "dog " * 1_000_000]
    whole, cut = vectors(server, texts, truncate=True)
    assert cut == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        # What LangChain sends by default: "Hello world" in OpenAI's ids, which this vocabulary has too.
        (EMBED, {"model": MINILM, "input": [[9906, 1917]]}, "check_embedding_ctx_length=False"),
        (EMBED, {"model": MINILM, "input": [9906, 1917]}, "token ids"),
        (
            EMBED,
            {"model": MINILM, "input": ["a", "word " * 511]},
            "'input[1]' goes past this model's limit of 512",
        ),
        (EMBED, {"model": MINILM, "input": ["a", None]}, "list of strings"),
        (EMBED, {"model": MINILM, "input": ["a"] * 16385}, "in parts"),
        (EMBED, {"model": MINILM, "input": "a", "dimensions": 385}, "dimensions"),
        (EMBED, {"model": MINILM, "input": "a", "encoding_format": "int8"}, "encoding_format"),
        (EMBED, {"model": MINILM, "input": "a", "input_type": "query"}, "prefix"),
        (EMBED, {"model": MARCO, "input": "a"}, "is a reranker"),
        (EMBED, {"model": SMOLLM, "input": "a"}, "generates text"),
        (RERANK, {"model": MINILM, "query": "a", "documents": ["b"]}, "is an embedder"),
        (RERANK, {"model": MARCO, "query": "a", "documents": ["word " * 509]}, "'documents[0]'"),
        (RERANK, {"model": MARCO, "query": "word " * 509, "documents": ["b"], "truncate": True}, "'query'"),
        (RERANK, {"model": MARCO, "query": "a", "documents": [1]}, "must be a string"),
        (CHAT, {"model": MINILM, "messages": [user("a")]}, "is an embedder"),
        (TEXT, {"model": MARCO, "prompt": "a"}, "is a reranker"),
    ],
)
def test_refusals(server, path, body, named):
    assert named in server.ask(path, body).refusal(400)
