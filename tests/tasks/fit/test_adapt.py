import numpy as np
from tasteflow.tasks.fit.adapt import adapt
from tests.support import fit_data, fitted, histories_of, overall, planted_ratings

from tasteflow.evaluation import Exam
from tasteflow.metrics import HeldOut
from tasteflow.models.families import FAMILIES, Entry
from tasteflow.preferences import shifts_by_aspect
from tasteflow.scale import Scale

SEEN, UNSEEN = planted_ratings()
DATA = fit_data(SEEN)


def adapted(family, unseen=UNSEEN, parts=None, **settings):
    held = histories_of(unseen)
    exam = Exam.of(
        DATA.histories, HeldOut.of(held, held.ratings[:, 0]), DATA.n_items, overall(3), [Scale(1, 5)] * 3, 10
    )
    return adapt(Entry(family, FAMILIES[family].settings(**settings)), DATA, exam, parts or {})[0]


def test_strong_tastes_lower_the_damping_but_a_given_one_stands():
    assert adapted("item-adjusted").settings.damping < 0.2
    assert adapted("item-adjusted", damping=3.0).settings.damping == 3


def test_too_little_evidence_moves_nothing():
    few = UNSEEN.copy()
    few[5:] = np.nan
    assert adapted("item-adjusted", few).settings.damping == 0.5


def test_strength_makes_a_doubled_weight_show():
    parts = {name: fitted(name, DATA) for name in ("ease", "bayes-mf")}
    model = adapted("hybrid", parts=parts).open({}, DATA.n_items, parts)
    assert 0.12 < np.mean(shifts_by_aspect(model, DATA.histories, DATA.item_counts, 10)) < 0.2
