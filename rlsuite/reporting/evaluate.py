"""`rlsuite evaluate`: scores a stored policy and its references, without Ray."""

import json
from pathlib import Path

from pydantic import Field

from rlsuite.core.code_specs import get_spec_name
from rlsuite.core.process import prepare_process
from rlsuite.core.seeding import TEST_SEED, derive_seed
from rlsuite.core.terminal import show_status
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.envs import make_vector_env
from rlsuite.experiment import Experiment, find_experiment
from rlsuite.models import is_external_model
from rlsuite.problems.comparison import print_comparisons
from rlsuite.settings import TrustSettings
from rlsuite.storage.records import PolicyVersion, TrialConfig
from rlsuite.storage.relocation import apply_moves
from rlsuite.storage.run_directory import find_stored_trial
from rlsuite.storage.trial_directory import StoredTrial, find_named_moves, validate_code


class EvaluateSettings(TrustSettings):
    last: bool = Field(False, description="score the latest policy instead of the best")
    seed: int = Field(0, ge=0, description="chooses the episodes; 0 gives the trial's test episodes")


def evaluate_run(run: Path, settings: EvaluateSettings, overrides: FlatConfig, as_json: bool) -> None:
    stored, seed = find_stored_trial(run), derive_seed(settings.seed, "test")
    with show_status("evaluation"):
        config, overrides = read_evaluation_config(stored, overrides, settings.trust_code)
        experiment_class = find_experiment(config.experiment, config.settings["framework"])
        if overrides:
            experiment = experiment_class.from_settings(config.settings).for_evaluation(overrides)
        else:
            experiment = experiment_class.from_config(config)
        prepare_process(threads=1)
        references = None
        if seed == TEST_SEED and not overrides:
            # The baselines play again, for their scores on each episode.
            names = set(map(get_spec_name, stored.manifest.config.settings.get("baselines", ())))
            references = {key: value for key, value in (stored.manifest.references or {}).items() if key not in names}
        version: PolicyVersion = "last" if settings.last else "best"
        metrics = evaluate_policy(stored.directory, experiment, seed, version, references, settings.trust_code)
    if as_json:
        print(json.dumps(metrics))
    else:
        experiment.report(metrics)
        print_comparisons(metrics)


def read_evaluation_config(
    stored: StoredTrial, overrides: FlatConfig, trust_code: bool
) -> tuple[TrialConfig, FlatConfig]:
    """Return the config to evaluate, and those `overrides` that change the task."""
    overrides = Experiment.normalize_settings(overrides)
    moves, _ = find_named_moves([stored.manifest.config], overrides)
    # While the stored file exists, another path may be a variant to compare with it.
    moves = {path: new_path for path, new_path in moves.items() if not path.is_file()}
    stored = stored._replace(manifest=apply_moves(stored.manifest, moves))
    config = stored.manifest.config
    for name, spec in (("experiment", config.experiment), ("env", config.task and config.task.env)):
        if name in overrides and name not in config.settings and overrides[name] == spec:
            del overrides[name]
    # The user's baselines join those of the run, and replace any of the same name. An empty list drops them all.
    baselines, stored_baselines = overrides.pop("baselines", None), config.settings.get("baselines", [])
    names = set(map(get_spec_name, stored_baselines if baselines == [] else baselines or ()))
    kept_baselines = [spec for spec in stored_baselines if get_spec_name(spec) not in names]
    validate_code(kept_baselines, stored.manifest.run_id, trust_code, moves.values())
    fixed_settings: FlatConfig = {"gpus": 0, "baselines": kept_baselines + (baselines or [])}
    if not is_external_model(stored.manifest.config.settings.get("model") or "mlp"):
        # Our own networks run in torch, whichever framework trained them.
        fixed_settings["framework"] = "torch"
    return stored.get_config(overrides | fixed_settings, trust_code, moves.values()), overrides


def evaluate_policy(
    trial_directory: Path,
    experiment: Experiment,
    seed: int,
    version: PolicyVersion = "best",
    references: Metrics | None = None,
    trust_code: bool = False,
) -> Metrics:
    """Return the final metrics on the episodes of `seed`, with the `references`, which are computed if not given."""
    from rlsuite.policy import load_policy

    policy = load_policy(trial_directory, version, trust_code=trust_code)
    with make_vector_env(experiment.task.env, 1, experiment.task.env_config) as env:
        policy.validate_spaces(env)
    with experiment.spread_envs():
        references = references or experiment.references(seed)
        baselines = experiment.play_baselines(seed, references)
        metrics = baselines.compare_policy(experiment.evaluate(policy.select_actions, seed, final=True))
    return {"illegal_actions": 0, **metrics, "references": references | baselines.references}
