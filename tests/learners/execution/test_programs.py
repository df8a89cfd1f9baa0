"""What holds without a C++ compiler or a GPU: whole graphs, no host reads, and what the cache's key depends on."""

import os
import subprocess
import sys
from pathlib import Path

import optree
import pytest
import torch
from execution_helpers import CASES, make_case, record_calls, train_until
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rlsuite.learners.execution.compile_cache import get_package_path
from rlsuite.learners.execution.compiler import trace_program
from rlsuite.learners.execution.guards import CodeGuard
from rlsuite.learners.execution.program import describe_call

TESTS_DIRECTORY = Path(__file__).parents[2]


@pytest.mark.parametrize("case", CASES)
def test_every_function_is_one_graph_that_equals_the_eager_call(case):
    learner, collector = make_case(case)
    for function, arguments in record_calls(learner, collector):
        program, state = describe_call(
            function, arguments, CodeGuard(modules=learner.policy.network.modules()).definitions
        )
        graph, _, structure = trace_program(program)
        traced_state = [storage.clone() for storage in state]
        outputs = graph(*traced_state, *[leaf.contiguous() for leaf in optree.tree_leaves(arguments)])
        expected, expected_structure = optree.tree_flatten(function(*arguments))
        assert structure == expected_structure
        # The part of a replay buffer that is not yet written may hold NaN.
        torch.testing.assert_close((outputs, traced_state), (expected, state), atol=2e-5, rtol=1e-4, equal_nan=True)


class RefuseHostConversions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in ("numpy", "tolist", "cpu", "__array__")
        return function(*args, **kwargs or {})


class RefuseDataDependentOperators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert not {*operator.tags} & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}, operator
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("case", CASES)
def test_update_reads_no_tensor_on_the_host(case):
    learner, collector = make_case(case)
    train_until(learner, collector, 1)
    batch, update_count = learner.sample(collector), learner.update_count
    with RefuseHostConversions(), RefuseDataDependentOperators():
        learner.train_on_batch(batch)
    assert learner.update_count > update_count


def list_package_paths(case, **overrides):
    return [get_package_path(describe_call(*call)[0]) for call in record_calls(*make_case(case, **overrides))]


@pytest.mark.parametrize(
    ("case", "overrides"),
    [
        ("masked PPO", {"entropy_coeff": 0.3, "clip_param": 0.1, "grad_clip": 7, "num_epochs": 2, "gamma": 0.5}),
        ("dueling DQN", {"gamma": 0.5, "reward_scale": 3, "epsilon_end": 0.5, "tau": 0.5}),
        ("SAC", {"alpha_lr": 0, "initial_alpha": 3, "target_entropy": 0.5, "tau": 0.5, "noise_correlation_steps": 0}),
        ("MATD3", {"actor_lr": 0.1, "tau": 0.5, "exploration_noise": 1, "target_noise": 1, "output_penalty": 1}),
    ],
)
def test_trials_of_a_sweep_share_programs_unless_shapes_differ(case, overrides):
    paths = list_package_paths(case)
    assert list_package_paths(case, seed=1, lr=0.123, **overrides) == paths
    assert list_package_paths(case, model_options={"hidden": [8]}) != paths


def test_programs_are_equal_across_processes_and_training_imports_no_compiler():
    program = (
        "import sys; from execution_helpers import *\n"
        "from rlsuite.learners.execution.compile_cache import get_package_path\n"
        "from rlsuite.learners.execution.program import describe_call\n"
        "print([get_package_path(describe_call(*call)[0]) for call in record_calls(*make_case('large group'))])\n"
        "print({'sympy', 'torch._dynamo'} & set(sys.modules))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=TESTS_DIRECTORY, env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert first.endswith(b".pt2')]\nset()\n")
