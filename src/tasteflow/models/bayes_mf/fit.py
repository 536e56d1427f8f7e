"""The fit for `bayes-mf`.

- Sampling is done on independent axes: see axes.py.
- Each user has their own noise level. Without that, the factors are spent on modelling it.
- The prior mean of a user's or an item's values is a regression on who rated what.

The stored model is the mean of the draws, which predicts as well as the mean of their predictions.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor
from tasteflow.models.bayes_mf import BayesSettings
from tasteflow.models.bayes_mf.axes import OnAxes, independent_axes
from tasteflow.models.bayes_mf.gibbs_sampler import GibbsSampler
from tasteflow.models.bias.fit import Biases, fit_biases
from tasteflow.models.shared.factor_fit import factor_arrays, learnt_columns
from tasteflow.models.shared.factors import history_features
from tasteflow.text import progress


def fit(data: TrainingSet, settings: BayesSettings, executor: Executor) -> Arrays:
    """Each prediction is a weighted mean of the sampled model's and the plain biases'."""
    plain, sampled = data.shared(replace(settings, damping=None), lambda: _sample(data, settings, executor))
    trust = (len(data.target) + 1) / (len(data.target) + 1 + (settings.damping or 0))
    damped = {
        "user_biases": trust * sampled["user_biases"] + (1 - trust) * plain.users,
        "item_means": trust * sampled["item_means"] + (1 - trust) * plain.arrays()["item_means"],
        "item_factors": trust * sampled["item_factors"],
    }
    # Someone who has not rated yet is a typical user. The prior would take them for the least active one imaginable.
    states, lengths = np.hstack([sampled["user_factors"], damped["user_biases"]]), data.histories.lengths
    visitor = np.average(states, axis=0, weights=np.minimum(lengths, 1) + 1e-9)
    return factor_arrays(**sampled | damped, visitor_state=visitor)


def _sample(data: TrainingSet, settings: BayesSettings, executor: Executor) -> tuple[Biases, Arrays]:
    users, columns = learnt_columns(data, settings)
    plain = fit_biases(users, data.item_counts)
    inward = independent_axes(users, plain)
    sampler = GibbsSampler(OnAxes(data, settings, plain.mean, inward), width=(settings.factors + 4) // 4 * 4)
    burn_in, errors = settings.sweeps // 5, []
    for sweep in range(settings.sweeps):
        share = 1 / (settings.sweeps - burn_in) if sweep >= burn_in else 0
        errors.append(sampler.sweep(executor, sweep, share))
        progress.advance(sweep + 1, settings.sweeps)

    means, outward, k = sampler.means, np.linalg.inv(inward), sampler.width - 1
    unknown_item = history_features(np.zeros(1, int), np.zeros((1, sampler.embedding.shape[1]))) @ means["item_weights"]
    rows = np.vstack([means["items"], unknown_item.reshape(1, k + 1, -1)], dtype=np.float32)
    items = (rows.reshape(-1, len(outward)) @ outward.astype(np.float32)).reshape(rows.shape).swapaxes(1, 2)
    state_inward = block_diag(np.eye(k), inward)
    return plain, {
        "user_factors": means["users"][:, :k],
        "user_biases": means["users"][:, k:] @ outward,
        "item_factors": items[:, :, :k],
        "item_means": items[:, :, k] + plain.mean,
        "columns": columns,
        "noise_precision": inward * means["axis_precision"] @ inward.T,
        "prior_precision": state_inward @ means["user_prior"] @ state_inward.T,
        "prior_per_rating": np.zeros_like(state_inward),
        "embedding": sampler.embedding,
        "prior_weights": means["user_weights"] @ np.linalg.inv(state_inward),
        "training_error": np.sqrt((np.array(errors) @ outward**2).mean(axis=1)),
    }
