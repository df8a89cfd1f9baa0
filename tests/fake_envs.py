"""Small environments whose optimal policies and returns are known in closed form."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


def make_masked_space(actions, state=2, embedding=None):
    """Return or-gym's observation space for `actions` actions. `state` and `embedding` are vector sizes."""
    mask_space = spaces.Box(0, 1, (actions,), np.int8)
    embedding_space = spaces.Box(-1, 1, (actions, embedding)) if embedding else mask_space
    return spaces.Dict(action_mask=mask_space, avail_actions=embedding_space, state=spaces.Box(0, 1, (state,)))


class MaskedBandit(gymnasium.Env):
    """A one-step contextual bandit. Action `2 + context` earns `reward`, and the masked action 0 raises."""

    observation_space, action_space = make_masked_space(4), spaces.Discrete(4)

    def __init__(self, config=None):
        self.reward = (config or {}).get("reward", 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.context = int(self.np_random.integers(2))
        return self.make_observation(self.context), {}

    @staticmethod
    def make_observation(context):
        mask, state = np.array([0, 1, 1, 1], np.int8), np.eye(2, dtype=np.float32)[context]
        return {"action_mask": mask, "avail_actions": np.ones(4, np.int8), "state": state}

    def step(self, action):
        if action == 0:
            raise AssertionError("a forbidden action was played")
        return self.make_observation(self.context), self.reward * float(action == 2 + self.context), True, False, {}


class MaskedBanditPair(ParallelEnv):
    """Two agents, each with an independent `MaskedBandit`."""

    metadata, possible_agents = {"name": "MaskedBanditPair"}, ["first", "second"]

    def __init__(self, config=None):
        self.bandits = {agent: MaskedBandit(config) for agent in self.possible_agents}

    def observation_space(self, agent):
        return MaskedBandit.observation_space

    def action_space(self, agent):
        return MaskedBandit.action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        observations = {}
        for index, agent in enumerate(self.agents):
            observations[agent], _ = self.bandits[agent].reset(seed=None if seed is None else seed + index)
        return observations, {}

    def step(self, actions):
        results = {agent: self.bandits[agent].step(actions[agent]) for agent in self.agents}
        self.agents = []
        return tuple({agent: result[index] for agent, result in results.items()} for index in range(5))


class StepCounter(gymnasium.Env):
    """Observes the step count and earns `reward` per step. It terminates or `truncates` after `length` steps."""

    observation_space, action_space = spaces.Box(0, 10, (1,)), spaces.Discrete(2)

    def __init__(self, length=1, truncates=False, reward=1.0):
        self.length, self.truncates, self.reward = length, truncates, reward

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.step_count += 1
        done = self.step_count == self.length
        return np.float32([self.step_count]), self.reward, done and not self.truncates, done and self.truncates, {}


class CueRecall(gymnasium.Env):
    """Only the first observation has the cue, ±1. The last action, 1 or 2 steps later, earns 1 if it matches.

    Actions 0 and 1 answer. Action 2 is masked at the last step, where it raises, and is the only legal one before.
    """

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.remaining_steps = self.np_random.integers(2), self.np_random.integers(2, 4)
        return np.float32([2 * self.cue - 1]), {}

    def action_masks(self):
        return [True, True, False] if self.remaining_steps <= 1 else [False, False, True]

    def step(self, action):
        assert self.action_masks()[action]
        self.remaining_steps -= 1
        done = bool(self.remaining_steps == 0)
        return np.float32([0]), float(done and action == self.cue), done, False, {}


class LargestRow(gymnasium.Env):
    """One step. Of the legal rows, the one with the largest first column earns 1. A masked action raises."""

    def __init__(self, row_count=5):
        self.action_space = spaces.Discrete(row_count)
        mask_space = spaces.Box(0, 1, (row_count,), np.int8)
        self.observation_space = spaces.Dict(rows=spaces.Box(0, 1, (row_count, 2)), action_mask=mask_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rows = self.np_random.random((self.action_space.n, 2), np.float32)
        self.observation = {"rows": rows, "action_mask": np.int8(rows[:, 1] < rows[:, 1].max())}
        return self.observation, {}

    def step(self, action):
        mask = self.observation["action_mask"]
        assert mask[action]
        return self.observation, float(action == (self.observation["rows"][:, 0] * mask).argmax()), True, False, {}


class BrightSide(gymnasium.Env):
    """A noisy uint8 image with one bright pixel. Naming its half of the image earns 1, on each of `length` steps."""

    observation_space, action_space = spaces.Box(0, 255, (8, 8, 3), np.uint8), spaces.Discrete(2)

    def __init__(self, length=1):
        self.length = length

    def make_observation(self):
        image, (row, column) = (
            self.np_random.integers(32, size=(8, 8, 3), dtype=np.uint8),
            self.np_random.integers(8, size=2),
        )
        image[row, column], self.side = 255, column // 4
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.make_observation(), {}

    def step(self, action):
        reward, self.step_count = float(action == self.side), self.step_count + 1
        return self.make_observation(), reward, self.step_count == self.length, False, {}


class BrightSideWithSwitch(BrightSide):
    """A second key says whether the other half earns the reward."""

    observation_space = spaces.Dict(image=BrightSide.observation_space, switch=spaces.Discrete(2))

    def make_observation(self):
        observation = {"image": super().make_observation(), "switch": self.np_random.integers(2)}
        self.side ^= observation["switch"]
        return observation


class MixedBandit(gymnasium.Env):
    """One step, with keyed observations and nested actions. Its optimal return is 2, and a random one is below 0.

    `turn == side` earns 1, the first switch earns 1, and `force` costs its distance from 3. The masked turn 0 raises.
    """

    observation_space = spaces.Dict(
        side=spaces.Discrete(3, start=-1), note=spaces.Text(8), image=spaces.Box(0, 9, (2, 2), np.uint8)
    )
    action_space = spaces.Dict(
        turn=spaces.Discrete(3, start=-1), tools=spaces.Tuple([spaces.Box(0, 4, (1,)), spaces.MultiBinary(2)])
    )

    def __init__(self, config=None):
        self.side = 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.choice([-1, 1]))
        return self.observe()

    def observe(self):
        observation = {"side": self.side, "note": "nan", "image": np.eye(2, dtype=np.uint8)}
        return observation, {"action_mask": {"turn": np.int8([1, 0, 1])}}

    def step(self, action):
        assert action in self.action_space
        assert action["turn"] != 0
        (force,), switches = action["tools"]
        observation, info = self.observe()
        is_correct = action["turn"] == self.side
        return observation, float(is_correct) + switches[0] - abs(force - 3), True, False, info | {"hit": is_correct}
