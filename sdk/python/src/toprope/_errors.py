from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

from .types import ApiErrorCode

TopropeErrorCode: TypeAlias = (
    ApiErrorCode | Literal["binary_not_found", "server_exited", "connection_lost", "session_closed"]
)


class TopropeError(Exception):
    """A hard error. Degradation is never one: it comes as a notice."""

    def __init__(self, code: TopropeErrorCode, message: str, hint: str) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        return cls(fields["code"], fields["message"], fields["hint"])

    def __str__(self) -> str:
        return f"{self.code}: {self.message} {self.hint}"


def invalid(message: str, hint: str) -> TopropeError:
    return TopropeError("invalid_options", message, hint)


def closed() -> TopropeError:
    return TopropeError("session_closed", "The session is closed.", "Resume it by its id.")
