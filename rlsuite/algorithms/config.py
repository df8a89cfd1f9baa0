"""RLlib's config, extended by a learner's settings."""

import inspect
from typing import Any, ClassVar, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from rlsuite.algorithms import get_rllib_class
from rlsuite.algorithms import supported_settings as rules
from rlsuite.algorithms.legacy_config import upgrade_state
from rlsuite.algorithms.sampler import BatchedSampler
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.learners import LEARNERS
from rlsuite.learners.settings import LearnerSettings
from rlsuite.ray_runtime.private_api import has_rllib_imported_tensorflow

_EVALUATION_PARAMETERS = inspect.signature(AlgorithmConfig.evaluation).parameters.keys() - {"self"}
_TRAINING_PARAMETERS = inspect.signature(AlgorithmConfig.training).parameters.keys() - {"self"}


class LearnerConfig(AlgorithmConfig):
    """`training()` takes every field of `settings_class`. The network is `model["custom_model"]`, by default `mlp`."""

    algo: ClassVar[str]
    """The key in `LEARNERS`."""
    settings_class: ClassVar[type[LearnerSettings]]

    def __init_subclass__(cls) -> None:
        cls.settings_class = LEARNERS[cls.algo].load_settings_class()

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or get_rllib_class(self.algo, ""))
        # The old API stack. `api_stack()` would warn about an exploration config, which we do not use.
        self.enable_rl_module_and_learner = self.enable_env_runner_and_connector_v2 = False
        self.experimental(_disable_preprocessor_api=True)
        self.env_runners(env_runner_cls=BatchedSampler, num_env_runners=0, create_local_env_runner=True)
        # A crash is a bug that must be reported. RLlib would restart the worker a thousand times.
        self.fault_tolerance(restart_failed_env_runners=False)
        self.evaluation(evaluation_config={"explore": False})
        # To find this out, RLlib would ask Gymnasium to make an environment of the same name.
        self.environment(is_atari=False)
        self.debugging(log_sys_usage=False)
        # RLlib's defaults do not describe our networks, and a request for one of them must not pass as "unchanged".
        self.model.update(fcnet_hiddens=None, fcnet_activation="relu", vf_share_layers=None)
        self.model["_disable_preprocessor_api"] = True
        # These defaults depend on the platform, so a config from another one would appear changed.
        self.torch_compile_learner_dynamo_backend = self.torch_compile_worker_dynamo_backend = None
        self._format_version = 2
        self.stream_seed: int | None = None
        """Seeds our own streams only. RLlib's `seed` also works, but puts all of torch into a slower mode."""
        for name, field in self.settings_class.model_fields.items():
            setattr(self, name, field.default)

    @classmethod
    def get_defaults(cls) -> FlatConfig:
        """Return the attributes before any change by a subclass's constructor, which is validated like any other."""
        config = cls.__new__(cls)
        LearnerConfig.__init__(config, None)
        return dict(vars(config))

    @classmethod
    def get_supported_settings(cls) -> set[str]:
        """Attributes that a user's subclass adds are that subclass's to use."""
        added_names = vars(cls(None)).keys() - cls.get_defaults().keys()
        return {*rules.SETTINGS, *cls.settings_class.model_fields, *added_names}

    def _get_learner_settings(self) -> FlatConfig:
        return {name: getattr(self, name) for name in self.settings_class.model_fields}

    def to_json_dict(self) -> FlatConfig:
        """Return the settings that an experiment sets, which are plain data."""
        names = ("env", "env_config", "num_env_runners", "num_gpus", "seed", "stream_seed", "log_level")
        model = {
            "custom_model": self.model["custom_model"],
            "custom_model_config": rules.get_network_options(self.model),
        }
        # RLlib's dicts spell `lambda_` without the underscore.
        values = {name.rstrip("_"): getattr(self, name) for name in (*names, *self.settings_class.model_fields)}
        return values | {"framework": self.framework_str, "model": model, "_format_version": self._format_version}

    def training(self, **settings: Any) -> Self:
        fields, defaults = self.settings_class.model_fields, self.get_defaults()
        for name in settings:
            rules.validate_setting_name(name, {*fields, *_TRAINING_PARAMETERS})
        attributes = {name: value for name, value in settings.items() if name in defaults}
        rules.validate_settings(attributes, defaults, {*rules.SETTINGS, *fields})
        rules.validate_settings(settings.get("model", {}), defaults["model"], rules.MODEL_SETTINGS, "model setting")
        for name in fields.keys() & settings.keys():
            setattr(self, name, settings.pop(name))
        return super().training(**settings)

    def evaluation(self, **settings: Any) -> Self:
        # RLlib's `TypeError` need not name the nearest valid keyword.
        for name in settings:
            rules.validate_setting_name(name, _EVALUATION_PARAMETERS)
        return super().evaluation(**settings)

    def update_from_dict(self, config_dict: FlatConfig) -> Self:
        config_dict = self._upgrade_if_legacy(config_dict)
        for key in config_dict.keys():  # noqa: SIM118 (an `AlgorithmConfig` is not iterable)
            is_alias = key == "multiagent" or key in _EVALUATION_PARAMETERS
            if not (key in self or is_alias or rules.is_internal(key)):
                rules.validate_setting_name(key, [name for name in self.to_dict() if not name.startswith("_")])
        return super().update_from_dict(config_dict)

    @classmethod
    def from_state(cls, state: FlatConfig) -> Self:
        return super().from_state(state["class"]()._upgrade_if_legacy(state))

    def _upgrade_if_legacy(self, state: FlatConfig) -> FlatConfig:
        return upgrade_state(state, self) if "class" in state and "_format_version" not in state else state

    def get_evaluation_config_object(self) -> Self | None:
        config = super().get_evaluation_config_object()
        if config is not None:
            # An assignment to `evaluation_config` replaces our default, and evaluation would then explore.
            config.explore = (self.evaluation_config or {}).get("explore", False)
        return config

    def validate(self) -> None:
        # The policy then takes the validated values as they are.
        self.__dict__.update(self.settings_class.from_mapping(self._get_learner_settings()))
        defaults = self.get_defaults()
        # RLlib derives the evaluation workers' config from one that has passed, and changes unsupported settings in it.
        if not (self.in_evaluation and self.evaluation_config is None):
            rules.validate_settings(vars(self), defaults, self.get_supported_settings())
            rules.validate_settings(self.model, defaults["model"], rules.MODEL_SETTINGS, "model setting")
            self._validate_supported_values()
            self._validate_evaluation_overrides()
        super().validate()
        # RLlib's validation sets this, which the next validation would take for the user's change.
        self.simple_optimizer = defaults["simple_optimizer"]

    def _validate_supported_values(self) -> None:
        frameworks = LEARNERS[self.algo].frameworks
        if self.framework_str not in frameworks:
            raise InputError(f"framework={self.framework_str!r} is not supported; use {' or '.join(frameworks)}")
        if self.framework_str == "tf2" and not has_rllib_imported_tensorflow():
            raise InputError(
                "framework='tf2' is unavailable, because RLlib was imported without TensorFlow; "
                "install tensorflow and tf-keras, and call rlsuite.start_ray() before rlsuite.train()"
            )
        rules.validate_network(self.model, self.framework_str, self.algo)
        if hooks := rules.find_unsupported_hooks(self.callbacks_class):
            raise InputError(
                f"callbacks_class overrides {', '.join(hooks)}, which this algorithm never calls; "
                f"it calls {', '.join(rules.CALLBACK_HOOKS)}"
            )
        if not (isinstance(self.env_runner_cls, type) and issubclass(self.env_runner_cls, BatchedSampler)):
            raise InputError(f"env_runner_cls={self.env_runner_cls!r} must be a subclass of BatchedSampler")
        if self.evaluation_duration == "auto":
            raise InputError("evaluation_duration='auto' is not supported; set a number of episodes")

    def _validate_evaluation_overrides(self) -> None:
        description, baseline = "evaluation_config setting", {**vars(self), "explore": False}
        overrides = {"explore": False, **(self.evaluation_config or {})}
        try:
            values = vars(self.copy(copy_frozen=False).update_from_dict(overrides))
        except InputError as error:
            raise InputError(f"evaluation_config: {error}") from None
        # A copy of an arbitrary object need not equal the original, so only overridden names are compared.
        names = {self._translate_special_keys(key, warn_deprecated=False) for key in overrides} - {"evaluation_config"}
        values = {name: values.get(name, overrides.get(name)) for name in names}
        rules.validate_settings(values, baseline, {*rules.EVALUATION_SETTINGS, "explore"}, description)
        has_workers = self.evaluation_interval or self.evaluation_num_env_runners
        if not has_workers and (changed_names := rules.find_unsupported(values, baseline, ())):
            raise InputError(
                f"{description} {changed_names[0]} needs evaluation workers; "
                "set evaluation_interval or evaluation_num_env_runners"
            )
