"""Builds a trial's learner once before training, so that a network's faults are explained at once."""

from contextlib import closing

import numpy as np
import torch

from rlsuite.core.frames import stack_frame_space
from rlsuite.core.registry import load_object
from rlsuite.core.tree import select_rows
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError, describe_user_error
from rlsuite.learners import LEARNERS
from rlsuite.learners.execution.backend import build_backend
from rlsuite.learners.settings import LearnerSettings, PPOSettings
from rlsuite.models import is_external_model
from rlsuite.models.agent_policies import AgentPolicies
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.examples import make_example_observations


def validate_network(algo: str, spec: NetworkSpec, settings: LearnerSettings, framework: str) -> None:
    # The device may be another machine's, so its precision is not checked here.
    settings = settings.model_copy(update={"precision": "float32", "execution": "eager"})
    # Our own TensorFlow networks are made from the torch ones, and importing TensorFlow takes seconds.
    framework = framework if is_external_model(spec.model) else "torch"
    with closing(load_object(LEARNERS[algo].learner)(spec, settings, 0, framework)) as learner:
        network = learner.policy.network
    if not is_external_model(spec.model) or framework != "torch":
        return
    if isinstance(network, AgentPolicies):
        for agent, *_ in network.members:
            spaces = {"observation_space": spec.observation_space[agent], "action_space": spec.action_space[agent]}
            validate_network("ppo", spec._replace(**spaces), PPOSettings(), framework)
        return
    space = stack_frame_space(spec.observation_space, network.frame_count, is_multi_agent=False)
    observations = make_example_observations(space)
    # A policy acts on single observations, on which a batch norm without running statistics fails.
    with describe_user_error(f"running the model {spec.model} on a batch of 1"), torch.no_grad():
        network(select_rows(observations, slice(1)))
    with describe_user_error(f"a gradient step of the model {spec.model}"), torch.enable_grad():
        outputs = network.train()(observations).outputs
        if not outputs.isfinite().all():
            raise InputError(f"the model {spec.model} returns values that are not finite, for a state of ones")
        outputs.sum().backward()
    _validate_state_dict(learner.spec, observations)


def _validate_state_dict(spec: NetworkSpec, observations: TensorTree) -> None:
    """Evaluations and stored policies are new instances with the same state dict, so that must decide the outputs."""
    rng = np.random.default_rng(0)
    original, copy = build_backend(spec, rng), build_backend(spec, rng)
    weights = original.get_weights()
    for name in original.parameter_names:
        # The heads begin at zero, which would hide any difference.
        weights[name] += np.asarray(0.1 * rng.standard_normal(weights[name].shape), np.float32)
    outputs = []
    for backend in (original, original, copy):
        backend.set_weights(weights)
        outputs.append(backend.compute_outputs(observations).outputs)
    is_deterministic = torch.equal(outputs[0], outputs[1])
    if is_deterministic and not torch.allclose(outputs[0], outputs[2], atol=1e-5):
        raise InputError(
            f"the model {spec.model} has random values outside its state_dict, which a stored policy would lose: "
            "keep tensors with register_buffer, and layers in an nn.ModuleList"
        )
