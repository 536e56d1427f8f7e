import time
from concurrent.futures import ThreadPoolExecutor

from tasteflow.kernels.lazy import lazy_property


def test_threads_that_ask_at_once_share_one_value():
    class Model:
        @lazy_property
        def index(self):
            time.sleep(0.05)
            return object()

    model = Model()
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: model.index, range(4)))) == 1
    assert Model().index is not model.index
