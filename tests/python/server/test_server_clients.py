"""Libraries on their defaults, and the recipes of docs/server.md, against a scripted model."""

import json
import re
from typing import Literal

import openai
import pydantic
import pytest
import scripted_agent as agent
from locations import ROOT
from pydantic_ai import Agent
from serving import user

RECIPES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)


class Report(pydantic.BaseModel):
    sky: Literal["grey"]


@pytest.fixture(scope="module")
def server(trivet, tmp_path_factory):
    with agent.serve_scripted_agent(trivet, tmp_path_factory.mktemp("clients")) as server:
        yield server


@pytest.fixture(autouse=True)
def _point_clients_at_the_server(server, monkeypatch):
    for maker, url in (("OPENAI", f"{server.url}/v1"), ("ANTHROPIC", server.url)):
        monkeypatch.setenv(f"{maker}_BASE_URL", url)
        monkeypatch.setenv(f"{maker}_API_KEY", "sesame")


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_a_recipe_prints_the_answer(server, capsys, recipe):
    assert "http://127.0.0.1:8080" in recipe
    exec(recipe.replace("http://127.0.0.1:8080", server.url).replace("unused", "sesame"), {})
    assert set(capsys.readouterr().out.splitlines()) in ({"Hello there"}, {"Quick."})


@pytest.mark.parametrize("model", ["openai:any", "openai-chat:any", "anthropic:any"])
def test_pydantic_ai_on_its_defaults(model):
    asked = []

    def weather(city: str, station: int) -> str:
        asked.append({"city": city, "station": station})
        return "snow"

    assert Agent(model, tools=[weather]).run_sync(agent.CALL).output == "It snows."
    assert asked == [agent.ARGUMENTS]
    assert Agent(model, output_type=Report).run_sync(agent.FINAL_RESULT).output == Report(sky="grey")
    assert Agent(model).run_stream_sync("Hi").get_output() in ("Hello there", "Quick.")


def test_a_chat_passes_the_strict_parser_of_openais_library():
    tools = [{"type": "function", "function": agent.WEATHER}]
    with openai.OpenAI(max_retries=0, _strict_response_validation=True) as client:

        def stream(*messages, **fields):
            fields |= {"stream_options": {"include_usage": True}, "extra_body": {"return_progress": True}}
            with client.chat.completions.stream(model="any", messages=messages, **fields) as events:
                return events.get_final_completion().choices[0].message

        assert stream(user("Hi"), response_format=Report).parsed == Report(sky="grey")
        first = client.chat.completions.create(model="any", messages=[user(agent.CALL)], tools=tools)
        message = first.choices[0].message
        assert (message.reasoning_content, message.content) == ("Ask.", "One moment.")
        streamed = client.chat.completions.create(
            model="any", messages=[user(agent.CALL)], tools=tools, stream=True
        )
        (part,) = [call for chunk in streamed for call in chunk.choices[0].delta.tool_calls or []]
        assert json.loads(part.function.arguments) == agent.ARGUMENTS
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "snow"}
        assert stream(user(agent.CALL), message, result).content == "It snows."
        assert stream(user("Hi")).reasoning_content == "Hm, so."
        with pytest.raises(openai.BadRequestError, match="prompt is too long"):
            stream(user("a" * agent.CONTEXT))
