"""The defaults of MAPPO and IPPO, for `maddpg` and `custom_env`."""

from gymnasium import spaces

from rlsuite.core.agents import get_agent_traits
from rlsuite.core.spaces import Space, count_continuous_outputs
from rlsuite.core.types import FlatConfig
from rlsuite.envs import MULTI_AGENT
from rlsuite.learners.settings import CONTEST_POOL_SHARE
from rlsuite.models import ModelOptions
from rlsuite.models.agent_groups import resolve_group_names

# A particle reaches any position within ten steps, and a longer horizon only adds variance.
BUILTIN: FlatConfig = {
    **{"num_envs": 512, "train_batch_size": 12_800, "minibatch_size": 1600, "num_epochs": 3, "grad_clip": 1},
    **{"lr": 0.01, "lr_halving_steps": 1_000_000, "gamma": 0.85, "lambda_": 0.5, "entropy_coeff": 0.03},
}
TASK_PRESETS: dict[str, FlatConfig] = {
    # Without a bonus the Gaussians narrow before the agents have learned to divide the landmarks.
    "simple_spread": {"lr": 0.007, "lr_halving_steps": 700_000, "gamma": 0.8, "entropy_coeff": 0.015},
    # An entropy bonus keeps the messages random, and the listener then learns to ignore them.
    "simple_speaker_listener": {"entropy_coeff": 0, "lambda_": 0.9},
    "simple_tag": {"lr": 0.003, "gamma": 0.9, "lambda_": 0.8},
    "give_way": {"gamma": 0.98, "lambda_": 0.9},
    "pong": {"gamma": 0.98, "lambda_": 0.9},
}
MODEL_PRESETS: dict[str, ModelOptions] = {"simple_spread": {"hidden": [64] * 3}}
# PPO learns discrete messages faster.
ENV_PRESETS = {"simple_speaker_listener": {"continuous_actions": False}}
# External environments step serially, so each step gets more updates.
EXTERNAL: FlatConfig = {
    **{"num_envs": 32, "train_batch_size": 1024, "minibatch_size": 256, "num_epochs": 4},
    **{"lr": 0.002, "lr_halving_steps": 200_000, "grad_clip": 1, "gamma": 0.95, "lambda_": 0.8},
}
TURNS: FlatConfig = {"num_envs": 64, "train_batch_size": 2048, "minibatch_size": 512, "num_epochs": 3}
# With less entropy, self-play stops visiting the positions that an unusual opponent reaches.
TURN_BASED_CONTEST: FlatConfig = {"lambda_": 0.3, "entropy_coeff": 0.3, "lr_halving_steps": 300_000}
# A rollout must hold several turns of every player.
_MIN_ROLLOUT_TURNS = 8
_GAME_MODELS: dict[str, ModelOptions] = {
    "mlp": {"hidden": [128, 128]},
    "cnn": {"channels": [64, 64], "width": 128},
}


def get_preset(env: str, observation_space: Space, action_space: Space, is_contest: bool) -> FlatConfig:
    preset = (BUILTIN if env in MULTI_AGENT else EXTERNAL) | {"pool_share": CONTEST_POOL_SHARE if is_contest else 0}
    if get_agent_traits(observation_space).is_turn_based:
        max_env_count = max(TURNS["train_batch_size"] // (_MIN_ROLLOUT_TURNS * len(action_space)), 1)
        preset |= TURNS | {"num_envs": min(TURNS["num_envs"], max_env_count)}
        preset |= TURN_BASED_CONTEST if is_contest else {}
    if any(map(count_continuous_outputs, action_space.values())):
        # A bonus on a Gaussian's entropy can grow without limit.
        preset["entropy_coeff"] = 0
    return preset | TASK_PRESETS.get(env, {})


def get_model_options(env: str, model: str, is_contest: bool) -> ModelOptions:
    """A game's rules are slower than a small network, so it can afford a larger one."""
    return _GAME_MODELS.get(model, {}) if is_contest else MODEL_PRESETS.get(env, {})


def describe_agents(algo: str, observation_space: spaces.Dict, action_space: spaces.Dict, groups: list[str]) -> str:
    """Return the notice that says which agents form a group, and what their critic sees."""
    names, traits = resolve_group_names(observation_space, action_space, groups), get_agent_traits(observation_space)
    sizes = ", ".join(f"{name} ({names.count(name)})" for name in dict.fromkeys(names))
    inputs = "its own agent's observation"
    if algo == "mappo" and traits.global_state_size:
        inputs = f"state() and {inputs}"
    elif algo == "mappo" and not traits.is_turn_based:
        inputs = "all observations"
    order = "take turns" if traits.is_turn_based else "act at once"
    return f"The agents {order}, in the groups {sizes}. {algo.upper()}'s critic sees {inputs}."
