"""`hybrid`: a shortlist of candidates, put in order by a blend of signals that is learnt from what people did next.

shortlist.py picks the candidates, signals.py describes them, blend.py learns how much each signal counts, and
model.py scores with that.
"""

from tasteflow.models.base import Family
from tasteflow.models.hybrid import revision_1
from tasteflow.models.hybrid.model import Hybrid
from tasteflow.models.hybrid.revision_2 import WithoutLeads
from tasteflow.models.hybrid.settings import HybridSettings

_EARLIER = (revision_1.FAMILY, Family(HybridSettings, WithoutLeads, fit=""))
FAMILY = Family(
    HybridSettings, Hybrid, f"{__name__}.fit:fit", "factorise", preference=10, uses_features=True, earlier=_EARLIER
)
