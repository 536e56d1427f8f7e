"""Data of many partitions, with every array paged, gives what the same data gives in one piece."""

import numpy as np
import pytest

from tasteflow.kernels import paging, partitions
from tasteflow.store.versions import Store
from tests.support import aisles, checksums, fashions, purchases

FEW_SWEEPS = {"model": {"bayes-mf": {"sweeps": 4}}}
CASES = {
    "by hash, with a test file": lambda reviews: (reviews[:5_500], {"test": reviews[5_000:], **FEW_SWEEPS}),
    "by time": lambda _: (fashions(), FEW_SWEEPS),
    "events, by last": lambda _: (purchases(), {"items": aisles(), "split": {"by": "last"}}),
}


@pytest.mark.parametrize("case", CASES)
def test_partitions_change_no_more_than_rounding(train, reviews, tmp_path, monkeypatch, case):
    source, settings = CASES[case](reviews)
    whole = train(source, "whole", **settings)
    monkeypatch.setattr(partitions, "RATINGS_PER_PARTITION", 700)
    monkeypatch.setattr(paging, "settings", paging.Paging(str(tmp_path), 4_000))
    parted = train(source, "parted", **settings)

    assert parted["data"]["split"] == whole["data"]["split"]
    for stage in ("reindex", "weigh"):
        assert checksums("parted", stage) == checksums("whole", stage)
    for stage in [f"fit:{name}:served" for name in whole["metrics"]]:
        ours, theirs = (
            store.artifact(store.manifest(), stage).open().arrays() for store in map(Store, ("parted", "whole"))
        )
        for name, expected in theirs.items():
            np.testing.assert_allclose(ours[name], expected, rtol=1e-3, atol=1e-3, err_msg=f"{name} in {stage}")
