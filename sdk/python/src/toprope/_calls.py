"""Calling the host's functions, and others that block."""

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


async def call(function: Callable[[In], Out | Awaitable[Out]], argument: In) -> Out:
    try:
        outcome = function(argument)
        return await outcome if inspect.isawaitable(outcome) else outcome
    except asyncio.CancelledError as cause:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # Only what it waited for was cancelled. With no answer, the countdown might allow the request.
        raise RuntimeError("The host's function was cancelled.") from cause


async def in_thread(work: Callable[[], Out]) -> Out:
    """Like `asyncio.to_thread`, but work that never returns, such as `input()`, does not keep the process alive."""
    outcome: concurrent.futures.Future[Out] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                # Some of these, such as SystemExit, would end the event loop or never reach whoever waits.
                is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
                outcome.set_exception(error if is_plain else RuntimeError(repr(error)))

    threading.Thread(target=run, name="toprope-call", daemon=True).start()
    return await asyncio.wrap_future(outcome)
