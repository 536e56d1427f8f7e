"""What became of one version's ratings in a later one: which are still there, and which left a sliding window."""

import numpy as np

from tasteflow.comparison.sample import samples_of
from tasteflow.data.histories import Histories, pair_keys
from tasteflow.data.times import DAY
from tasteflow.kernels.arrays import Floats, Ints, Mask, find_sorted
from tasteflow.kernels.lazy import lazy_property
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version

MOST_ROWS_PER_USER = 200
"""So that one bot can neither hide a fault nor cause a hold."""

_WINDOW_PACE = 1.5
"""How much faster than its end a window's start may advance, in time or in rows, as ratings arrive unevenly."""
_STRAY_TIMES = 10
"""Passed over at each end of the data, so that a few wrong dates do not move the window."""


def row_weights(histories: Histories) -> Floats:
    return np.repeat(np.minimum(1, MOST_ROWS_PER_USER / np.maximum(histories.lengths, 1)), histories.lengths)


class Overlap:
    """Each mask has an entry for each of the older version's ratings. `old` and `new` may be samples."""

    def __init__(self, old: Version, new: Version) -> None:
        self.share, (old, new) = samples_of(old, new)
        self.old, self.new = old, new
        # The newer version's dense IDs. The extra last place is for users and items that only a test file had.
        self.users = np.append(new.users.exact(old.users.texts), UNKNOWN)
        self.items = np.append(new.items.exact(old.items.texts), UNKNOWN)
        self.keys = self.keys_in_new(old.rated)
        self._places, self._present = find_sorted(new.rated.pairs.keys, self.keys)
        self.kept = self._present.copy()
        # A rating that has gone is lost, even if its purchase is still there.
        self.kept[self._present] = (
            (old.rated.is_event[self._present]) | ~new.rated.is_event[self._places[self._present]]
        )
        self.still_rated = self.kept & ~old.rated.is_event
        self.weights = row_weights(old.rated)
        self.columns = [name for name in old.manifest.columns if name in new.manifest.columns]

    @property
    def scope(self) -> str:
        """To follow any figure."""
        return "" if self.share == 1 else f", in a sample of {100 * self.share:.2g}% of the users"

    def keys_in_new(self, old: Histories) -> Ints:
        """Of the older version's pairs, in the newer one's IDs; negative where it lacks the user or the item."""
        return pair_keys(self.users[np.minimum(old.rows, len(self.users) - 1)], self.items[old.items])

    def kept_ratings(self, column: str) -> tuple[Floats, Floats]:
        """The old and the new value of each rating that is `still_rated`, both on the older version's model scale."""
        old, new = self.old.manifest, self.new.manifest
        was, now = old.columns.index(column), new.columns.index(column)
        given = new.scales[now].to_user(self.new.rated.ratings[self._places[self.still_rated], now])
        return self.old.rated.ratings[self.still_rated, was], old.scales[was].to_model(given)

    @lazy_property
    def added(self) -> Mask:
        """For each of the newer version's ratings."""
        added = np.ones(len(self.new.rated.items), np.bool_)
        added[self._places[self._present]] = False
        return added

    @lazy_property
    def expired(self) -> Mask:
        """Gone because they are older than a window which advances steadily."""
        older = self.old.last_times < (-np.inf if self.kept.all() else self._window_start())
        # Where the rows are mostly still there, it is their times that moved, as when each export stamps them anew.
        is_window = self.kept[older].sum() < older.sum() / 2
        expired: Mask = older & ~self.kept & is_window
        return expired

    def _window_start(self) -> float:
        """Where the new data starts, but no later than the advance of its end accounts for."""
        # A time after `newest` is in the future, and so is a slip.
        old, new = (
            np.sort(each.times[each.times <= (each.manifest.data["newest"] or 0)]) for each in (self.old, self.new)
        )
        if not len(old) or not len(new):
            return -np.inf
        stray = min(_STRAY_TIMES, len(old) // 100, len(new) // 100)
        old_end, new_end = old[-1 - stray], new[-1 - stray]
        added = self.new.times[self.added]
        arrived = np.count_nonzero((added > old_end) & (added <= new[-1]))
        by_time = old[stray] + _WINDOW_PACE * (new_end - old_end) + DAY if new_end > old_end else -np.inf
        by_rows = old[min(int(_WINDOW_PACE * arrived), len(old) - 1)]
        return float(min(new[stray], max(by_time, by_rows)))
