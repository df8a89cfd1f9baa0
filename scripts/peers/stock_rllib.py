"""RLlib's own PPO and sampler, with rlsuite's masked model, on a knapsack.

It runs in rlsuite's virtual environment, which has RLlib.
"""

import os

import gymnasium
import numpy as np
from plain_envs import Knapsack
from protocol import SteadyStateTimer, print_result, read_job

import rlsuite


class ActionMaskWrapper(gymnasium.ObservationWrapper):
    def __init__(self, config):
        super().__init__(Knapsack(**config))
        mask = gymnasium.spaces.Box(0, 1, (self.action_space.n,), np.int8)
        self.observation_space = gymnasium.spaces.Dict(action_mask=mask, state=self.env.observation_space)

    def observation(self, state):
        return {"action_mask": self.env.mask.view(np.int8), "state": state}


def main():
    job = read_job()
    uses_torch = job["framework"] == "torch"
    os.environ |= (
        {"RLLIB_TEST_NO_TF_IMPORT": "1"}
        if uses_torch
        else {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
    )
    rlsuite.start_ray()
    from ray.rllib.algorithms.ppo import PPOConfig

    from rlsuite.core.process import prepare_process

    prepare_process(threads=1)
    algorithm = (
        PPOConfig()
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .environment(ActionMaskWrapper, env_config=job["config"])
        .framework(job["framework"], eager_tracing=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=job["num_envs"])
        .training(
            model={"custom_model": "kp_mask" if uses_torch else "kp_mask_tf"}, use_kl_loss=False, **job["settings"]
        )
        .build_algo()
    )
    print_result(SteadyStateTimer(job["time"]).time_rounds(lambda: algorithm.train()["num_env_steps_sampled"]))


if __name__ == "__main__":
    main()
