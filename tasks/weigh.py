"""Weigh: each rating under the trained weights, for every side of the split."""

from pathlib import Path

import numpy as np

from tasteflow import sql
from tasteflow.data.weights import Mix
from tasteflow.kernels.arrays import Floats
from tasteflow.kernels.partitions import by_partition
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.tasks.runtime.stage import Stage


@Stage
def weigh(out: Path, sides: Artifact, mix: Mix) -> Facts:
    import pyarrow as pa

    from tasteflow.tasks.runtime.database import database_beside

    contents = sides.open()
    with database_beside(out) as (database, _):

        def weighted(rows: Floats) -> Floats:
            database.register(
                "reviews", pa.table({"ratings": pa.FixedSizeListArray.from_arrays(rows.ravel(), len(mix))})
            )
            return np.asarray(database.execute(sql.text("weigh.sql"), {"mix": list(mix)}).fetchnumpy()["target"])

        for side in {name.partition("/")[0] for name in sides.files if "/" in name}:
            save_arrays(out / side, {"target": by_partition(weighted, contents.array(f"{side}/ratings"))})
    return {}
