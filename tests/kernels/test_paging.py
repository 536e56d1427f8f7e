import numpy as np
import psutil
import pytest

from tasteflow.kernels import paging, partitions
from tasteflow.kernels.graph import Graph


@pytest.fixture(autouse=True)
def _paged(tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "settings", paging.Paging(str(tmp_path), 100))
    monkeypatch.setattr(partitions, "RATINGS_PER_PARTITION", 64)


def test_released_pages_leave_the_process_and_lose_nothing(tmp_path):
    numbers = paging.zeros(25_000_000, np.float32)
    numbers += 7
    before = psutil.Process().memory_info().rss
    paging.release()
    assert psutil.Process().memory_info().rss < before - 0.9 * numbers.nbytes
    assert numbers.min() == numbers.max() == 7
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [0, 3, 64, 1_000])
def test_work_by_partition_gives_what_work_on_the_whole_does(size):
    rows = np.random.default_rng(0).random((size, 3))
    np.testing.assert_array_equal(
        partitions.by_partition(lambda some: some[some[:, 0] > 0.5], rows), rows[rows[:, 0] > 0.5]
    )


@pytest.mark.parametrize("wanted", [slice(0, 20), slice(5, 9), slice(19, 20)])
def test_streamed_links_keep_their_order_and_pass_over_other_sources(wanted):
    random = np.random.default_rng(0)
    sources, values = random.integers(20, size=500, dtype=np.uint32), random.random((500, 3), np.float32)
    blocks = ((sources[each], np.arange(500)[each], values[each]) for each in partitions.even_partitions(500))
    graph = Graph.of_streamed_links(blocks, np.bincount(sources)[wanted], wanted.start)
    order = [at for at in np.argsort(sources, kind="stable") if wanted.start <= sources[at] < wanted.stop]
    np.testing.assert_array_equal(graph.items, order)
    np.testing.assert_array_equal(graph.similarities, values[order])
