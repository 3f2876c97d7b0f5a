import asyncio
import json
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from ._calls import call
from ._client import Client, encoded
from ._errors import TopropeError
from ._options import Options, Reject, custom_tools
from .types import Event

# The server may hang up on a larger body before it can say why.
MAX_BODY_BYTES = 4 * 1024 * 1024


class Responder:
    """Runs the host's permission and question callbacks and its tools, and posts what they give."""

    def __init__(self, client: Client, path: str, options: Options, on_failure: Callable[[TopropeError], None]) -> None:
        self._client = client
        self._path = path
        self._options = options
        self._on_failure = on_failure
        # By call, which waits for one thing at a time.
        self._working: dict[str, asyncio.Task[None]] = {}

    def follow(self, event: Event) -> None:
        if event["type"] == "permission.asked" and (on_permission := self._options.get("on_permission")):

            async def reply() -> object:
                given = await call(on_permission, event)
                return {"reply": "reject", "message": given.message} if isinstance(given, Reject) else {"reply": given}

            refusal = {"reply": "reject", "message": "The host's callback failed."}
            self._begin(event["id"], "permissions", event["request"], reply, lambda _: refusal)
        elif event["type"] == "question.asked" and (on_question := self._options.get("on_question")):

            async def answers() -> object:
                return {"answers": await call(on_question, event)}

            self._begin(event["id"], "questions", event["request"], answers, lambda _: {"answers": []})
        elif event["type"] == "tool.dispatched":

            async def result() -> object:
                tools = {tool.name: tool for tool in custom_tools(self._options)}
                output = await call(tools[event["tool"]].execute, event["input"])
                return {"output": output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)}

            self._begin(event["id"], "tool-results", event["id"], result, lambda why: {"error": str(why) or repr(why)})
        elif event["type"] == "permission.decided" or event["type"] == "tool.result":
            if work := self._working.pop(event["id"], None):
                work.cancel()
        elif event["type"] == "session.end":
            self.abandon()

    def abandon(self) -> None:
        while self._working:
            self._working.popitem()[1].cancel()

    def _begin(
        self,
        call_id: str,
        route: str,
        name: str,
        answer: Callable[[], Awaitable[object]],
        refusal: Callable[[Exception], object],
    ) -> None:
        """Posts `refusal` if the answer raises, or the server does not accept it."""
        path = f"{self._path}/{route}/{quote(name, safe='')}"

        async def perform() -> None:
            try:
                body = await answer()
                if len(encoded(body)) > MAX_BODY_BYTES:
                    raise ValueError("The result is over 4 MiB.")
                await self._client.settle(path, body)
            except Exception as error:
                try:
                    await self._client.settle(path, refusal(error))
                except TopropeError as failure:
                    self._on_failure(failure)

        # A request's event comes again whenever its countdown starts or stops.
        if call_id not in self._working:
            self._working[call_id] = asyncio.create_task(perform())
