"""A model that answers at once, on loopback, in the four wire formats that the agents speak."""

import json
import re
import socket
import socketserver
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import parse_headers
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One reply: a shell command if there is one, else words."""

    command: str = ""
    words: str = "WHOLE-ANSWER"
    cut: bool = False


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


# Each format gives a reply's frames. The last one says that the reply is whole, so a cut stream lacks it.


def chat(tag: str, reply: Call | str) -> list[Json]:
    delta: Json = {"role": "assistant"}
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": tag, "type": "function", "function": function}]
    else:
        delta["content"] = reply
    finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if isinstance(reply, Call) else "stop"}
    return [
        {"id": tag, "choices": [{"index": 0, "delta": delta}]},
        {"id": tag, "choices": [finish], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
    ]


def responses(tag: str, reply: Call | str) -> list[Json]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    if isinstance(reply, Call):
        item = {"type": "function_call", "call_id": tag, "name": reply.name, "arguments": json.dumps(reply.arguments)}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": tag}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": tag, "usage": usage}},
    ]


def whole_message(tag: str, reply: Call | str) -> Json:
    block: Json = {"type": "text", "text": reply}
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": tag, "name": reply.name, "input": reply.arguments}
    message = {"type": "message", "id": tag, "role": "assistant", "model": "mock", "content": [block]}
    reason = "tool_use" if isinstance(reply, Call) else "end_turn"
    return message | {"stop_reason": reason, "usage": {"input_tokens": 100, "output_tokens": 10}}


def messages(tag: str, reply: Call | str) -> list[Json]:
    whole = whole_message(tag, reply)
    if isinstance(reply, Call):
        blank: Json = {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        blank, delta = {"text": ""}, {"type": "text_delta", "text": reply}
    return [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": whole["content"][0] | blank},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]},
        {"type": "message_stop"},
    ]


def gemini(tag: str, reply: Call | str) -> list[Json]:
    part: Json = {"text": reply}
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    finish = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return [
        {"responseId": tag, "candidates": [{"content": {"role": "model", "parts": [part]}}]},
        {"responseId": tag, "candidates": [finish], "usageMetadata": usage},
    ]


# With each, how many frames a cut stream keeps: all that come before the format calls anything finished.
FORMATS: dict[bytes, tuple[Callable[[str, Call | str], list[Json]], int]] = {
    b"completions": (chat, 1),
    b"responses": (responses, 1),
    b"messages": (messages, 3),
    b"streamGenerateContent": (gemini, 1),
}


def server_sent(frame: Json) -> str:
    return (f"event: {frame['type']}\n" if "type" in frame else "") + f"data: {json.dumps(frame)}\n\n"


def http(status: str, kind: str, body: str, missing: int = 0) -> bytes:
    length = len(body.encode()) + missing
    return f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n{body}".encode()


class Model:
    """Plays the steps and then a final answer. A request that offers no shell, as for a title, takes no step."""

    def __init__(self, tool: str, call: Callable[[str], Call], steps: Sequence[Step]) -> None:
        self.offers_shell = re.compile(rb'"name": ?"%b"' % tool.encode()).search
        self.call = call
        self.steps = iter(steps)
        self.asked: list[float] = []
        self.answered: list[float] = []
        self.first_request = b""

    def converse(self, connection: socket.socket, *_: object) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError), connection.makefile("rb") as reader:
            while line := reader.readline():
                headers = parse_headers(reader)
                body = reader.read(int(headers.get("Content-Length", 0)))
                if headers.get("Transfer-Encoding") == "chunked":
                    while chunk := reader.read(int(reader.readline(), 16) + 2)[:-2]:
                        body += chunk
                endpoint = re.split(rb"[/:]", line.split()[1].partition(b"?")[0])[-1]
                if endpoint not in FORMATS:
                    connection.sendall(http("404 Not Found", "text/plain", ""))
                elif self.answer(connection, endpoint, body).cut:
                    # The client should read the first half before it learns that there is no second.
                    time.sleep(0.1)
                    return

    def answer(self, connection: socket.socket, endpoint: bytes, body: bytes) -> Step:
        arrived = time.monotonic()
        counts = self.offers_shell(body)
        step = next(self.steps, Step()) if counts else Step(words="Title")
        reply = self.call(step.command) if step.command else step.words
        tag = "mock_" + uuid.uuid4().hex
        encode, kept = FORMATS[endpoint]
        if encode is messages and not json.loads(body).get("stream"):
            data = http("200 OK", "application/json", json.dumps(whole_message(tag, reply)))
        else:
            stream = "".join(map(server_sent, encode(tag, reply)[: kept if step.cut else None]))
            if encode is chat and not step.cut:
                stream += "data: [DONE]\n\n"
            data = http("200 OK", "text/event-stream", stream, missing=100 if step.cut else 0)
        if counts:
            self.first_request = self.first_request or body
            self.asked.append(arrived)
            # Taken before sending: the agent may wake up, and run, before this thread does again.
            self.answered.append(time.monotonic())
        connection.sendall(data)
        return step

    @contextmanager
    def serving(self) -> Iterator[str]:
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), self.converse) as server:  # type: ignore[arg-type]
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            try:
                yield f"http://127.0.0.1:{server.server_address[1]}"
            finally:
                server.shutdown()
