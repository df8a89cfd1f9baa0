"""bfloat16, which torch emulates where the CPU lacks it."""

import numpy as np
import pytest
import torch
from execution_helpers import make_case, record_calls
from fake_envs import MaskedBandit
from learner_helpers import make_learner, randomize_weights

from rlsuite.data.tensors import to_tensors
from rlsuite.errors import InputError
from rlsuite.learners.execution.compiler import trace_program
from rlsuite.learners.execution.program import describe_call

WIDE = {"model_options": {"hidden": [128, 128]}}


def set_bfloat16_support(monkeypatch, is_supported):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_supported})


@pytest.mark.parametrize(
    ("is_supported", "hidden", "precision", "expected"),
    [
        (True, [128, 128], "auto", True),
        (False, [128, 128], "auto", False),
        (True, [64, 64], "auto", False),
        (True, [64, 64], "bfloat16", True),
        (True, [128, 128], "float32", False),
    ],
)
def test_bfloat16_is_used_in_wide_layers_where_supported(is_supported, hidden, precision, expected, monkeypatch):
    set_bfloat16_support(monkeypatch, is_supported)
    learner, _ = make_case("masked PPO", model_options={"hidden": hidden}, precision=precision)
    assert learner.policy.uses_bfloat16 == expected


@pytest.mark.parametrize(
    ("is_supported", "overrides"),
    [(False, {}), (True, {"model_options": {"hidden": [8]}}), (True, {"framework": "tf2"})],
)
def test_bfloat16_is_refused_where_it_would_have_no_effect(is_supported, overrides, monkeypatch):
    set_bfloat16_support(monkeypatch, is_supported)
    with pytest.raises(InputError, match="precision=bfloat16 needs"):
        make_case("masked PPO", precision="bfloat16", **overrides)


@pytest.mark.parametrize("case", ["masked PPO", "dueling DQN", "discrete MADDPG", "SAC"])
def test_only_products_are_in_bfloat16(case, monkeypatch):
    set_bfloat16_support(monkeypatch, True)
    program, state = describe_call(*record_calls(*make_case(case, precision="bfloat16"))[-1])
    graph = trace_program(program).graph.graph
    products = [node for node in graph.nodes if node.target is torch.ops.aten.mm.default]
    assert {node.meta["val"].dtype for node in products} == {torch.float32, torch.bfloat16}
    assert {node.meta["val"].dtype for node in graph.output_node().all_input_nodes} == {torch.float32}
    assert torch.bfloat16 not in {storage.dtype for storage in state}


def test_sampling_and_update_agree_and_greedy_actions_ignore_the_precision(monkeypatch):
    set_bfloat16_support(monkeypatch, True)
    (learner, collector), (reference, _) = (
        make_learner(MaskedBandit, "ppo", train_batch_size=256, precision=precision, **WIDE)
        for precision in ("auto", "float32")
    )
    policy, reference_policy = randomize_weights(learner.policy, 0.2), randomize_weights(reference.policy, 0.2)
    batch = learner.sample(collector)
    errors = []
    for network in (policy.network, reference_policy.network):
        distribution = network.build_distribution(network(batch["observations"]).outputs, batch["observations"])
        errors.append(
            (distribution.compute_log_prob_and_entropy(batch["actions"])[0] - batch["log_probs"]).abs().mean()
        )
    assert errors[0] < 1e-5
    assert errors[1] > 1e-4
    observations = collector.observations
    np.testing.assert_array_equal(policy.compute_logits(observations), reference_policy.compute_logits(observations))
    assert policy.compute_outputs(to_tensors(observations)).outputs.dtype == torch.float32


def test_ppo_learns_in_bfloat16(monkeypatch):
    set_bfloat16_support(monkeypatch, True)
    learner, collector = make_learner(MaskedBandit, "ppo", train_batch_size=512, lr=0.005, precision="bfloat16")
    returns = []
    for _ in range(15):
        learner.update(learner.sample(collector))
        returns.append(collector.pop_episode_stats()["return"].mean())
    assert returns[0] < 0.7 and returns[-1] > 0.9
