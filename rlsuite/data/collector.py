"""The one loop that steps a batched environment with a policy. It imports no torch, so rules and checks are cheap."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rlsuite.core.spaces import find_empty_masks, get_action_mask
from rlsuite.core.types import ArrayTree, PolicyFunction, PolicyState, State
from rlsuite.envs.batched import BatchedEnv
from rlsuite.errors import InputError

type EpisodeStats = dict[str, np.ndarray]
"""One entry per episode: `return`, `length`, the environment's `episode_metrics`, and the numbers in a third-party
environment's last `info`, which are NaN in episodes that lack them."""

_RESERVED_NAMES = frozenset(["return", "return_min", "return_max", "length", "record", "animation"])
"""What a trial logs about episodes itself. An `info` entry with such a name becomes `info/NAME`."""


@dataclass(slots=True)
class TransitionBatch:
    """One step of every environment. All arrays are [env, ...]."""

    observations: ArrayTree
    actions: ArrayTree
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    next_observations: ArrayTree
    """Where an episode ended, its final observation and not the next episode's first."""
    info: dict[str, np.ndarray]
    active_mask: np.ndarray
    """The environments for which this step was part of an episode."""

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated


class RolloutCollector:
    """It owns the current observations, the policy's state and each episode's return."""

    def __init__(self, env: BatchedEnv, seed: int) -> None:
        self.env = env
        self.observations, _ = env.reset(seed=seed)
        self.policy_state: PolicyState = None
        self.frames: ArrayTree | None = None
        """Under `frame_stack`, the stacked observations of the last step that a `Rollout` took."""
        self.active_mask = np.ones(env.num_envs, bool)
        """The environments that are in an episode."""
        self.returns = np.zeros(env.num_envs)
        self.lengths = np.zeros(env.num_envs, np.int64)
        """These two describe each environment's current episode, or its last one until it is reset."""
        self.counts = Counter(env_steps=0, illegal_actions=0, step_limit_episodes=0)
        self._group_size, self._step_limit, self._is_builtin = 1, env.step_limit, env.is_builtin
        self._episode_stats: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._episode_count = 0
        self._info_numbers: defaultdict[str, dict[int, float]] = defaultdict(dict)
        """By name, and then by the index among the `_episode_count` episodes since `pop_episode_stats`."""

    def collect_steps(self, policy: PolicyFunction, step_count: int) -> Iterator[TransitionBatch]:
        """Take `step_count` steps in every environment, and start a new episode wherever one ends."""
        for _ in range(step_count):
            step = self._take_step(policy)
            self.reset_finished_envs()
            yield step

    def finish_episodes(self, policy: PolicyFunction) -> Iterator[TransitionBatch]:
        """Step until every environment's current episode has ended."""
        while np.count_nonzero(self.active_mask):
            yield self._take_step(policy)

    def reset_all_envs(self, group_size: int = 1) -> None:
        """Reset all environments. Each block of `group_size` consecutive environments gets the same instance.

        Unfinished episodes are not recorded. Groups share an instance again whenever all episodes end together.
        """
        self._group_size = group_size
        self.reset_with(lambda: self.env.restart_in_groups(group_size))

    def reset_with(self, restart_envs: Callable[[], None]) -> None:
        """Begin episodes from the states into which `restart_envs` puts all environments."""
        restart_envs()
        self.observations, self.active_mask = self.env.observe(), np.ones_like(self.active_mask)
        self.returns[:] = self.lengths[:] = 0

    def reset_finished_envs(self) -> None:
        # Here and below, counting is several times faster than `any` and `all` on arrays this small.
        active_count = np.count_nonzero(self.active_mask)
        if self._group_size > 1 and not active_count:
            self.reset_all_envs(self._group_size)
        elif active_count < self.env.num_envs:
            reset_mask = ~self.active_mask
            self.observations, _ = self.env.reset(options={"reset_mask": reset_mask})
            pending_mask = self.env.pending_reset_mask
            self.active_mask = np.ones_like(reset_mask) if pending_mask is None else ~pending_mask
            self.returns[reset_mask] = self.lengths[reset_mask] = 0

    def record_whole_episodes(self, returns: np.ndarray, length: int) -> None:
        """Count an episode of `length` steps in each environment, which has run elsewhere and now needs a reset."""
        self.returns[:], self.lengths[:], self.active_mask = returns, length, np.zeros_like(self.active_mask)
        self.counts["env_steps"] += length * len(returns)
        self._episode_count += len(returns)
        for name, array in {"return": self.returns, "length": self.lengths}.items():
            self._episode_stats[name].append(array.copy())

    def pop_episode_stats(self) -> EpisodeStats:
        """Return the episodes that ended since the last call, in the order in which they ended."""
        stats, self._episode_stats = self._episode_stats, defaultdict(list)
        columns = {name: np.concatenate(arrays) for name, arrays in stats.items()}
        # RLlib's summary of `NAME` overwrites a metric `NAME_mean` unless that comes first.
        for name, values in sorted(self._info_numbers.items(), reverse=True):
            column = columns[f"info/{name}" if name in _RESERVED_NAMES else name] = np.full(self._episode_count, np.nan)
            column[list(values)] = list(values.values())
        self._episode_count = 0
        self._info_numbers.clear()
        return columns

    def get_state(self) -> State:
        """Return the episodes in progress, apart from `policy_state`. The environment must be a built-in one."""
        arrays = {"active_mask": self.active_mask, "returns": self.returns, "lengths": self.lengths}
        return {"env": self.env.get_state(), "group_size": self._group_size, **arrays}

    def set_state(self, state: State) -> bool:
        """Continue the episodes in `state`. Return False, with nothing changed, if it does not fit the environment."""
        if not self.env.set_state(state["env"]):
            return False
        self.observations, self._group_size = self.env.observe(), state["group_size"]
        self.active_mask, self.returns, self.lengths = (
            np.array(state[name]) for name in ("active_mask", "returns", "lengths")
        )
        return True

    def _take_step(self, policy: PolicyFunction) -> TransitionBatch:
        observations, active_mask = self.observations, self.active_mask
        self._validate_finite("an observation", observations, active_mask)
        actions, self.policy_state = policy(observations, self.policy_state, self.lengths == 0)
        self.observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._validate_finite("a reward", rewards, active_mask)
        if (active_count := int(np.count_nonzero(active_mask))) == len(active_mask):
            # The usual case needs no masks, which cost several times as much.
            self.returns += rewards
            self.lengths += 1
        else:
            np.add(self.returns, rewards, out=self.returns, where=active_mask)
            self.lengths += active_mask
        if self._step_limit and np.count_nonzero(at_limit := self.lengths >= self._step_limit):
            truncated = truncated | at_limit
            self.counts["step_limit_episodes"] += int(np.count_nonzero(at_limit & active_mask & ~terminated))
        self.counts["env_steps"] += active_count
        if "illegal_action" in info:
            self.counts["illegal_actions"] += int(np.count_nonzero(info["illegal_action"] & active_mask))
        if ended_count := int(np.count_nonzero(ended_mask := active_mask & (terminated | truncated))):
            # No action is chosen from a final observation, but the critic still reads it.
            self._validate_finite("an observation", self.observations, ended_mask)
            self.active_mask = active_mask & ~ended_mask
            metrics = {name: info[name] for name in self.env.episode_metrics}
            for name, array in {"return": self.returns, "length": self.lengths, **metrics}.items():
                self._episode_stats[name].append(array[ended_mask])
            for episode_index, numbers in enumerate(self.env.get_info_numbers(ended_mask), self._episode_count):
                for name, value in numbers.items():
                    self._info_numbers[name][episode_index] = value
            self._episode_count += ended_count
        mask = get_action_mask(self.observations)
        if mask is not None and np.count_nonzero(
            self.active_mask & find_empty_masks(self.env.single_action_space, mask)
        ):
            raise InputError(
                f"{self.env.name} gave an empty action mask in mid-episode; it must allow an action or end the episode"
            )
        return TransitionBatch(
            observations, actions, rewards, terminated, truncated, self.observations, info, active_mask
        )

    def _validate_finite(self, description: str, tree: ArrayTree, env_mask: np.ndarray) -> None:
        """A NaN would spread to the weights, where it looks like a learning rate that is too high."""
        if self._is_builtin:
            return
        if isinstance(tree, dict):
            for key, subtree in tree.items():
                self._validate_finite(f"{description} {key!r}", subtree, env_mask)
        elif tree.dtype.kind == "f" and np.count_nonzero(np.isfinite(tree)) < tree.size:
            for env_index, *entry in np.argwhere(~np.isfinite(tree)).tolist():
                if env_mask[env_index]:
                    location = f"whose entry {entry} is" if entry else "of"
                    raise InputError(
                        f"{self.env.name} gave {description} {location} {tree[env_index, *entry]} after "
                        f"{self.lengths[env_index]} steps of an episode; it must be finite"
                    )
