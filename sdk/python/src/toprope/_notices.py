from ._calls import call
from ._options import Options
from .types import Event, Notice


class NoticeRouter:
    """Gives notices to the host's callbacks, and says which are left for the event stream."""

    def __init__(self, options: Options) -> None:
        self._options = options
        # The notices of assembly, which the first run raises again, and whether a callback took each.
        self._opening: dict[tuple[str, str | None], bool] = {}

    async def open(self, notices: list[Notice]) -> None:
        for notice in notices:
            self._opening[notice["code"], notice.get("subject")] = await self._deliver(notice)

    async def takes(self, event: Event) -> bool:
        """Whether the event is a notice that has been dealt with."""
        if event["type"] == "session.end":
            self._opening.clear()
        elif event["type"] == "notice.cleared":
            self._opening.pop((event["code"], event.get("subject")), None)
        elif event["type"] == "turn.error" and event["scope"] == "sdk.notice":
            taken = self._opening.get((event["code"], event.get("subject")))
            return await self._deliver(event) if taken is None else taken
        return False

    async def _deliver(self, notice: Notice) -> bool:
        of_platform = self._options.get("on_platform_warning") if notice["source"] == "platform" else None
        callbacks = [callback for callback in (self._options.get("on_warning"), of_platform) if callback is not None]
        taken = bool(callbacks)
        for callback in callbacks:
            try:
                await call(callback, notice)
            except Exception:
                taken = False
        return taken
