import numpy as np

from tasteflow.data.scale import Scale
from tasteflow.evaluation.adapting import adapt
from tasteflow.evaluation.evaluator import EvaluationSet
from tasteflow.evaluation.metrics import HeldOut
from tasteflow.models.registry import Entry, load_family
from tasteflow.ranking.shifts import shifts_by_aspect
from tasteflow.ranking.top_n import by_popularity
from tasteflow.tasks.fit import fit_arrays
from tasteflow.testing.builders import fitted, histories_of, overall, planted_ratings, training_set

SEEN, UNSEEN = planted_ratings()
DATA = training_set(SEEN)


def adapted(family, unseen=UNSEEN, parts=None, **settings):
    held = histories_of(unseen)
    fallback, scales = by_popularity(DATA.item_counts), [Scale(1, 5)] * 3
    eval_set = EvaluationSet.of(DATA.histories, HeldOut.of(held, held.ratings[:, 0]), fallback, overall(3), scales, 10)
    entry = Entry(family, load_family(family).settings(**settings))
    return adapt(entry, DATA, eval_set, parts or {}, None, fit_arrays)[0]


def test_strong_tastes_lower_the_damping_but_a_given_one_stands():
    assert adapted("item-adjusted").settings.damping < 0.2
    assert adapted("item-adjusted", damping=3.0).settings.damping == 3


def test_too_little_evidence_moves_nothing():
    few = UNSEEN.copy()
    few[5:] = np.nan
    assert adapted("item-adjusted", few).settings.damping == 0.5


def test_strength_makes_a_doubled_weight_show():
    parts = {name: fitted(name, DATA) for name in ("ease", "bayes-mf")}
    model = adapted("hybrid", parts=parts).open(fitted("hybrid", DATA).arrays, DATA.n_items, parts)
    assert 0.12 < np.mean(shifts_by_aspect(model.mix, DATA.histories, DATA.item_counts, 10)) < 0.2
