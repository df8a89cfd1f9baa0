"""Running statistics of the states that random play reaches, and the scale that they suggest."""

import numpy as np

from rlsuite.core.spaces import Space, get_state_range

# A bound or an offset this many times the observed range would scale the entry's variation down to nothing.
_MAX_RANGE_RATIO = 20


class StateSample:
    def __init__(self) -> None:
        self.count = 0
        self._hashes: set[int] = set()

    def add_states(self, states: np.ndarray) -> None:
        """`states` is [batch, size]."""
        self._hashes.update(hash(state.tobytes()) for state in states)
        states = states.astype(float)
        if not self.count:
            # Sums of offsets from the first state keep their precision where a state has a large mean.
            self._origin = self._low = self._high = states[0]
            self._sums = np.zeros((2, states.shape[1]))
        self._low, self._high = np.minimum(self._low, states.min(0)), np.maximum(self._high, states.max(0))
        offsets = states - self._origin
        self._sums += [offsets.sum(0), np.square(offsets).sum(0)]
        self.count += len(states)

    @property
    def distinct_count(self) -> int:
        return len(self._hashes)

    def get_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's mean and std."""
        mean, mean_square = self._sums / self.count
        return self._origin + mean, np.sqrt(np.maximum(mean_square - mean**2, 0))

    def derive_scaling_options(self, space: Space, has_whole_episodes: bool) -> dict[str, list[float]]:
        """Replace loose bounds of `space` by the observed range of each entry."""
        low, high = self._low, self._high
        declared_center, declared_half_range = get_state_range(space)
        observed_center, observed_half_range = (high + low) / 2, (high - low) / 2
        # The range of a partial episode may be a small part of the true one, as with a countdown.
        is_offset = (observed_half_range > 0) & (np.abs(observed_center) > _MAX_RANGE_RATIO * observed_half_range)
        center = np.where(is_offset & has_whole_episodes, observed_center, 0)
        half_range = np.maximum(high - center, center - low)
        half_range[half_range == 0] = 1
        is_loose = (declared_half_range > _MAX_RANGE_RATIO * half_range) & (declared_half_range > 1)
        if not is_loose.any():
            return {}
        center = np.where(is_loose, center, declared_center)
        options = {"half_range": np.where(is_loose, half_range, declared_half_range).tolist()}
        return options | ({"center": center.tolist()} if center.any() or declared_center.any() else {})
