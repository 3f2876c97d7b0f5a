#!/usr/bin/env python3
"""Checks `toprope serve` with outside tools: check-server.py BINARY

schemathesis tests it against its own OpenAPI document, and Prometheus's parser reads /metrics. The server runs on
loopback in a scratch home, with a scripted model. Needs `pip install schemathesis prometheus_client`.
"""

import json
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

import jsonschema_rs
from prometheus_client.parser import text_string_to_metric_families

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# A body that fits the schema can still name a model, folder or command that does not exist.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "403", "404", "409"]

[[operations]]
exclude-operation-id = "deleteSession"
parameters = { "path.id" = "%s" }
"""


class Api:
    def __init__(self, ready: dict[str, str]) -> None:
        self.url, self.token = ready["url"], ready["token"]

    def open(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Authorization": f"Bearer {self.token}"})
        return HTTP.open(request, timeout=30)

    def finished_session(self) -> tuple[str, list[dict[str, Any]]]:
        """A session that has had one run, and that run's events."""
        session = json.load(self.open("/v1/sessions", {"unattended": True}))["id"]
        self.open(f"/v1/sessions/{session}/prompt", {"text": "Write a file."}).close()
        events: list[dict[str, Any]] = []
        with self.open(f"/v1/sessions/{session}/events") as stream:
            while not events or events[-1]["type"] != "session.end":
                line = next(stream)
                if line.startswith(b"data:"):
                    events.append(json.loads(line[5:]))
        return session, events


def check_events(api: Api, events: list[dict[str, Any]]) -> None:
    """The stream never ends, so schemathesis cannot read it; its validator is given the events here."""
    components = json.load(api.open("/openapi.json"))["components"]
    validator = jsonschema_rs.Draft202012Validator({"$ref": "#/components/schemas/Event", "components": components})
    for event in events:
        validator.validate(event)


def check_metrics(api: Api) -> None:
    families = text_string_to_metric_families(api.open("/metrics").read().decode())
    values = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    expected = {
        ("toprope_runs_total", "completed"): 1,
        ("toprope_tool_calls_total", "ok"): 1,
        ("toprope_notices_total", "config_unparsed"): 0,
        ("toprope_stops_total", "TOKEN_LIMIT"): 0,
        ("toprope_sessions_open",): 1,
    }
    found = {series: values.get(series) for series in expected}
    if found != expected:
        sys.exit(f"/metrics has {found}, not {expected}")


def check_routes(api: Api, session: str, scratch: Path) -> int:
    (scratch / "schemathesis.toml").write_text(CONFIG % session)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", "--checks", "all"]
    command += ["--header", f"Authorization: Bearer {api.token}", "--exclude-operation-id", "events"]
    command += ["--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1"]
    return subprocess.run(command, cwd=scratch).returncode


def main(binary: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "work").mkdir()
        write = {"tool": "write", "input": {"filePath": "a.txt", "content": "one\n"}}
        (scratch / "replies.jsonl").write_text(json.dumps({"calls": [write]}) + '\n{"text": "Done."}\n')
        command = [str(Path(binary).resolve()), "serve", "--port", "0", "--model", f"script/{scratch}/replies.jsonl"]
        env = {"HOME": str(scratch / "home"), "PATH": "/usr/bin:/bin"}
        with subprocess.Popen(command, cwd=scratch / "work", env=env, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                api = Api(json.loads(server.stdout.readline()))
                session, events = api.finished_session()
                check_events(api, events)
                check_metrics(api)
                failed = check_routes(api, session, scratch)
            finally:
                server.terminate()
        return failed or server.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
