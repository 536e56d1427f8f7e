from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.kernels.arrays import starts_of
from tasteflow.ranking.limits import Caps, rank_within
from tasteflow.ranking.top_n import NO_ITEM, Lists


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 3), st.sampled_from([0.02, 0.5, 1.0]))
def test_lists_are_the_first_items_that_fit_however_deep_those_are(seed, n, most, share):
    random, n_users, n_items = np.random.default_rng(seed), 5, 300
    orders = np.array([random.permutation(n_items) for _ in range(n_users)], np.int32)
    groups = [random.choice(4, random.choice(3, p=[0.01, 0.7, 0.29]), replace=False) for _ in range(n_items)]
    caps = Caps(starts_of(np.array([len(each) for each in groups])), np.concatenate(groups), np.full(4, most))
    wanted = random.random((n_users, n_items)) < share

    lists = rank_within(
        lambda rows, depth: Lists(orders[rows, :depth], np.zeros((len(rows), depth), np.float32)),
        lambda rows, ranked: caps.within(ranked.items, wanted[rows[:, None], ranked.items]),
        n_users,
        n,
        n_items,
    )

    for user, order in enumerate(orders):
        expected, used = [], Counter()
        for item in order:
            if wanted[user, item] and all(used[group] < most for group in groups[item]):
                expected.append(item)
                used.update(groups[item])
        assert lists.items[user].tolist() == (expected + [NO_ITEM] * n)[:n]
