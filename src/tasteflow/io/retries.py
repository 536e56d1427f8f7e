"""Trying a source or a destination again."""

from collections.abc import Callable
from typing import Any

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from tasteflow.errors import TransientError


def retrying[Result](work: Callable[[], Result], retries: int, announce: Callable[[str], None]) -> Result:
    """After a TransientError, wait 1, 3, 9... seconds, up to a minute, and try again."""

    def tell(state: Any) -> None:
        announce(f"{state.outcome.exception()} Trying again in {state.upcoming_sleep:g} s.")

    stop, wait = stop_after_attempt(retries + 1), wait_exponential(exp_base=3, max=60)
    return Retrying(
        stop=stop, wait=wait, retry=retry_if_exception_type(TransientError), before_sleep=tell, reraise=True
    )(work)
