import subprocess
import sys

import tasteflow
from tasteflow.store.retention import collect_garbage
from tasteflow.store.versions import Store
from tests.support import computed


def test_gc_keeps_what_is_needed_and_nothing_else(train, reviews):
    anchor, old, target, current = (train(reviews[: 5_700 + 100 * day], models="bias")["version"] for day in range(4))
    store, opened = Store(".tasteflow"), tasteflow.Recommender.open(version=old)
    for name in ("scratch/tasteflow-experiments", "scratch/tasteflow-notebook", "artifacts/mine"):
        (store.root / name).mkdir()
    killed = "from tasteflow.store.files import *; import sys\nwith scratch_folder(Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", killed, store.scratch], check=True)
    assert len(list(store.scratch.iterdir())) == 3

    with store.locked("running", shared=True):
        assert collect_garbage(store, 0, 30) is None
    removed = collect_garbage(store, 0, 30)
    assert removed.versions == [old]
    assert removed.bytes > 0
    assert set(store.version_ids()) == {anchor, target, current}
    needed = {name for manifest in store.manifests() for name in manifest.artifacts.values()}
    assert {path.name for path in store.artifacts.iterdir()} == needed | {"mine"}
    assert {path.name for path in store.scratch.iterdir()} == {"tasteflow-experiments", "tasteflow-notebook"}

    assert len(opened.recommend("generated-3")) == 10
    assert computed(train(reviews, models="bias")) == set()
    assert tasteflow.rollback()["version"] == target
