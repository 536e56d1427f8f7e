import pytest

from tasteflow import InputError
from tasteflow.data.synthetic import generate
from tests.support import ITEM, USER


@pytest.mark.parametrize(("reviews", "users", "items"), [(20_000, 2_000, 4_000), (1_000, 100, 20), (2, 2, 2)])
def test_the_shape_is_exact_and_no_pair_repeats(reviews, users, items):
    frame = generate(reviews, users, items)
    assert (len(frame), frame[USER].nunique(), frame[ITEM].nunique()) == (reviews, users, items)
    assert not frame.duplicated([USER, ITEM]).any()


def test_it_is_seeded_long_tailed_and_labelled():
    frame = generate(20_000, 2_000, 4_000, seed=3)
    assert frame.equals(generate(20_000, 2_000, 4_000, seed=3))
    assert not frame.equals(generate(20_000, 2_000, 4_000, seed=4))
    for column in (USER, ITEM):
        assert frame[column].value_counts().max() > 20 * frame[column].value_counts().median()
    assert frame[USER].str.startswith("generated").all()
    assert frame["beer_name"].str.startswith("Generated").all()


def test_an_impossible_shape_is_refused():
    with pytest.raises(InputError, match="Cannot generate"):
        generate(100, 5, 5)
