"""A host that keeps two states apart: an error means that the work stopped, degradation that it goes on with less.

python host.py "Fix the failing test"
"""

import sys

from toprope import TopropeError, create_session
from toprope.types import Notice


def main(prompt: str) -> int:
    degraded: dict[tuple[str, str | None], Notice] = {}
    error: TopropeError | None = None

    def on_warning(notice: Notice) -> None:
        if notice["severity"] != "info":
            degraded[notice["code"], notice["subject"]] = notice

    try:
        with create_session(directory=".", on_warning=on_warning) as session:
            for event in session.stream(prompt):
                if event["type"] == "notice.cleared":
                    degraded.pop((event["code"], event["subject"]), None)
                elif event["type"] == "session.end":
                    print(f"{event['reason']}: {event['text']!r}")
    except TopropeError as caught:
        error = caught

    print(f"error: {error.code}: {error.message!r} {error.hint!r}" if error else "error: none")
    notices = [f"{notice['code']}: {notice['message']!r} {notice['hint']!r}" for notice in degraded.values()]
    print(f"degraded: {'; '.join(notices) or 'no'}")
    return 1 if error else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else "Describe this project."))
