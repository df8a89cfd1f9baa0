"""The code that a command must trust and import before it creates a stored policy's environment."""

import gymnasium

from rlsuite.envs import ENVIRONMENTS
from rlsuite.experiment import find_experiment
from rlsuite.policy import TrainedPolicy
from rlsuite.storage.trial_directory import read_manifest, validate_code
from rlsuite.storage.trust import list_external_code


def prepare_env_code(policy: TrainedPolicy, trust_code: bool) -> None:
    manifest = read_manifest(policy.trial_directory)
    # A user's experiment file may be what registers a Gymnasium id.
    env_code = list_external_code([policy.env])
    is_known = env_code or policy.env in ENVIRONMENTS or policy.env in gymnasium.registry
    experiments = list_external_code(specs=[manifest.config.experiment]) if manifest and not is_known else []
    validate_code(env_code + experiments, manifest.run_id if manifest else None, trust_code)
    for spec in experiments:
        find_experiment(spec)
