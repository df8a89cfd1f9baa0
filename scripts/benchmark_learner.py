"""Times an experiment's learner in steady state, without Ray. It takes a job and prints a result, as a peer does."""

import torch
from peers.protocol import SteadyStateTimer, print_result, read_job

from rlsuite.core.process import prepare_process
from rlsuite.core.registry import load_object
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_vector_env
from rlsuite.experiment import find_experiment
from rlsuite.learners import LEARNERS
from rlsuite.learners.execution.precision import supports_bfloat16
from rlsuite.models.builder import NetworkSpec

MIN_COMPILATION_UPDATES = 32


def main() -> None:
    job = read_job()
    prepare_process(threads=1)
    experiment = find_experiment(job["experiment"]).from_settings(job["settings"] | {"execution": "compiled"})
    task, entry, device = experiment.task, LEARNERS[experiment.algo], job["device"]
    settings = entry.load_settings_class()(**task.learner)
    with make_vector_env(task.env, settings.num_envs, task.training_env_config) as env:
        spec = NetworkSpec(env.single_observation_space, env.single_action_space, task.model, task.model_options)
        learner = load_object(entry.learner)(spec, settings, job["seed"], experiment.framework, device)
        collector = RolloutCollector(env, job["seed"])

        def run_round() -> int:
            """Sample until an update follows, which is not at once before `learning_starts`."""
            update_count = learner.update_count
            while learner.update_count == update_count:
                learner.update(learner.sample(collector))
            return collector.counts["env_steps"]

        def finish_compilation() -> None:
            # A function is compiled at its first call, and some are not called in every update.
            while learner.update_count < MIN_COMPILATION_UPDATES:
                run_round()

        synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
        result = SteadyStateTimer(job["time"], finish_compilation, synchronize).time_rounds(run_round)
        learner.close()
    print_result(result | {"supports_bfloat16": supports_bfloat16(device)})


if __name__ == "__main__":
    main()
