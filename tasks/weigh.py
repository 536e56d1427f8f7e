"""Weigh: each rating under the trained weights, for every side of the split."""

from pathlib import Path

import numpy as np

from tasteflow import sql
from tasteflow.data.weights import Mix
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.tasks.runtime.stage import Stage


@Stage
def weigh(out: Path, sides: Artifact, mix: Mix) -> Facts:
    import pyarrow as pa

    from tasteflow.tasks.runtime.database import database_beside

    contents = sides.open()
    with database_beside(out) as (database, _):
        for side in {name.partition("/")[0] for name in sides.files if "/" in name}:
            ratings = pa.FixedSizeListArray.from_arrays(contents.array(f"{side}/ratings").ravel(), len(mix))
            database.register("reviews", pa.table({"ratings": ratings}))
            target = database.execute(sql.text("weigh.sql"), {"mix": list(mix)}).fetchnumpy()["target"]
            save_arrays(out / side, {"target": np.asarray(target)})
    return {}
