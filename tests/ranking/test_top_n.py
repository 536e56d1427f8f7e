import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.models.shared.linear import LinearScorer
from tasteflow.ranking.tiles import Tile
from tasteflow.ranking.top_n import NO_ITEM, rank
from tasteflow.testing.builders import histories_of, random_ratings


class Given:
    """Scores from a matrix, in tiles of shuffled items."""

    def __init__(self, scores, random):
        self.scores, self.order = scores, random.permutation(scores.shape[1]).astype(np.uint32)

    def tiles(self, users, floors):
        for items in np.array_split(self.order, 3):
            yield Tile(np.arange(len(users)), items[None], np.ascontiguousarray(self.scores[:, items]))


def plain_list(scores, rated, allowed, fallback, n):
    open_items = [item for item in range(len(scores)) if allowed[item] and not rated[item]]
    scored = [item for item in open_items if rated.any() and not np.isnan(scores[item])]
    best = sorted(scored, key=lambda item: (-scores[item], item))
    return (best + [item for item in fallback if item in open_items and item not in best])[:n], len(best[:n])


@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(1, 30), st.sampled_from([0.0, 0.3, 0.95]))
def test_rank_equals_a_plain_sort(seed, n_items, n, density):
    random = np.random.default_rng(seed)
    dense = random_ratings(seed, 6, n_items, density=density)
    scores = random.integers(0, 9, (6, n_items)).astype(np.float32)  # few values, so many ties
    scores[random.random(scores.shape) < random.random()] = np.nan
    allowed, fallback = random.random(n_items) < 0.8, random.permutation(n_items).astype(np.uint32)
    lists = rank(Given(scores, random), histories_of(dense), n, fallback, allowed=allowed)
    for user in range(6):
        expected, scored = plain_list(scores[user], ~np.isnan(dense[user, :, 0]), allowed, fallback, n)
        assert lists.items[user].tolist() == expected + [NO_ITEM] * (min(n, n_items) - len(expected))
        assert lists.scores[user, :scored].tolist() == scores[user, expected[:scored]].tolist()
        assert np.isnan(lists.scores[user, scored:]).all()


@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.05, 1.0]), st.sampled_from([0.01, 1.0, 30.0]))
def test_pruning_never_changes_a_list(seed, offset_size, reach):
    random = np.random.default_rng(seed)
    n_users, n_items = 12, 1500
    offsets = (offset_size * random.normal(size=n_items)).astype(np.float32)
    items = (random.normal(size=(n_items, 4)) * random.lognormal(-2, 1, (n_items, 1))).astype(np.float32)
    vectors = (random.normal(size=(n_users, 4)) * random.lognormal(0, 1, (n_users, 1))).astype(np.float32)
    biases = random.normal(size=n_users).astype(np.float32)
    users = histories_of(random_ratings(seed, n_users, n_items, density=0.1))
    scorer = LinearScorer(offsets, np.linalg.norm(items, axis=1), items.__getitem__, lambda _: (biases, vectors), reach)
    scores = vectors @ items.T + offsets + biases[:, None]
    scores[users.rows, users.items] = -np.inf
    lists = rank(scorer, users, 10, np.arange(n_items, dtype=np.uint32))
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], atol=1e-4, rtol=1e-5)
