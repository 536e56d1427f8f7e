"""Runs that finish their work and then fail, so that a person hears of them."""

import logging
from typing import Any

from prefect import State
from prefect.states import Failed


class Alarm(Exception):
    """The result of such a run. Prefect wants an exception in a failed state."""

    def __init__(self, message: str, summary: dict[str, Any]) -> None:
        super().__init__(message)
        self.summary = summary


def alarm(name: str, message: str, summary: dict[str, Any]) -> State[Any]:
    # A deployed run raises its result and logs a traceback for it, which would bury the message.
    logging.getLogger("prefect.flow_runs").addFilter(_is_no_alarm)
    return Failed(name=name, message=message, data=Alarm(message, summary))


def _is_no_alarm(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], Alarm))
