"""A repository, a server's home and a callback endpoint, for launching a real tool without the engine."""

import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions, ProviderName
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.providers.driver import Run, drive, make_launch_request
from tests.real.tools import Tools

SERVER_TOKEN = "token-of-the-server"


class Callback(BaseHTTPRequestHandler):
    """An MCP server whose one tool answers with the caller's credentials."""

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "multica", "version": "0"},
            },
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": self.headers["authorization"]}]},
        }
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        if "id" in message:
            self.reply(200, json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer))
        else:
            self.reply(202, "")

    def do_GET(self) -> None:
        self.reply(*((405, "") if self.path == "/mcp" else (200, "reached")))

    def reply(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_) -> None:
        pass


class Launcher:
    def __init__(self, provider: str, tools: Tools, root: Path) -> None:
        self.provider = ProviderName(provider)
        self.tools = tools
        self.root = root
        self.home = root / "home"
        self.home.mkdir()
        (self.home / "token").write_text(SERVER_TOKEN)
        (self.home / "multica.toml").write_text("# untouched\n")
        self.directory = root / "project"
        self.directory.mkdir()
        self.shell("git init -q; echo old > notes.txt; git add -A; git commit -qm Start")

    def __enter__(self) -> "Launcher":
        self._callback = ThreadingHTTPServer(("127.0.0.1", 0), Callback)
        self.url = f"http://127.0.0.1:{self._callback.server_port}"
        threading.Thread(target=self._callback.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self._callback.shutdown()
        self._callback.server_close()

    def shell(self, command: str) -> str:
        return subprocess.check_output(
            ["sh", "-ec", command], cwd=self.directory, env=self.tools.environment, text=True
        )

    def run(self, model: ModelServer, permissions="workspace", *, agent=None, meanwhile=None, **request) -> Run:
        settings = tool_config_for(model.url, self.provider, self.root) | (agent or {})
        request.setdefault("callback_url", f"{self.url}/mcp")
        # Not under pytest's folder, which leaves too little of a socket's path.
        with tempfile.TemporaryDirectory(prefix="ml-") as temp_dir:
            request.setdefault("temp_dir", temp_dir)
            agent = Agent(provider=self.provider, permissions=Permissions(permissions), **settings)
            return drive(
                make_launch_request(agent, self.directory, self.home, self.tools.environment, **request), meanwhile
            )
