"""A PettingZoo `ParallelEnv` as RLlib's `MultiAgentEnv`, which Tune's registry requires."""

from gymnasium import spaces
from pettingzoo import ParallelEnv
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv


class OrderedPettingZooEnv(ParallelPettingZooEnv):
    """RLlib's wrapper takes the agents from a set, whose order changes from one process to the next."""

    def __init__(self, env: ParallelEnv) -> None:
        super().__init__(env)
        self.agents, self.possible_agents = list(env.possible_agents), list(env.possible_agents)
        self.observation_space = spaces.Dict([(agent, env.observation_space(agent)) for agent in self.agents])
        self.action_space = spaces.Dict([(agent, env.action_space(agent)) for agent in self.agents])
