import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasteflow import InputError
from tasteflow.data.weights import Target

ASPECTS = ["aroma", "palate", "taste"]


@given(st.lists(st.floats(0.01, 50), min_size=3, max_size=3), st.lists(st.floats(1, 5), min_size=4, max_size=4))
def test_each_blend_follows_its_formula(weights, ratings):
    overall, weighted, total = ratings[0], np.dot(weights, ratings[1:]), sum(weights)
    expected = {
        "half": overall / 2 + weighted / (2 * total),
        "pooled": (2 * overall + weighted) / (2 + total),
        "aspects": weighted / total,
    }
    for blend, rating in expected.items():
        mix = Target.of(dict(zip(ASPECTS, weights, strict=True)), blend, ASPECTS).mix
        assert np.dot(mix, ratings) == pytest.approx(rating)


def test_no_weights_is_the_overall_rating_and_not_all_ones():
    assert Target.of(None, "half", ASPECTS).mix == (1, 0, 0, 0)
    assert Target.of("aroma=1", "half", ASPECTS).mix == pytest.approx((1 / 2, 1 / 6, 1 / 6, 1 / 6))


def test_text_and_mapping_agree():
    assert Target.of(" Aroma = 2, taste=0,", "half", ASPECTS) == Target.of({"aroma": 2, "taste": 0}, "half", ASPECTS)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("arom=2", "Unknown aspect 'arom'. Nearest: 'aroma'"),
        ("aroma=-1", "must be from 0"),
        ("aroma=nan", "Cannot read 'aroma=nan'"),
        ("aroma=inf", "Cannot read"),
        ("aroma", "Cannot read 'aroma'"),
        ("2,1,1", "name=number"),
        ("aroma=1,aroma=2", "twice"),
        ("aroma=0,palate=0,taste=0", "all zero"),
    ],
)
def test_bad_weights_are_explained(weights, message):
    with pytest.raises(InputError, match=message):
        Target.of(weights, "half", ASPECTS)


def test_weights_need_aspects():
    with pytest.raises(InputError, match="has none"):
        Target.of("aroma=2", "half", [])
