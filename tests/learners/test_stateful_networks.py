import numpy as np
import pytest
import torch
from fake_envs import CueRecall, LargestRow, MaskedBanditPair, StepCounter
from learner_helpers import make_learner, randomize_weights, save_policy, train_and_score
from user_models import Perceptron, get_spec

import rlsuite
from rlsuite.errors import InputError

SETTINGS = {
    "ppo": {"train_batch_size": 160, "minibatch_size": 80},
    "reinforce": {"episodes_per_update": 64},
    "dqn": {"learning_starts": 0, "steps_per_update": 8, "train_batch_size": 32, "target_update_every": 5},
}


def train_on_recall(algo, model="mlp", **options):
    """Return the learner, and its greedy policy's mean return."""
    settings = {"model": model, "model_options": options, "num_envs": 32, "lr": 0.01, **SETTINGS[algo]}
    learner, collector = make_learner(CueRecall, algo, **settings)
    return learner, train_and_score(learner, collector, 25)


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_masked_recall_is_learned_with_memory(algo, memory):
    assert train_on_recall(algo, memory=memory)[1] == 1


@pytest.mark.parametrize("algo", SETTINGS)
def test_masked_recall_is_learned_with_enough_frames_only(algo):
    assert train_on_recall(algo, frame_stack=3)[1] == 1
    assert train_on_recall(algo)[1] < 0.65


@pytest.mark.parametrize("options", [{"memory": "gru"}, {"frame_stack": 3}])
def test_user_module_learns_recall(options):
    assert train_on_recall("ppo", get_spec(Perceptron), **options)[1] == 1


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_state_is_reset_at_episode_starts_and_carried_across_rollouts(memory):
    settings = {"model_options": {"memory": memory}, "num_envs": 8, "train_batch_size": 40}
    learner, collector = make_learner(CueRecall, "ppo", **settings)
    network = randomize_weights(learner.policy, 0.2).network
    batches = [learner.sample(collector) for _ in range(2)]
    states = torch.cat([batch["observations"]["state"] for batch in batches], dim=1)
    episode_start = torch.cat([batch["episode_start"] for batch in batches], dim=1)
    assert torch.equal(episode_start, states[:, :, 0] != 0)
    assert not batches[1]["episode_start"][:, 0].all()
    expected = torch.zeros(*episode_start.shape, 3)
    for env_index, time in np.ndindex(*episode_start.shape):
        if episode_start[env_index, time]:
            state = None
        expected[env_index, time], _, state = network({"state": states[env_index, time][None]}, state)

    # A gradient step unrolls the second rollout from its stored state.
    batch = batches[1]
    outputs = network.unroll_sequences(batch["observations"], batch["initial_state"], batch["episode_start"]).outputs
    torch.testing.assert_close(outputs, expected[:, 5:], atol=1e-5, rtol=0)
    distribution = network.build_distribution(outputs, batch["observations"])
    log_probs, _ = distribution.compute_log_prob_and_entropy(batch["actions"])
    torch.testing.assert_close(log_probs, batch["log_probs"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", [{"memory": "lstm"}, {"frame_stack": 3}, {"memory": "gru", "frame_stack": 2}])
def test_loaded_policy_keeps_its_state_until_reset(options, tmp_path):
    learner, _ = train_on_recall("ppo", **options)
    save_policy(
        tmp_path, learner.spec, learner.policy.get_weights(), f"{CueRecall.reset.__code__.co_filename}:CueRecall", {}
    )
    policy, actions_after_reset = rlsuite.load_policy(tmp_path), set()
    for cue in (0, 1):
        policy.reset()
        assert policy.act(np.float32([2 * cue - 1]), [0, 0, 1]) == 2
        assert policy.act(np.float32([0]), [1, 1, 0]) == cue
        policy.reset()
        actions_after_reset.add(policy.act(np.float32([0]), [1, 1, 0]))
    assert len(actions_after_reset) == 1
    with pytest.raises(InputError, match=r"reset\(\)"):
        policy.act(np.zeros((3, 1), np.float32), np.ones((3, 3)))


def test_stacks_restart_with_each_episode_and_end_with_the_final_observation():
    settings = {"model_options": {"frame_stack": 3}, "num_envs": 1, "rollout_length": 4, "n_step": 1}
    learner, collector = make_learner(lambda: StepCounter(length=3, truncates=True), "dqn", **settings)
    batch = learner.sample(collector)
    assert batch["observations"][:, :, 0].tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [0, 0, 0]]
    assert batch["next_observations"][:, :, 0].tolist() == [[0, 0, 1], [0, 1, 2], [1, 2, 3], [0, 0, 1]]


@pytest.mark.parametrize("options", [{"memory": "gru"}, {"frame_stack": 2}])
def test_attention_scores_rows_with_a_history(options):
    settings = {"model": "attention", "model_options": options, "train_batch_size": 256, "minibatch_size": 128}
    assert train_and_score(*make_learner(LargestRow, "ppo", lr=0.005, **settings), 10) > 0.8


def test_maddpg_learns_with_stacked_frames():
    settings = {"num_envs": 16, "learning_starts": 64, "steps_per_update": 8, "train_batch_size": 32, "actor_lr": 0.003}
    learner, collector = make_learner(MaskedBanditPair, "maddpg", model_options={"frame_stack": 2}, lr=0.01, **settings)
    assert train_and_score(learner, collector, 80) == 1


def test_dqn_refuses_memory_with_a_remedy():
    with pytest.raises(InputError, match=r"memory needs --algo ppo or reinforce.*frame_stack"):
        make_learner(CueRecall, "dqn", model_options={"memory": "gru"})
