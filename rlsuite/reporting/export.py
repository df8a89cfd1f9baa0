"""`rlsuite export`: a stored policy as ONNX, from observations to greedy actions."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from unittest import mock
from urllib.parse import quote

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from gymnasium import spaces
from torch import Tensor, nn

from rlsuite.core.actions import ActionConverter
from rlsuite.core.frames import stack_frame_space
from rlsuite.core.space_tree import assemble_leaves, list_leaves
from rlsuite.core.spaces import count_outputs, get_embedding_size, get_observation_state, get_shapes, get_state_keys
from rlsuite.core.types import TensorTree
from rlsuite.envs.observations import SINGLE_AGENT_KEY
from rlsuite.errors import InputError, describe_user_error
from rlsuite.models import is_external_model, resolve_model_name
from rlsuite.models.action_outputs import compute_action_outputs, list_output_names
from rlsuite.models.agent_policies import AgentPolicies
from rlsuite.models.distributions import ActionCodec
from rlsuite.models.examples import make_example_observations
from rlsuite.models.network import PolicyNetwork, SingleAgentNetwork
from rlsuite.policy import TrainedPolicy, load_policy
from rlsuite.reporting.export_check import is_faithful
from rlsuite.storage.files import write_output
from rlsuite.storage.records import PolicyVersion

_OPSET = 18
_PRODUCER = "rlsuite"
_MEMORY = "memory"


def export_onnx(run: Path, path: Path, version: PolicyVersion, trust_code: bool = False) -> None:
    """Write the policy to `path`, or one file per agent with the agent's name appended."""
    policy = load_policy(run, version, trust_code=trust_code)
    if policy.network.framework != "torch":
        raise InputError(f"the policy in {run} is a TFModelV2, which cannot be exported: use rlsuite.load_policy")
    if not isinstance(policy.action_space, spaces.Dict):
        return _write_model(path, _GreedyModule(policy, None))
    paths = {agent: path.with_stem(f"{path.stem}-{quote(str(agent), safe='')}") for agent in policy.action_space}
    for agent_path in paths.values():
        if agent_path.expanduser().exists() and not _is_exported_policy(agent_path.expanduser()):
            raise InputError(f"{agent_path} exists and is not one of rlsuite's exports: choose another --onnx")
    for agent, agent_path in paths.items():
        _write_model(agent_path, _GreedyModule(policy, agent))


def _is_exported_policy(path: Path) -> bool:
    try:
        return onnx.load_from_string(path.read_bytes()).producer_name == _PRODUCER
    except (OSError, DecodeError):
        return False


class _GreedyModule(nn.Module):
    """Maps one tensor per entry of `input_spaces` to the actions of `agent`, or of the only agent."""

    def __init__(self, policy: TrainedPolicy, agent: str | None) -> None:
        super().__init__()
        self.network, self._agent = policy.network, agent
        space, action_space = policy.observation_space, policy.action_space
        space, action_space = (space, action_space) if agent is None else (space[agent], action_space[agent])
        if isinstance(policy.network, AgentPolicies):
            self.network, self._agent = policy.network.get_policy(cast(str, agent)), None
        self._codec = self.network.codec if isinstance(self.network, SingleAgentNetwork) else ActionCodec(action_space)
        converter = policy.action_converters.get(SINGLE_AGENT_KEY if agent is None else agent)
        self._converter = converter or ActionConverter(action_space)
        self._state_sizes: dict[str, int] = {}
        if get_state_keys(space) and resolve_model_name("torch", policy.model) in ("mlp", "kp_mask"):
            # These models concatenate the keys, so their input is one vector.
            self._state_sizes = get_shapes(space["state"], spaces.flatdim)
            state_space = spaces.Box(-np.inf, np.inf, (sum(self._state_sizes.values()),))
            space = spaces.Dict([*{**space, "state": state_space}.items()]) if len(space) > 1 else state_space
        self._space = stack_frame_space(space, self.network.frame_count, is_multi_agent=False)
        if isinstance(space, spaces.Dict) and not get_embedding_size(space, count_outputs(action_space)):
            # Only a ModelV2 might read a vector of ones.
            unused_keys = (
                ["avail_actions"] if self._agent is not None or isinstance(self.network, PolicyNetwork) else []
            )
            self._space = spaces.Dict([item for item in self._space.items() if item[0] not in unused_keys])
        self.input_spaces = {".".join(map(str, path)) or "observation": box for path, box in list_leaves(self._space)}
        self.output_names = list_output_names(self._converter)
        if (memory := self.network.get_initial_state(1)) is not None:
            self.input_spaces[_MEMORY] = spaces.Box(-np.inf, np.inf, memory.shape[1:])
            self.output_names.append(f"next_{_MEMORY}")
        self.has_user_code = is_external_model(policy.model)
        self.dynamic_axes = self._list_dynamic_axes(policy.model)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        observations: TensorTree = assemble_leaves(self._space, iter(inputs))
        if self._state_sizes:
            entries = get_observation_state(observations).split(list(self._state_sizes.values()), dim=-1)
            state = {"state": dict(zip(self._state_sizes, entries, strict=True))}
            observations = observations | state if isinstance(observations, dict) else state
        observations = observations if self._agent is None else {self._agent: observations}
        memory = inputs[-1] if self.network.is_stateful else None
        outputs, _, memory = self.network(observations, memory, with_values=False)
        actions = self.network.build_distribution(outputs, observations).get_mode()
        if self._agent is not None:
            # One group, with one agent.
            actions = next(iter(actions.values()))[:, 0]
        action_outputs = compute_action_outputs(self._converter, self._codec.scale_actions(actions)).values()
        return *action_outputs, *([] if memory is None else [memory])

    def _list_dynamic_axes(self, model: str) -> dict[str, dict[int, str]]:
        axes = {name: {0: "batch"} for name in (*self.input_spaces, *self.output_names)}
        # The engineered features are traced for one size.
        if self.network.supports_variable_size and (model in ("attention", "candidate_scorer") or self.has_user_code):
            row_axis = 2 if self.network.frame_count > 1 else 1
            for name, space in self.input_spaces.items():
                if name == "action_mask" and self.network.has_variable_actions:
                    axes[name][1] = "action"
                elif name.startswith(("state", "observation")) and len(space.shape) == row_axis + 1:
                    axes[name][row_axis] = f"{name}.row"
        return axes


def _write_model(path: Path, module: _GreedyModule) -> None:
    model = _trace_model(module)
    if module.has_user_code:
        # A trace freezes whatever is not a torch operation, and some layers also freeze their input's size.
        if not is_faithful(model, module, module.input_spaces, {}):
            raise InputError(
                "the exported graph does not act like the network: its forward must use torch operations only, with "
                "no NumPy, randomness or branch on a tensor's values"
            )
        if not is_faithful(model, module, module.input_spaces, module.dynamic_axes):
            print("The network's layers fix the number of rows in an export, so the file takes only that of training.")
            module.dynamic_axes = {name: {0: "batch"} for name in module.dynamic_axes}
            model = _trace_model(module)
    model.producer_name = _PRODUCER
    write_output(path, model.SerializeToString())
    description = ", ".join(f"{name} {space.dtype}{list(space.shape)}" for name, space in module.input_spaces.items())
    print(f"Wrote {path}, from a batch of {description} to {', '.join(module.output_names)}")


@contextmanager
def _explain_export_errors() -> Iterator[None]:
    # torch turns its log on even with `verbose=False`, and after an error prints the whole traced graph there.
    with mock.patch("torch._C._jit_set_onnx_log_enabled"), describe_user_error("exporting the network"):
        try:
            yield
        except torch.onnx.OnnxExporterError as error:
            # The rest of the message lists nodes of that graph.
            reason = str(error).partition("[Caused by")[0].strip(" .")
            raise InputError(
                f"the network has an operation that cannot be exported: {reason}. "
                "Replace it in the model's forward, or use rlsuite.load_policy"
            ) from None


def _trace_model(module: _GreedyModule) -> onnx.ModelProto:
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), _explain_export_errors():
        # Tracing is deprecated, but it takes a second where `torch.export` takes ten.
        torch.onnx.export(
            module.eval(),
            tuple(map(make_example_observations, module.input_spaces.values())),
            cast(str, content),
            input_names=list(module.input_spaces),
            output_names=module.output_names,
            dynamic_axes=module.dynamic_axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(content.getvalue())
