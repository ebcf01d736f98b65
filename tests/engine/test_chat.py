"""Chats: their turns, their session, and the terminal."""

import os
import pty
import subprocess

from tests.support.servers import CLI


def send(server, chat, content):
    return server.post(f"chats/{chat}/messages", content=content)["task"]


def test_turns_run_in_order_in_one_session_and_a_chat_is_no_issue(server, puppets, repo):
    chat = server.post("chats", agent="a", directory=str(repo))["id"]
    task = send(server, chat, "First question")
    assert (task["chat_id"], task["issue_id"], task["priority"]) == ("C-1", None, "medium")
    first = puppets.next()
    assert send(server, chat, "Second question")["status"] == "queued"
    first.complete("@b first answer")
    second = puppets.next()
    assert (second.resumed, second.cwd, second.issue) == (first.session, repo, None)
    assert ("First question" in second.prompt, "Second question" in second.prompt) == (False, True)
    second.lose_network()
    puppets.next().complete("Second answer")
    server.ended("T-3")
    said = [message["content"] for message in server.get(f"chats/{chat}/messages")]
    assert said == ["First question", "Second question", "@b first answer", "Second answer"]
    assert (server.get("issues")["total"], server.get("issues/search?q=question")["total"], server.inbox()) == (
        0,
        0,
        [],
    )
    assert server.create(None) == "MUL-1"


def test_a_message_is_refused_while_paused_or_with_the_tool_missing(server, puppets):
    chat = server.post("chats")["id"]
    server.post("runtime/pause")
    assert "paused" in server.refusal(409, "POST", f"chats/{chat}/messages", {"content": "Hi"})
    server.post("runtime/resume")
    puppets.program.unlink()
    assert "cannot run" in server.refusal(409, "POST", f"chats/{chat}/messages", {"content": "Hi"})
    assert server.get(f"chats/{chat}/messages") == []
    server.refusal(404, "GET", "chats/C-9")


def test_a_conversation_in_a_terminal_streams_and_can_be_left_and_resumed(server, puppets, repo):
    ours, theirs = pty.openpty()

    def read_through(words):
        shown = ""
        while words not in shown:
            shown += os.read(ours, 4096).decode()
        return shown

    def start():
        argv = [*CLI, "chat", "a", "--home", server.home.root]
        return subprocess.Popen(argv, cwd=repo, env=server.environ, stdin=theirs, stdout=theirs, stderr=theirs)

    with start() as cli:
        read_through("> ")
        os.write(ours, b"One \ntwo\n")
        run = puppets.next()
        run.say("Thinking aloud.")
        read_through("Thinking aloud.")
        run.complete("The answer.")
        read_through("> ")
        os.write(ours, b"/exit\n")
        read_through("--resume C-1")
    assert (cli.returncode, "One \ntwo" in run.prompt) == (0, True)
    with start():
        read_through("The answer.")
        os.write(ours, b"More\n")
        assert puppets.next().complete("Bye.") is None
        read_through("Bye.")
        os.write(ours, b"/exit\n")
    os.close(ours)
    os.close(theirs)
    assert [task["session_id"] for task in server.get("tasks")["tasks"]] == [run.session] * 2


def test_one_message_from_a_pipe(server):
    server.configure(agents={"a": {"provider": "scripted", "script": [{"say": "Hello."}]}})
    assert server.cli("chat", "a", stdin="Hi").stdout == "Hello.\n"
    assert server.cli_json("chat", "--new", "-m", "Hi")["chat_id"] == "C-2"
    assert [chat["title"] for chat in server.cli_json("chat", "--list")["chats"]] == ["Hi", "Hi"]
