"""A contest, whose returns cancel in self-play. It is scored by wins and losses against fixed opponents."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from rlsuite.core.terminal import print_table
from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import MULTI_AGENT, make_vector_env
from rlsuite.envs.adapters.sharded import get_process_count, spread_envs
from rlsuite.envs.batched import BatchedEnv
from rlsuite.evaluation.checker import get_env_statistics
from rlsuite.evaluation.games import GameResults, play_games, randomize_opening
from rlsuite.evaluation.matches import get_sides, seat_players
from rlsuite.problems.base import Problem, summarize_scores
from rlsuite.problems.multi_agent.line_games import find_line_game
from rlsuite.problems.multi_agent.problem import MultiAgentProblem
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription
from rlsuite.problems.user_rules import UserRule, attach_policy

_MAX_ENVS = 100
_OUTCOMES = {"win": 1, "draw": 0, "loss": -1}

type OpponentFactory = Callable[[np.random.Generator], PolicyFunction]


class GameProblem(Problem):
    """The episode counts are per seat and opponent. The functions in `opponent_specs` do not enter the score."""

    description = ProblemDescription(metric="win rate minus loss rate", samples="games")

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        opponent_specs: Sequence[str] = (),
        groups: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(env, env_config, **options)
        self._opponent_specs, self._groups = opponent_specs, groups

    def make_env(self, final: bool) -> BatchedEnv:
        return make_vector_env(self.env, min(self.get_episode_count(final), _MAX_ENVS), self.env_config)

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        is_rule, results = isinstance(policy, UserRule), {}
        # A rule may read its environment's attributes.
        with spread_envs(1 if self._opponent_specs else get_process_count()), self.make_env(final) as env:
            play_seats = partial(self._play_seats, env, policy, seed, self.get_episode_count(final))
            game = find_line_game(env)
            results["random"] = play_seats(partial(make_random_policy, env.single_action_space))
            if game:
                results["win or block"] = play_seats(game.make_win_or_block_policy)
            scored_outcomes = np.concatenate([seat.outcomes for seats in results.values() for seat in seats.values()])
            if game and final and not is_rule:
                results["minimax, depth 4"] = play_seats(game.make_minimax_policy)
            for rule in map(UserRule, () if is_rule else self._opponent_specs):
                make_rule = partial(lambda _rng, rule: rule, rule=rule)
                with attach_policy(rule, env):
                    if final:
                        results[rule.name] = play_seats(make_rule)
                    results[f"{rule.name}, random opening"] = play_seats(make_rule, has_random_opening=True)
        return {**summarize_scores(scored_outcomes, final), "matches": list(_describe_matches(results, final))}

    def compare_policies(self, policy: PolicyFunction, opponent: PolicyFunction, seed: int) -> float:
        """Return the share of wins minus that of losses against `opponent`, over all seats."""
        with self.make_env(final=False) as env:
            results = self._play_seats(env, policy, seed, self.validation_episode_count, lambda _: opponent, True)
        return float(np.mean([seat.outcomes for seat in results.values()]))

    def _play_seats(
        self,
        env: BatchedEnv,
        policy: PolicyFunction,
        seed: int,
        game_count: int,
        make_opponent: OpponentFactory,
        has_random_opening: bool = False,
    ) -> dict[str, GameResults]:
        results = {}
        for index, (seat, side) in enumerate(get_sides(env, self._groups).items()):
            rng = np.random.default_rng([seed, index])
            players = seat_players(env, policy, side, make_opponent(rng))
            players = randomize_opening(env, players, rng) if has_random_opening else players
            with attach_policy(policy, env):
                results[seat] = play_games(env, players, side, seed, game_count)
        return results

    def compute_references(self, seed: int) -> Metrics:
        with self.make_env(final=False) as env:
            policies = {"random": make_random_policy(env.single_action_space, np.random.default_rng(0))}
            if game := find_line_game(env):
                policies["win_or_block"] = game.make_win_or_block_policy(np.random.default_rng(0))
        # They play as many games as a validation, so that training starts soon.
        problem = GameProblem(self.env, self.env_config, (), self._groups, episode_count=self.validation_episode_count)
        return {name: problem.evaluate(policy, seed, final=False)["score"] for name, policy in policies.items()}

    def print_report(self, metrics: Metrics) -> None:
        rows = [
            [match["against"], match["seat"], *(_format_rate(match, name) for name in _OUTCOMES)]
            for match in metrics["matches"]
        ]
        print_table(["against", "seat", *(f"{name} (95% interval)" for name in _OUTCOMES)], rows)
        opponents = "random play and win or block" if "win_or_block" in metrics["references"] else "random play"
        print(f"\nEach row has {self.episode_count:,} games.")
        if any(match["intervals"] is None for match in metrics["matches"]):
            print("A row without intervals repeats a single game.")
        print(f"Score: {metrics['score']:.3f}, the share of wins minus that of losses against {opponents}")
        for name in ("random", "win_or_block"):
            if name in metrics["references"]:
                print(f"In the policy's seat, {name.replace('_', ' ')} scores {metrics['references'][name]:.3f}.")
        if metrics.get("comparisons"):
            print("The differences below are in that score. The table has the games against your baselines.")

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.multi_agent.outcome_picture import render_outcomes

        return render_outcomes(metrics["matches"]) if "matches" in metrics else super().render_image(policy, metrics)


def _describe_matches(results: dict[str, dict[str, GameResults]], with_intervals: bool) -> Iterator[Metrics]:
    for opponent, seats in results.items():
        for seat, (outcomes, is_repeated) in seats.items():
            counts = {name: int(np.count_nonzero(outcomes == value)) for name, value in _OUTCOMES.items()}
            intervals = None
            if with_intervals and not is_repeated:
                intervals = {name: _compute_interval(count, len(outcomes)) for name, count in counts.items()}
            rates = {name: count / len(outcomes) for name, count in counts.items()}
            yield {"against": opponent, "seat": seat, **rates, "intervals": intervals}


def _compute_interval(count: int, total: int) -> list[float]:
    # Its import takes longer than a validation.
    from scipy import stats

    return [float(bound) for bound in stats.binomtest(count, total).proportion_ci(method="wilson")]


def _format_rate(match: Metrics, name: str) -> str:
    if match["intervals"] is None:
        return f"{match[name]:.1%}"
    low, high = match["intervals"][name]
    return f"{match[name]:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def create_agents_problem(
    env: str, env_config: EnvConfig, opponent_specs: Sequence[str], is_contest: bool | None = None, **options: Any
) -> Problem:
    """Without `is_contest`, random play decides it. A built-in task has opponents of its own."""
    if is_contest is None:
        is_contest = env not in MULTI_AGENT and get_env_statistics(env, env_config).is_contest is not False
    if is_contest:
        return GameProblem(env, env_config, opponent_specs, **options)
    return MultiAgentProblem(env, env_config, **options)
