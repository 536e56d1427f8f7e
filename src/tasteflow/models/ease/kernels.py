"""The kernels that score with `ease`. An item outside the head has the place len(weights)."""

import numpy as np

from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.jit import kernel


@kernel
def head_sums(
    starts: Ints,
    rated: Ints,
    inputs: Floats,
    places: Ints,
    weights: Floats,
    link_starts: Ints,
    link_places: Ints,
    links: Floats,
    tail: np.float32,
) -> Floats:
    sums = np.zeros((len(starts) - 1, len(weights)), np.float32)
    for user in range(len(sums)):
        row = sums[user]
        for at in range(starts[user], starts[user + 1]):
            item, given = rated[at], inputs[at]
            if places[item] < len(weights):
                own, least = weights[places[item]], np.float32(0 if given < 0 else -np.inf)
                for place in range(len(row)):
                    row[place] += given * (own[place] if own[place] > least else least)
            else:
                near, strengths = link_places[link_starts[item] : link_starts[item + 1]], links[link_starts[item] :]
                for j in range(len(near)):
                    row[near[j]] += tail * given * strengths[j]
    return sums


@kernel
def sums_among(
    starts: Ints,
    sources: Ints,
    inputs: Floats,
    targets: Ints,
    places: Ints,
    weights: Floats,
    head_starts: Ints,
    head_places: Ints,
    head_links: Floats,
    tail_starts: Ints,
    tail_items: Ints,
    tail_links: Floats,
    tail: np.float32,
) -> Floats:
    (n_rows, width), n_layers, size = targets.shape, inputs.shape[1], len(weights)
    sums = np.zeros((n_layers + 1, n_rows, width), np.float32)
    # Each target's column, by item and by place in the head. Any other has the spare column, `width`.
    by_item, by_place = np.full(len(places), width, np.uint16), np.full(size + 1, width, np.uint16)
    own_places, in_head = np.empty(width, np.uint32), np.empty(width, np.float32)
    line = np.empty(width + 1, np.float32)
    for row in range(n_rows):
        beyond_head = False
        for column in range(width - 1, -1, -1):
            place = places[targets[row, column]]
            by_item[targets[row, column]] = by_place[place] = column
            own_places[column], in_head[column] = place % size, place < size
            beyond_head |= place == size
        for at in range(starts[row], starts[row + 1]):
            source = sources[at]
            if places[source] < size:
                own = weights[places[source]]
                for column in range(width):
                    line[column] = own[own_places[column]] * in_head[column]
            else:
                line[:] = 0
                for link in range(np.uint64(head_starts[source]), np.uint64(head_starts[source + 1])):
                    line[by_place[head_places[link]]] = tail * head_links[link]
            if beyond_head:
                for link in range(np.uint64(tail_starts[source]), np.uint64(tail_starts[source + 1])):
                    line[by_item[tail_items[link]]] = tail * tail_links[link]
            for layer in range(n_layers):
                given, total = inputs[at, layer], sums[layer, row]
                for column in range(width if given else 0):
                    total[column] += given * line[column]
            given, total = inputs[at, 0], sums[n_layers, row]
            for column in range(width):
                total[column] += given * (line[column] * line[column] if line[column] > 0 else np.float32(0))
        for target in targets[row]:
            by_item[target] = by_place[places[target]] = width
    return sums
