"""What the factor models' fits share: the columns that they learn, and the arrays that they store."""

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.models.shared.factors import FactorSettings


def learnt_columns(data: TrainingSet, settings: FactorSettings) -> tuple[Histories, Floats]:
    """The ratings to learn, and the matrix that makes them from a user's rating columns."""
    users = data.histories
    if settings.columns == "all":
        return users, np.eye(users.ratings.shape[1])
    return Histories(users.starts, users.items, data.target[:, None], users.users), np.array(data.mix)[:, None]


def factor_arrays(user_factors: Floats, user_biases: Floats, item_factors: Floats, **others: Floats) -> Arrays:
    """The arrays that `Factors` reads. The item arrays include the unknown item's row."""
    arrays = others | {
        "user_states": np.hstack([user_factors, user_biases]),
        "item_factors": item_factors,
        "item_norms": np.sqrt(np.einsum("ick,ick->ic", item_factors, item_factors)),
        "reach": np.array([np.linalg.norm(user_factors, axis=1).mean()]),
    }
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
