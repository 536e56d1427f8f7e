"""The columns' noise is correlated, so sampling is done on axes along which it is not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from tasteflow.data.histories import Histories, Partition
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Floats
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.partitions import concatenated
from tasteflow.models.bias.fit import Biases
from tasteflow.models.shared.factor_fit import learnt_columns
from tasteflow.models.shared.factors import FactorSettings

LEAST_NOISE = 0.01


def independent_axes(users: Histories, biases: Biases) -> Floats:
    """Along them the noise has variance 1 and is uncorrelated, and so are the items' biases."""
    item_means, scatter = (biases.items + biases.mean).astype(np.float32), np.zeros((len(biases.mean),) * 2)
    for part, rows, _ in users.partitions():
        residuals = part.ratings - item_means.take(part.items, axis=0)
        residuals -= np.repeat(biases.users[rows].astype(np.float32), part.lengths, axis=0)
        scatter += residuals.T @ residuals
    noise = scatter / max(len(users.items), 1)
    axes: Floats = eigh(biases.items.T @ biases.items, noise + LEAST_NOISE * np.eye(len(noise)))[1]
    return np.where(np.arange(1, len(axes) + 1) @ axes < 0, -axes, axes)


@dataclass(frozen=True)
class OnAxes:
    """Reads some users' or some items' ratings along the axes. A link's values are one rating's."""

    data: TrainingSet
    settings: FactorSettings
    mean: Floats
    axes: Floats

    def _partitions(self, users: slice) -> Iterator[tuple[Partition, Floats]]:
        """Each is turned whole, as BLAS might round a piece of it otherwise."""
        for part in learnt_columns(self.data, self.settings)[0].partitions():
            if part.rows.start < users.stop and users.start < part.rows.stop:
                yield part, (part.users.ratings - self.mean.astype(np.float32)) @ self.axes.astype(np.float32)

    def by_user(self, rows: slice) -> Graph:
        users, _, wanted = self.data.histories.partition(rows)
        ratings = concatenated(
            values[max(wanted.start - part.entries.start, 0) : wanted.stop - part.entries.start]
            for part, values in self._partitions(rows)
        )
        return Graph(users.starts, users.items, ratings)

    def by_item(self, rows: slice) -> Graph:
        everyone = self._partitions(slice(0, len(self.data.histories)))
        links = ((part.users.items, part.raters, values) for part, values in everyone)
        return Graph.of_streamed_links(links, self.data.item_counts[rows], rows.start)
