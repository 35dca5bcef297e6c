"""Tests the installed kernel and command against a real Jupyter server."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.request
import uuid
from pathlib import Path

import nbformat
import websocket

TIMEOUT_SECONDS = 300
TOKEN = secrets.token_hex()
CELLS = {
    "load": 'text, _ := os.ReadFile("price")\nprice, _ := strconv.Atoi(string(text))',
    "mail": 'os.WriteFile("sent", nil, 0o600)',
    "total": "total := 2 * price\nfunc total_test() { assert(total == 14) }",
}
FAILING_TEST_SOURCE = 'func TestMore(t *testing.T) { t.Error("total is", total) }\n'


def setUpModule():
    global root, address
    root = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    isolated_dirs = {f"JUPYTER_{name}_DIR": str(root / name) for name in ("CONFIG", "RUNTIME")}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root", "--log-level=ERROR"],
        cwd=root,
        env=os.environ | isolated_dirs | {"JUPYTER_TOKEN": TOKEN},
    )
    unittest.addModuleCleanup(server.wait)
    unittest.addModuleCleanup(server.terminate)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            address = json.loads((root / "RUNTIME" / f"jpserver-{server.pid}.json").read_text())["url"]
            request_api("GET", "status")
            return
        except (OSError, ValueError):
            time.sleep(0.2)
    raise RuntimeError("the Jupyter server did not start")


def request_api(method, path, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(f"{address}api/{path}", data, {"Authorization": f"token {TOKEN}"}, method=method)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return json.loads(response.read() or "null")


class LiveSessionTests(unittest.TestCase):
    def setUp(self):
        self.directory = root / f"café {self._testMethodName}"
        self.directory.mkdir()
        (self.directory / "price").write_text("7")
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in CELLS.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.directory / "shop.ipynb")
        self.path = f"{self.directory.name}/shop.ipynb"
        self.session = request_api(
            "POST", "sessions", {"path": self.path, "name": "shop.ipynb", "type": "notebook", "kernel": {"name": "go-testcell"}}
        )
        self.addCleanup(request_api, "DELETE", f"sessions/{self.session['id']}")
        self.socket = websocket.create_connection(
            f"ws{address.removeprefix('http')}api/kernels/{self.session['kernel']['id']}/channels",
            header=[f"Authorization: token {TOKEN}"],
            timeout=TIMEOUT_SECONDS,
        )
        self.addCleanup(self.socket.close)
        for id in ("load", "total"):
            self.execute(CELLS[id], id)

    def send_and_collect(self, message_type, content, metadata=None):
        """Sends a message, and returns the type and content of each IOPub message that it causes."""
        header = {"msg_id": uuid.uuid4().hex, "msg_type": message_type, "session": "check", "username": "", "version": "5.3"}
        self.socket.send(
            json.dumps({"channel": "shell", "header": header, "parent_header": {}, "metadata": metadata or {}, "content": content})
        )
        published = []
        while True:
            message = json.loads(self.socket.recv())
            if message["parent_header"].get("msg_id") == header["msg_id"] and message["channel"] == "iopub":
                if message["content"].get("execution_state") == "idle":
                    return published
                published.append((message["msg_type"], message["content"]))

    def execute(self, code, id=None):
        published = dict(self.send_and_collect("execute_request", {"code": code, "silent": False}, id and {"cellId": id}))
        self.assertNotIn("error", published)
        return published.get("execute_result", {}).get("data", {}).get("text/plain")

    def run_test_command(self, *arguments, token=TOKEN, stdin=None):
        return subprocess.run(
            ["gotestcell", "test", "--server", address, *arguments],
            env=os.environ | {"JUPYTER_TOKEN": token},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )

    def test_comm(self):
        def run_tests():
            published = self.send_and_collect("comm_msg", {"comm_id": "c", "data": {"type": "cell_run_tests", "cell_id": "total"}})
            return [content["data"] for message_type, content in published if message_type == "comm_msg"]

        self.send_and_collect("comm_open", {"comm_id": "c", "target_name": "testcell", "data": {}})
        running, results, done = run_tests()
        self.assertEqual([(s["type"], s["status"]) for s in (running, done)], [("cell_test_status", "running"), ("cell_test_status", "done")])
        expected = {"type": "cell_test_results", "cell_id": "total", "passed": 1, "failed": 0, "stale": False, "reran": []}
        self.assertEqual({key: results[key] for key in expected}, expected)

        (self.directory / "price").write_text("80")
        _, results, _ = run_tests()
        self.assertEqual([cell["cell_id"] for cell in results["reran"]], ["load", "total"])
        self.assertEqual((results["passed"], results["failed"]), (0, 1))
        self.assertFalse((self.directory / "sent").exists())

    def test_command(self):
        for name in (self.session["id"], self.session["kernel"]["id"], self.path):
            process = self.run_test_command("--session", name, "--cell", "total")
            self.assertRegex(process.stdout, r"\Aok .*\t1 passed\n\Z", process.stderr)
            self.assertEqual(process.returncode, 0)

        (self.directory / "price").write_text("80")
        process = self.run_test_command("--session", self.path, "--cell", "3", "--file", "-", stdin=FAILING_TEST_SOURCE)
        self.assertRegex(process.stdout, r"(?s)\Aran cell load first.*price.*FAIL: TestMore.*total is 160.*\t2 failed\n\Z", process.stderr)
        self.assertEqual(process.returncode, 1)
        self.assertEqual((self.directory / "_tests/shop/total_test.go").read_text(), FAILING_TEST_SOURCE)
        self.assertIn("cell total\t✗ 0/2", self.run_test_command("--session", self.path, "--status").stdout)

        for expected_error, process in {
            "requires its token": self.run_test_command("--session", self.path, "--cell", "total", token="wrong"),
            "has no session": self.run_test_command("--session", "other", "--cell", "total"),
            "CELL_NOT_FOUND": self.run_test_command("--session", self.path, "--cell", "other"),
            "no tests found": self.run_test_command("--session", self.path, "--cell", "load"),
        }.items():
            self.assertIn(expected_error, process.stderr)
            self.assertEqual(process.returncode, 2)

    def test_mcp(self):
        server = self.enterContext(
            subprocess.Popen(
                ["gotestcell", "mcp", "--server", address],
                env=os.environ | {"JUPYTER_TOKEN": TOKEN},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )

        def send_message(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def send_request(method, **params):
            send_message(id=uuid.uuid4().hex, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def call_tool(tool, **arguments):
            result = send_request("tools/call", name=tool, arguments={"session": self.path, **arguments})
            self.assertFalse(result.get("isError"), result)
            return result["structuredContent"]

        send_request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "check", "version": "1"})
        send_message(method="notifications/initialized")
        self.assertEqual([cell["cell_id"] for cell in call_tool("list_cells")["cells"]], list(CELLS))
        call_tool("set_tests", cell_id="total", source=FAILING_TEST_SOURCE)
        results = call_tool("run_tests", cell_id="total")
        self.assertEqual((results["passed"], results["failed"], results.get("reran")), (1, 1, None))

        self.assertEqual(call_tool("run_cell", code="total++\ntotal"), {"isolated": True, "output": "15\n"})
        self.assertEqual(self.execute("total"), "14")
        call_tool("run_cell", code="total++", isolated=False)
        self.assertEqual(self.execute("total"), "15")


if __name__ == "__main__":
    unittest.main()
