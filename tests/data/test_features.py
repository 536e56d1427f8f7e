import numpy as np
import pytest

from tasteflow.data.features import ItemFeatures
from tasteflow.data.histories import Pairs
from tasteflow.kernels.arrays import entry_rows

RANDOM = np.random.default_rng(0)
TAGS = ["|".join(RANDOM.choice(list("abcdefghij"), RANDOM.integers(4))) for _ in range(60)]


def dense(features):
    matrix = np.zeros((len(features.by_item.starts) - 1, features.n_features))
    matrix[entry_rows(features.by_item.starts), features.by_item.items] = features.by_item.similarities
    return matrix


def likeness_to_first(**attributes):
    matrix = dense(ItemFeatures.of(attributes, len(next(iter(attributes.values())))))
    return matrix @ matrix[0]


def test_lists_words_and_numbers_each_make_items_alike():
    assert likeness_to_first(genres=["A|B", "b | a", "A", "C", None]).round(2).tolist() == [1, 1, 0.49, 0, 0]
    assert (likeness_to_first(name=["Red Ale (2020)", "red lager", "Stout", "stout"]) > 0).tolist() == [1, 1, 0, 0]
    by_abv = likeness_to_first(abv=[f"{4 + step / 10}%" for step in range(80)])
    assert by_abv[1] > by_abv[8] > by_abv[14] > by_abv[40] == 0


def test_a_code_is_no_measure_and_what_all_or_none_share_is_no_feature():
    assert likeness_to_first(brewery_id=["1", "2", "1", "3", "2", "4"]).round(2).tolist() == [1, 0, 1, 0, 0, 0]
    assert ItemFeatures.stored(ItemFeatures.of({"shop": ["x"] * 3, "url": ["a", "b", "c"]}, 3).arrays()) is None


@pytest.mark.parametrize("shared", [False, True])
def test_the_kernels_agree_with_matrices(shared):
    features = ItemFeatures.of({"tags": TAGS}, len(TAGS))
    matrix, random = dense(features), np.random.default_rng(1)
    sources, inputs = Pairs(np.array([0, 5, 5, 12]), random.permutation(60)[:12]), random.normal(1, 1, 12).astype("f4")
    targets = random.integers(60, size=(1 if shared else 3, 9)).astype(np.uint32)
    profiles = np.zeros((3, features.n_features))
    np.add.at(profiles, sources.rows, inputs[:, None] * matrix[sources.items])
    lengths = np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
    expected = np.take_along_axis(profiles @ matrix.T / lengths, np.broadcast_to(targets, (3, 9)), axis=1)
    np.testing.assert_allclose(features.likeness(sources, inputs, targets), expected, atol=1e-5)

    index, main = features.index(np.ones(60), 60), features.profiles(sources, inputs)
    best, _ = index.strongest(main, 60, 4, (sources.starts, sources.items), np.full((3, 1), 59, np.int32))
    sums = (profiles * (profiles >= 0.1 * lengths)) @ matrix.T
    sums[sources.rows, sources.items] = sums[:, 59] = 0
    np.testing.assert_allclose(
        np.where(best < 0, 0, np.take_along_axis(sums, best, 1)), -np.sort(-sums)[:, :4], atol=1e-5
    )


def test_a_rare_word_or_brand_does_not_outweigh_the_other_attributes():
    others = range(3, 900)
    likeness = likeness_to_first(
        name=["Sleeping Enemy", "Sleeping Beauty", "Heat", *map(str, others)],
        brand=["new", "new", "old", *(f"b{each % 40}" for each in others)],
        genre=["Thriller", "Cartoon", "Thriller", *(f"g{each % 8}" if each % 9 else "Thriller" for each in others)],
        style=["dark", "light", "dark", *(f"s{each % 8}" if each % 11 else "dark" for each in others)],
    )
    assert likeness[2] > likeness[1] > 0
