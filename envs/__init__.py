"""The environments. Importing this package registers the single-agent ones with Gymnasium as `rlsuite/NAME`."""

import pkgutil
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import gymnasium
from gymnasium.vector import AutoresetMode
from pydantic import AfterValidator

from rlsuite.core.code_specs import make_specs_absolute
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.envs.adapters.loader import find_creator
from rlsuite.envs.batched import BatchedEnv, UnbatchedEnv
from rlsuite.errors import InputError
from rlsuite.settings import validate_name

# Entry points are strings, so that using one environment does not import the others.
SINGLE_AGENT = {
    "Knapsack-v0": "rlsuite.envs.knapsack.env:UnboundedKnapsack",
    "Knapsack-v1": "rlsuite.envs.knapsack.env:BinaryKnapsack",
    "Knapsack-v2": "rlsuite.envs.knapsack.env:BoundedKnapsack",
    "Knapsack-v3": "rlsuite.envs.knapsack.online:OnlineKnapsack",
    "BinPacking-v0": "rlsuite.envs.bin_packing.env:SmallLinearWaste",
    "BinPacking-v1": "rlsuite.envs.bin_packing.env:LargeBoundedWaste",
    "BinPacking-v2": "rlsuite.envs.bin_packing.env:SmallPerfectlyPackable",
    "BinPacking-v3": "rlsuite.envs.bin_packing.env:LargePerfectlyPackable",
    "BinPacking-v4": "rlsuite.envs.bin_packing.env:SmallBoundedWaste",
    "BinPacking-v5": "rlsuite.envs.bin_packing.env:LargeLinearWaste",
    "VMPacking-v0": "rlsuite.envs.vm_packing.env:VMPacking",
    "VMPacking-v1": "rlsuite.envs.vm_packing.env:TemporaryVMPacking",
    "InvManagement-v0": "rlsuite.envs.inventory.multi_echelon:BacklogMultiEchelon",
    "InvManagement-v1": "rlsuite.envs.inventory.multi_echelon:MultiEchelon",
    "Newsvendor-v0": "rlsuite.envs.inventory.newsvendor:Newsvendor",
    "LostSales-v0": "rlsuite.envs.inventory.lost_sales:LostSales",
    "DemandHistory-v0": "rlsuite.envs.inventory.history:DemandHistory",
    "FreshKnapsack-v0": "rlsuite.envs.knapsack.random_instances:RandomKnapsack",
    "JobShop-v0": "rlsuite.envs.job_shop.env:JobShop",
    "RoutingTSP-v0": "rlsuite.envs.routing.env:TourRouting",
    "RoutingCVRP-v0": "rlsuite.envs.routing.env:VehicleRouting",
    "Corridor-v0": "rlsuite.envs.corridor:Corridor",
    "Snake-v0": "rlsuite.envs.snake.env:Snake",
}
MULTI_AGENT = {
    "simple_spread": "rlsuite.envs.mpe.tasks:Spread",
    "simple_speaker_listener": "rlsuite.envs.mpe.tasks:SpeakerListener",
    "simple_adversary": "rlsuite.envs.mpe.tasks:Adversary",
    "simple_tag": "rlsuite.envs.mpe.tasks:Tag",
    "give_way": "rlsuite.envs.mpe.give_way:GiveWay",
    "pong": "rlsuite.envs.pong:Pong",
}
ENVIRONMENTS = SINGLE_AGENT | MULTI_AGENT


def _normalize_env_name(name: str) -> str:
    """Strip the Gymnasium namespace from a built-in name, and make the path in `file.py:Class` absolute."""
    if (builtin_name := name.removeprefix("rlsuite/")) in ENVIRONMENTS:
        return builtin_name
    return make_specs_absolute(name)


EnvName = Annotated[str, AfterValidator(_normalize_env_name)]


def get_env_class(name: str) -> type[BatchedEnv]:
    """Return the class of the built-in environment `name`."""
    validate_name("environment", name, ENVIRONMENTS)
    return pkgutil.resolve_name(ENVIRONMENTS[name])


def make_vector_env(name: str, num_envs: int, env_config: Mapping[str, object] | None = None) -> BatchedEnv:
    """Return `num_envs` copies of the built-in or third-party environment `name`, without autoreset."""
    if name in ENVIRONMENTS:
        return get_env_class(name)(num_envs, env_config or {})
    return vectorize_env(find_creator(name, env_config or {}), num_envs)


def make_renderable_env(name: str, env_config: Mapping[str, object]) -> BatchedEnv:
    """Return a batch of one environment `name` that supports `render_frame`."""
    if not is_renderable(name, env_config):
        raise InputError(f"{name} does not render: its render_modes lack 'rgb_array'")
    return make_vector_env(name, 1, env_config if name in ENVIRONMENTS else {**env_config, "render_mode": "rgb_array"})


def is_renderable(name: str, env_config: Mapping[str, object]) -> bool:
    """Whether environment `name` offers the render mode `rgb_array`."""
    with make_vector_env(name, 1, env_config) as env:
        return "rgb_array" in env.render_modes


def make_env(name: str, env_config: Mapping[str, object] | None = None, **settings: Any) -> UnbatchedEnv:
    """Return a `gymnasium.Env` or a PettingZoo `ParallelEnv`. Settings are keywords or, as in or-gym, `env_config`."""
    if name not in ENVIRONMENTS:
        return find_creator(name, {**(env_config or {}), **settings})()
    render_mode = settings.pop("render_mode", None)
    return make_vector_env(name, 1, {**(env_config or {}), **settings}).as_single_env(render_mode)


def make_rllib_env(name: str, env_config: Mapping[str, object]) -> gymnasium.Env:
    """Return `make_env(name, env_config)`, wrapped as RLlib's `MultiAgentEnv` if it has several agents."""
    env = make_env(name, env_config)
    if isinstance(env, gymnasium.Env):
        return env
    from rlsuite.envs.adapters.rllib import OrderedPettingZooEnv

    return OrderedPettingZooEnv(env)


def _make_autoreset_env(
    name: str, num_envs: int, env_config: Mapping[str, object] | None = None, **settings: object
) -> BatchedEnv:
    return get_env_class(name)(num_envs, {**(env_config or {}), **settings}, AutoresetMode.SAME_STEP)


for _name in SINGLE_AGENT:
    gymnasium.register(
        f"rlsuite/{_name}", entry_point=partial(make_env, _name), vector_entry_point=partial(_make_autoreset_env, _name)
    )
