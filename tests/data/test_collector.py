import numpy as np
import pytest

from rlsuite.core.spaces import flatten_state, get_observation_state, get_state_keys
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import SINGLE_AGENT, make_vector_env


# The members of a routing group begin at different nodes, which test_routing_env.py checks.
@pytest.mark.parametrize("name", [name for name in SINGLE_AGENT if not name.startswith("Routing")])
def test_environments_of_a_group_get_the_same_instance(name):
    env_config = {"randomize_params_on_reset": True} if name.startswith("Knapsack") else {}
    collector = RolloutCollector(make_vector_env(name, 24, env_config), 0)
    collector.reset_all_envs(group_size=3)
    actions = np.ones((24, *collector.env.single_action_space.shape), collector.env.single_action_space.dtype)
    (step,) = collector.collect_steps(make_rule_policy(lambda _: actions), 1)
    keys = get_state_keys(collector.env.single_observation_space)
    states = flatten_state(get_observation_state(step.next_observations), keys)
    groups = np.column_stack([states, step.rewards]).reshape(8, 3, -1)
    assert (groups == groups[:, :1]).all()
    assert (groups != groups[:1]).any()
