"""The scripted model server, in each of its wire formats."""

import json
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from multica_local.config.schema import Agent
from multica_local.model.durations import Duration
from multica_local.model.enums import ProviderName
from multica_local.model.errors import Invalid
from multica_local.model.reasons import Reason
from multica_local.model.script import Step
from multica_local.runtime.run.prompt import write_prompt
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for

BODY = {"model": "any", "tools": [{"name": "Bash"}], "messages": [{"role": "user", "content": "Hello"}]}


def send(model, prompt_id="one", kind="main", body=BODY, path="/v1/messages"):
    connection = HTTPConnection(model.url.removeprefix("http://"), timeout=30)
    headers = {"x-claude-code-prompt-id": prompt_id, "x-claude-code-request-class": kind}
    connection.request("POST", path, json.dumps(body), headers)
    return connection.getresponse()


def ask(model, *args, **options):
    with closing(send(model, *args, **options)) as response:
        return response.status, response.read().decode()


def test_each_prompt_is_a_run_and_the_last_repeats():
    with ModelServer([[Step(fail=Reason.PROVIDER_SERVER_ERROR)], [Step(say="Better.")]]) as model:
        statuses = [ask(model, prompt_id)[0] for prompt_id in ("one", "one", "two", "three")]
    assert statuses == [500, 500, 200, 200]
    assert [request.run for request in model.requests] == [0, 0, 1, 2]
    assert model.turns(2)[0].texts("user") == ["Hello"]


def test_side_requests_spend_no_run():
    with ModelServer([[Step(say="First.")], [Step(say="Second.")]]) as model:
        assert "First." not in ask(model, "title", "auxiliary")[1]
        assert ask(model, path="/v1/messages/count_tokens")[0] == 404
        assert "First." in ask(model)[1]


def test_a_wait_delays_the_reply():
    with ModelServer([Step(wait=Duration(0.2)), Step(say="Late.")]) as model:
        start = time.monotonic()
        assert "Late." in ask(model)[1]
        assert time.monotonic() - start >= 0.2


def test_a_hang_lasts_until_the_server_closes():
    with ModelServer([Step(say="Early."), Step(hang=True), Step(say="Never.")]) as model:
        response = send(model)
        assert model.wait_for(lambda request: request.run == 0).model == "any"
    with closing(response):
        text = response.read().decode()
    assert ("Early." in text, "Never." in text, "message_stop" in text) == (True, False, False)


@pytest.mark.parametrize("body", [None, {}, BODY | {"messages": [1]}])
def test_a_malformed_request_is_refused(body):
    with ModelServer([Step(say="Hi.")]) as model:
        assert ask(model, body=body)[0] == 400


def test_what_cannot_be_played_is_refused_up_front():
    with pytest.raises(Invalid, match="cannot cause queued_expired"):
        ModelServer([[Step(say="Hi.")], [Step(fail=Reason.QUEUED_EXPIRED)]])
    with pytest.raises(Invalid, match="cannot serve the command provider"):
        tool_config_for("http://127.0.0.1:1", "command", Path())


def prompt(title="Tidy up"):
    briefing = PromptInput(
        name="a", agent=Agent(provider=ProviderName.CLAUDE), issue_id="I-1", title=title, description=""
    )
    return {"role": "user", "content": write_prompt(briefing)}


def offer(name, **required):
    schema = {"properties": required, "required": list(required)}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def chat(model, *messages, tools=None, **options):
    tools = [offer("Terminal", command={}, mode={"enum": ["sync"]})] if tools is None else tools
    body = {"model": "any", "messages": messages, "tools": tools, **options}
    return ask(model, body=body, path="/v1/chat/completions")[1]


def message_of(reply):
    return json.loads(reply)["choices"][0]["message"]


def test_chat_runs_are_told_apart_by_their_prompts_alone():
    nudge = {"role": "user", "content": "Go on."}
    with ModelServer([[Step(run="true"), Step(say="First.")], [Step(say="Second.")], [Step(say="Third.")]]) as model:
        chat(model, prompt("A title, please"), tools=[])
        called = message_of(chat(model, prompt()))
        result = {"role": "tool", "tool_call_id": f"renamed_{called['tool_calls'][0]['id']}_1", "content": "ok"}
        assert message_of(chat(model, prompt(), called, result, nudge))["content"] == "First."
        assert message_of(chat(model, prompt(), called, result, prompt()))["content"] == "Second."
        assert message_of(chat(model, nudge))["content"] == "Second."
        assert message_of(chat(model, prompt("Another")))["content"] == "Third."


def test_chat_writes_with_the_tool_on_offer_or_else_the_shell(tmp_path):
    with ModelServer([Step(write="a dir/it's", content="100%\n")]) as model:
        native = message_of(chat(model, prompt(), tools=[offer("write", filePath={}, content={})]))
        shell = message_of(chat(model, prompt()))
    native, shell = (json.loads(message["tool_calls"][0]["function"]["arguments"]) for message in (native, shell))
    assert (native, shell["mode"]) == ({"filePath": "a dir/it's", "content": "100%\n"}, "sync")
    subprocess.run(["sh", "-c", shell["command"]], cwd=tmp_path, check=True)
    assert (tmp_path / "a dir/it's").read_text() == "100%\n"


def test_chat_streams_reasoning_text_and_usage():
    with ModelServer([Step(think="Hm."), Step(say="Hi.")]) as model:
        *lines, end = chat(model, prompt(), stream=True).removesuffix("\n\n").split("\n\n")
    _, thought, said, _, last = (json.loads(line.removeprefix("data: ")) for line in lines)
    assert [chunk["choices"][0]["delta"] for chunk in (thought, said)] == [
        {"reasoning_content": "Hm."},
        {"content": "Hi."},
    ]
    assert (last["usage"]["prompt_tokens_details"], end) == ({"cached_tokens": 40}, "data: [DONE]")


def test_gemini_gets_turns_streamed_and_side_requests_whole():
    body = {
        "contents": [{"role": "user", "parts": [{"text": prompt()["content"]}]}],
        "tools": [{"functionDeclarations": [{"name": "run_shell_command"}]}],
    }
    with ModelServer([Step(think="Hm."), Step(run="true")]) as model:
        whole = json.loads(ask(model, body=body, path="/v1beta/models/small:generateContent")[1])
        stream = ask(model, body=body, path="/v1beta/models/large:streamGenerateContent?alt=sse")[1]
    thought, call, _ = (
        json.loads(chunk)["candidates"][0]["content"]["parts"][0] for chunk in stream.split("data: ")[1:]
    )
    assert (thought, call["functionCall"]["args"]) == ({"text": "Hm.", "thought": True}, {"command": "true"})
    assert whole["candidates"][0]["finishReason"] == "STOP"
    assert [(request.model, request.aside) for request in model.requests] == [("small", True), ("large", False)]
