import numpy as np
import pytest
import torch
from agent_envs import HiddenPrize, LateRewards, LateWorker, MixedTeam, Nim, TurnRecall
from hypothesis import given, settings
from hypothesis import strategies as st
from learner_helpers import make_learner, randomize_weights, train_and_score

from rlsuite.core.agents import GLOBAL_STATE
from rlsuite.core.tree import map_tree
from rlsuite.data.returns import compute_turn_advantages
from rlsuite.errors import InputError

FAST = {"num_envs": 16, "train_batch_size": 256, "minibatch_size": 128, "lr": 0.01, "execution": "eager"}


def make_fast_learner(env_class, algo="mappo", model_options=None, **settings):
    return make_learner(env_class, algo, model_options={"hidden": [16], **(model_options or {})}, **FAST | settings)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=12), st.integers(0, 99))
def test_turn_advantages_equal_gae_over_one_agents_decisions(steps, seed):
    """Each step says whether the agent acts. The episode ends where the number is 0."""
    acts, done = np.array([act for act, _ in steps]), np.array([number == 0 for _, number in steps[:-1]])
    gamma, lambda_, length = 0.9, 0.5, len(done)
    rewards, values = np.random.default_rng(seed).normal(size=(2, length + 1))
    waiting = ~acts[1:] & ~done
    arrays = rewards[:-1], (values * acts)[:-1], (values * acts)[1:] * ~done, done, waiting
    advantages, is_complete = compute_turn_advantages(*map(torch.from_numpy, arrays), gamma, lambda_)

    def compute_expected(time):
        end = next((end for end in range(time, length) if done[end] or acts[end + 1]), None)
        if end is None:
            return None
        error = rewards[time : end + 1].sum() - values[time]
        return error if done[end] else error + gamma * (values[end + 1] + lambda_ * (compute_expected(end + 1) or 0))

    for time in np.flatnonzero(acts[:-1]):
        expected = compute_expected(time)
        assert is_complete[time] == (expected is not None)
        assert advantages[time] == pytest.approx(expected or 0)


@pytest.mark.parametrize(
    ("env_class", "algo", "options", "best_return"),
    [
        (MixedTeam, "mappo", {}, 1),
        (MixedTeam, "ippo", {}, 1),
        (LateWorker, "mappo", {}, 4),
        (LateWorker, "mappo", {"frame_stack": 2}, 4),
        (LateRewards, "mappo", {}, 2),
        (TurnRecall, "ippo", {"memory": "gru", "memory_size": 16}, 1),
    ],
)
def test_agents_reach_the_best_return(env_class, algo, options, best_return):
    learner, collector = make_fast_learner(env_class, algo, options, pool_share=0, entropy_coeff=0)
    assert train_and_score(learner, collector, 0) < 0.7 * best_return
    assert train_and_score(learner, collector, 20) > 0.95 * best_return


@pytest.mark.parametrize("memory", [None, "lstm"])
@pytest.mark.parametrize("share_weights", [True, False])
@pytest.mark.parametrize("env_class", [Nim, LateRewards, LateWorker, HiddenPrize])
def test_update_recomputes_the_log_probs_and_values_of_sampling(env_class, share_weights, memory):
    options = {"memory": memory} if memory else {}
    learner, collector = make_fast_learner(
        env_class, "mappo", options, share_weights=share_weights, num_envs=4, train_batch_size=28
    )
    network = randomize_weights(learner.policy).network
    learner.sample(collector)
    batch = learner.sample(collector)
    observations, is_trained = batch["observations"], batch["weights"] > 0
    with torch.no_grad():
        outputs, values, _ = (
            network.unroll_sequences(observations, batch["initial_state"], batch["episode_start"])
            if memory
            else network(observations)
        )
    log_probs, _ = network.build_distribution(outputs, observations).compute_log_prob_and_entropy(batch["actions"])
    assert is_trained.any()
    torch.testing.assert_close(log_probs[is_trained], batch["log_probs"][is_trained], atol=1e-4, rtol=0)
    sampled_values = (batch["value_targets"] - batch["advantages"]).float()
    torch.testing.assert_close(values[is_trained], sampled_values[is_trained], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("algo", "expected_values"), [("mappo", [0, 2]), ("ippo", [1, 1])])
def test_only_the_central_critic_sees_the_state_and_both_bootstrap_a_truncation(algo, expected_values):
    learner, collector = make_fast_learner(HiddenPrize, algo, gamma=0.5, lambda_=0)
    for _ in range(30):
        learner.update(learner.sample(collector))
    observations = dict.fromkeys(HiddenPrize.possible_agents, torch.zeros(2, 1))
    values = learner.compute_values(observations | {GLOBAL_STATE: torch.tensor([[0.0, 1], [1, 1]])})
    np.testing.assert_allclose(values, np.repeat([expected_values], 3, axis=0).T, atol=0.25)


@pytest.mark.parametrize(
    ("env_class", "settings", "members"),
    [
        (LateWorker, {}, [["worker_0", "worker_1"]]),
        (LateWorker, {"groups": "day,night"}, [["worker_0"], ["worker_1"]]),
        (lambda: LateWorker(["worker_1"]), {}, [["worker_0"], ["worker_1"]]),
        (HiddenPrize, {}, [["north", "south"], ["east"]]),
        (HiddenPrize, {"groups": "a,b,a"}, [["north", "east"], ["south"]]),
        (HiddenPrize, {"share_weights": False}, [["north"], ["south"], ["east"]]),
    ],
)
def test_groups_come_from_the_setting_then_the_environment_then_the_names(env_class, settings, members):
    assert make_fast_learner(env_class, **settings)[0].policy.network.members == members


@pytest.mark.parametrize("frame_count", [1, 2])
def test_maddpg_takes_its_groups_from_the_environment(frame_count):
    learner, _ = make_learner(HiddenPrize, "maddpg", model_options={"frame_stack": frame_count}, local_critics="poles")
    assert {group.name: group.agents for group in learner.actors.groups} == {
        "poles": ["north", "south"],
        "other": ["east"],
    }


@pytest.mark.parametrize(
    ("env_class", "algo", "settings", "message"),
    [
        (MixedTeam, "mappo", {"groups": "a,b"}, "one for each of switch, dials, lever"),
        (MixedTeam, "mappo", {"groups": "a,a,b"}, "switch and dials are both in group a, but their spaces differ"),
        (Nim, "mappo", {"model_options": {"frame_stack": 2}}, "use memory=gru"),
        (Nim, "mappo", {"num_envs": 8, "train_batch_size": 16}, "2 players need more than 2"),
        (Nim, "maddpg", {}, "turn-based .* use --algo mappo"),
    ],
)
def test_unsupported_setup_is_refused(env_class, algo, settings, message):
    with pytest.raises(InputError, match=message):
        learner, collector = make_learner(env_class, algo, **settings)
        learner.sample(collector)


def test_pool_opponent_moves_in_its_seats_and_adds_no_loss():
    learner, collector = make_fast_learner(Nim, num_envs=4, train_batch_size=12, pool_share=0.5, opponent_noise=0)
    state = learner.get_inference_state()
    for weights, action in ((state["weights"], 0), (state["opponent"], 1)):
        weights["policies.0.actor.1.bias"][action] = 50
    learner.set_inference_state(state)
    batch = learner.sample(collector)
    # The learner takes one token and the opponent two, in three moves.
    movers = collector.observations["player_1"]["state"]
    assert movers.argmax(1).tolist() == [6, 5, 7, 7]
    # The third move's outcome is still unknown.
    assert batch["weights"].view(3, 4).tolist() == [[1, 0, 1, 1], [0, 1, 1, 1], [0, 0, 0, 0]]


def test_pool_spans_the_whole_history_and_is_restored():
    learner, collector = make_fast_learner(Nim, num_envs=4, train_batch_size=16, pool_size=4)
    history = []
    for _ in range(13):
        history.append(learner.policy.get_weights()["policies.0.actor.1.bias"].tolist())
        learner.update(learner.sample(collector))
    restored, _ = make_fast_learner(Nim, num_envs=4, pool_size=4, seed=1)
    restored.set_inference_state(learner.get_inference_state())
    restored.set_training_state(state := learner.get_training_state())
    assert [weights["policies.0.actor.1.bias"].tolist() for weights in state["pool"]["snapshots"].values()] == history[
        ::4
    ]
    map_tree(np.testing.assert_array_equal, restored.get_training_state(), state)
    map_tree(np.testing.assert_array_equal, restored.get_inference_state(), learner.get_inference_state())
