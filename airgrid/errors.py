"""What the client raises."""

from typing import Any


class AirgridError(Exception):
    """A fault whose message is meant for the user."""


class BadInput(AirgridError):
    """The request or file cannot be used as it is."""


class Unavailable(AirgridError):
    """A part of the service is down."""


class AirgridWarning(UserWarning):
    """Something about an answer or an upload that its numbers do not show."""


class Refused(AirgridError):
    """The server answered with an error, whose HTTP status is `status` and whose whole document is `problem`."""

    def __init__(self, detail: str, status: int, problem: dict[str, Any] | None = None) -> None:
        super().__init__(detail, status, problem)
        self.detail, self.status, self.problem = detail, status, problem or {}

    def __str__(self) -> str:
        return self.detail
