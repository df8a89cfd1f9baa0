import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from execution_helpers import make_case, train_until
from learner_helpers import make_learner, randomize_weights

import rlsuite
from rlsuite.envs import make_env
from rlsuite.learners.execution.flat_parameters import FlatParameters
from rlsuite.learners.execution.optimizer import Adam
from rlsuite.models.layers import MLP


def test_flat_adam_equals_torch_adam_with_clipping():
    network = MLP([3, 40, 2])
    reference, inputs = pickle.loads(pickle.dumps(network)), torch.linspace(-1, 1, 24).view(8, 3)
    optimizer = Adam(FlatParameters(dict(network.named_parameters())), grad_clip=torch.tensor(0.1))
    optimizer.lr.fill_(0.01)
    reference_optimizer = torch.optim.Adam(reference.parameters(), lr=0.01)
    for scale in (1, 100, 0.01):
        optimizer.minimize_loss(scale * network(inputs).square().mean())
        reference_optimizer.zero_grad()
        (scale * reference(inputs).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 0.1)
        reference_optimizer.step()
    torch.testing.assert_close(network.state_dict(), reference.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", ["masked PPO", "dueling DQN"])
def test_xla_trains_like_plain_tensorflow_graphs(case):
    learners = [make_case(case, framework="tf2", execution=execution) for execution in ("auto", "eager")]
    weights, expected = (train_until(learner, collector, 6) for learner, collector in learners)
    for name in expected:
        np.testing.assert_allclose(weights[name], expected[name], atol=2e-4)
    uses_xla = [
        any(graph.function_def.attr["_XlaMustCompile"].b for graph, _ in learner.policy._graphs.values())
        for learner, _ in learners
    ]
    assert uses_xla == [True, False]


def test_backend_is_thread_safe_and_picklable():
    learner, _ = make_learner(partial(make_env, "CartPole-v1"), "ppo", num_envs=1)
    backend, batches = randomize_weights(learner.policy, 0.2), np.random.default_rng(0).random((400, 64, 4), np.float32)
    expected = [backend.compute_logits(batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(backend.compute_logits, batches)), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(backend)).compute_logits(batches[0]), expected[0])


def test_loaded_policy_reflects_changes_to_its_network(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "format_1.zip", tmp_path)
    policy = rlsuite.load_policy(tmp_path / "dqn")
    original_action = policy.act(np.zeros(11))
    policy.network.actor[-1].bias.data = 1000 * torch.eye(3)[original_action - 1]
    assert policy.act(np.zeros(11)) == (original_action - 1) % 3
