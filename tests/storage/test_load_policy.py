import gymnasium
import pytest
from learner_helpers import make_backend, save_policy

import rlsuite
from rlsuite.core.tree import stack_rows
from rlsuite.envs import make_vector_env
from rlsuite.envs.observations import SINGLE_AGENT_KEY
from rlsuite.errors import InputError
from rlsuite.models.builder import NetworkSpec


@pytest.mark.parametrize("name", ["Taxi-v3", "Blackjack-v1"])
def test_act_takes_raw_observations_singly_and_in_batches(tmp_path, name):
    env = make_vector_env(name, 1)
    spec = NetworkSpec(env.single_observation_space, env.single_action_space, output_type="scores")
    save_policy(tmp_path, spec, make_backend(spec, 0.5).get_weights(), name, {})
    policy, (batch, infos) = rlsuite.load_policy(tmp_path), gymnasium.make_vec(name, 20).reset(seed=0)
    resets = [gymnasium.make(name).reset(seed=seed) for seed in range(20)]
    preprocess = env.preprocessors[SINGLE_AGENT_KEY].convert_observation
    observations = stack_rows([preprocess(observation, info.get("action_mask")) for observation, info in resets])
    expected = policy.select_actions(observations)[0].tolist()
    assert [policy.act(*reset) for reset in resets] == policy.act(batch, infos).tolist() == expected
    assert len(set(expected)) > 1
    if name == "Taxi-v3":
        with pytest.raises(InputError, match="mask is missing"):
            policy.act(resets[0][0])
