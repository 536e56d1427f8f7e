"""The contract, for every built-in family; and what is asked of them beyond it."""

from dataclasses import fields, replace

import numpy as np
import pytest

from tasteflow.data.histories import NEW_USER
from tasteflow.models.base import Rater
from tasteflow.models.registry import built_in, load_family
from tasteflow.ranking.tiles import all_scores
from tasteflow.testing import DATA, WEIGHTED, ModelContract, RaterContract
from tasteflow.testing.builders import fitted, overall, top

# A small head, so that links outside it count.
SMALL = {"ease": {"head": 100}, "hybrid": {"strength": 5.0}}
FAMILIES = {name: load_family(name) for name in built_in()}
CONTRACTS = {
    name: type(
        name,
        (RaterContract if issubclass(family.model, Rater) else ModelContract,),
        {"family": name, "settings": SMALL.get(name, {})},
    )
    for name, family in FAMILIES.items()
}
globals().update({f"Test_{name}": contract for name, contract in CONTRACTS.items()})


def planted(family):
    return CONTRACTS[family].model()


@pytest.mark.parametrize("family", ["bayes-mf", "mf", "item-adjusted", "item-cosine"])
def test_planted_tastes_are_found(family):
    # The noise is 0.3, and biases alone cannot get below 0.6. Plain cosines of ratings are all near 1.
    assert CONTRACTS[family]().rmse() < (0.99 if family == "item-cosine" else 0.8) * CONTRACTS["bias"]().rmse()


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if family.model.personal])
def test_the_rating_cited_first_counts_for_the_item(family):
    model, user, target = planted(family), DATA.histories.take(np.array([17])), overall(3)
    user = replace(user, users=np.array([NEW_USER]))
    items = top(model, DATA, n=5, users=user).items[0]
    before = all_scores(model.mix(target), user, DATA.n_items)[0]
    losses = []
    for item, shares in zip(items, model.explain(user, items, target), strict=True):
        after = all_scores(model.mix(target), user.where(np.arange(len(shares)) != shares.argmax()), DATA.n_items)[0]
        losses.append(before[item] - after[item] - np.nanmedian(before - after))
    assert np.mean(losses) > 0


def other_value(setting, value):
    if setting.endswith("coefficients"):
        return {"popularity": -1.0}
    if isinstance(value, bool | str):
        return {True: False, False: True, "all": "target", "target": "all", "bayes-mf": "item-adjusted"}[value]
    return 7 if not value else 2 if isinstance(value, int) else value / 3


@pytest.mark.parametrize(
    ("family", "setting"),
    [
        (name, field.name)
        for name, family in FAMILIES.items()
        for field in fields(family.settings)
        if field.name not in ("ranker", "repeat_coefficients", "new_share")  # the last two are in tests/flows
    ],
)
def test_every_setting_changes_the_result(family, setting):
    usual = planted(family)
    other = other_value(setting, getattr(usual.settings, setting))
    changed = fitted(family, DATA, **SMALL.get(family, {}) | {setting: other})

    def answers(model):
        scorer = model.rating_scorer(WEIGHTED) if isinstance(model, Rater) else model.mix(WEIGHTED)
        return np.append(all_scores(scorer, DATA.histories, DATA.n_items), getattr(scorer, "fallback", []))

    assert not np.allclose(answers(usual), answers(changed), atol=1e-5, equal_nan=True)
