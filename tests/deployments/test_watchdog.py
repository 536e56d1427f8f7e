"""A run can be stopped wherever the signal finds it."""

import signal
import time

import pytest

from tasteflow.deployments.watchdog import interrupted_if_server_lost


def test_an_interruption_that_lands_in_a_finaliser_is_not_lost(prefect_server):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGUSR2)

    with pytest.raises(KeyboardInterrupt), interrupted_if_server_lost():
        Interrupted()
        time.sleep(30)
