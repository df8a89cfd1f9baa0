"""Small multi-agent environments whose best returns are known."""

# ruff: noqa: RUF012 (PettingZoo declares these as class attributes)

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Turns(AECEnv):
    """The agents move in order. Like many users' games, it never clears `_cumulative_rewards`."""

    metadata = {"name": "turns"}
    possible_agents = ["player_0", "player_1"]

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed) if seed is not None else getattr(self, "rng", np.random.default_rng())
        self.agents, self.agent_selection, self.move_count = self.possible_agents[:], self.possible_agents[0], 0
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self.begin_game()

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        self._clear_rewards()
        self.move_count += 1
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self.apply_move(agent, action)
        self._accumulate_rewards()
        self._deads_step_first()

    def begin_game(self):
        pass

    def end_game(self):
        self.terminations = dict.fromkeys(self.agents, True)


class Nim(Turns):
    """Take 1 to 3 tokens; whoever takes the last wins. Only the mover's `info` has a mask, and it is enforced."""

    def __init__(self, tokens=10):
        self.tokens = tokens

    def observation_space(self, agent):
        return spaces.Discrete(self.tokens + 1)

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observe(self, agent):
        return self.token_count

    def begin_game(self):
        self.token_count = self.tokens
        self.publish_mask()

    def publish_mask(self):
        self.infos = {agent: {} for agent in self.agents}
        self.infos[self.agent_selection] = {"action_mask": np.arange(3) < self.token_count}

    def apply_move(self, agent, action):
        assert 1 <= action <= self.token_count
        self.token_count -= action
        self.publish_mask()
        if not self.token_count:
            self.rewards = {agent: 1, self.agent_selection: -1}
            self.end_game()


def take_one(observation):
    return 1


class LateRewards(Turns):
    """Three roles with different actions. A move of 1 earns 1, which is paid on the next player's turn."""

    possible_agents = ["buyer", "seller", "broker"]

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2 + self.possible_agents.index(agent))

    def observe(self, agent):
        return np.float32([self.move_count])

    def begin_game(self):
        self.unpaid = {}

    def apply_move(self, agent, action):
        self.rewards |= self.unpaid
        self.unpaid = {agent: float(action == 1)}
        if self.move_count == 7:
            self.end_game()


class Elimination(LateRewards):
    """The seller leaves after its first move, with a reward of -1."""

    def apply_move(self, agent, action):
        if agent == "seller":
            self.terminations[agent], self.rewards[agent] = True, -1
        if self.move_count == 5:
            self.end_game()


class TurnRecall(Turns):
    """Each player sees its own cue on its first turn, and earns 1 for repeating it on its second."""

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def begin_game(self):
        self.cues = dict(zip(self.agents, self.rng.integers(2, size=2), strict=True))

    def observe(self, agent):
        return np.float32([2 * self.cues[agent] - 1 if self.move_count < 2 else 0])

    def apply_move(self, agent, action):
        self.rewards[agent] = float(self.move_count > 2 and action == self.cues[agent])
        if self.move_count == 4:
            self.end_game()


class LateWorker(ParallelEnv):
    """worker_1 joins for the last 3 of 5 steps. Action 1 earns 1, and `masked_agents` must not take action 2."""

    metadata = {"name": "late_worker"}
    possible_agents = ["worker_0", "worker_1"]

    def __init__(self, masked_agents=("worker_0", "worker_1")):
        self.masked_agents = masked_agents

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe_agents(self):
        infos = {agent: {"action_mask": np.int8([1, 1, 0])} for agent in self.agents if agent in self.masked_agents}
        return {agent: np.float32([self.step_count / 5]) for agent in self.agents}, infos

    def reset(self, seed=None, options=None):
        self.step_count, self.agents = 0, self.possible_agents[:1]
        return self.observe_agents()

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(actions.get(agent) != 2 for agent in self.masked_agents)
        self.step_count += 1
        self.agents = self.possible_agents[: 1 + (self.step_count >= 2)]
        observations, infos = self.observe_agents()
        rewards = {agent: float(actions.get(agent) == 1) for agent in self.agents}
        terminated, truncated = dict.fromkeys(self.agents, self.step_count == 5), dict.fromkeys(self.agents, False)
        self.agents = [] if self.step_count == 5 else self.agents
        return observations, rewards, terminated, truncated, infos


class MixedTeam(ParallelEnv):
    """One step. Each agent earns up to 1 for matching a large, unbounded cue, each in another kind of action space."""

    metadata = {"name": "mixed_team"}
    possible_agents = ["switch", "dials", "lever"]
    ACTION_SPACES = {"switch": spaces.Discrete(2), "dials": spaces.MultiDiscrete([2, 3]), "lever": spaces.Box(0, 1)}

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1,))

    def action_space(self, agent):
        return self.ACTION_SPACES[agent]

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed) if seed is not None else self.rng
        self.agents, self.cue = self.possible_agents[:], self.rng.integers(2)
        return {agent: np.float32([5000 + 100 * self.cue]) for agent in self.agents}, {}

    def step(self, actions):
        rewards = {agent: 1 - float(np.abs(np.asarray(action) - self.cue).mean()) for agent, action in actions.items()}
        self.agents = []
        return {}, rewards, dict.fromkeys(actions, True), dict.fromkeys(actions, False), {}


class HiddenPrize(ParallelEnv):
    """Every step pays a prize that only `state()` shows. Episodes are truncated after two steps."""

    metadata = {"name": "hidden_prize"}
    possible_agents = ["north", "south", "east"]
    group_map = {"poles": ["south", "north"], "other": ["east"]}

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def state(self):
        return np.float32([[self.prize, 1]])

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed) if seed is not None else self.rng
        self.agents, self.prize, self.step_count = self.possible_agents[:], int(self.rng.integers(2)), 0
        return dict.fromkeys(self.agents, np.float32([0])), {}

    def step(self, actions):
        self.step_count += 1
        self.agents = self.agents if self.step_count < 2 else []
        values = np.float32([0]), self.prize, False, not self.agents
        return *(dict.fromkeys(actions, value) for value in values), {}


class TugOfWar(ParallelEnv):
    """One step of two teams with integer IDs. The team that pulls harder gets 1, and the other -1."""

    metadata = {"name": "tug_of_war"}
    possible_agents = [0, 1, 2, 3]
    group_map = {"even": [0, 2], "odd": [1, 3]}

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(4, start=1)

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 1), {}

    def step(self, actions):
        self.agents, lead = [], np.sign(actions[0] + actions[2] - actions[1] - actions[3])
        rewards = {agent: lead * (-1) ** agent for agent in actions}
        return {}, rewards, dict.fromkeys(actions, True), dict.fromkeys(actions, False), {}
