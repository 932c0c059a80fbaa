"""What stops the server from starting, and what it tells a caller instead of a reply."""

import traceback
from dataclasses import dataclass
from typing import Any

from data_prep.errors import PcvaeError


class ServeError(PcvaeError):
    """The server cannot start."""


@dataclass
class ApiError(Exception):
    status: int
    message: str
    param: str | None = None
    code: str | None = None
    trace: str = ""  # for the server's log alone

    def body(self) -> dict[str, Any]:
        """OpenAI's error object."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status == 429 else kind
        details = {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        return {"error": details}


def internal_error(error: Exception) -> ApiError:
    """Its trace leaves out the error's own words, which may quote the conversation."""
    trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    return ApiError(500, "The server failed on this request. Its log says where.", trace=trace)
