"""`rlsuite play RUN`: a person takes one seat of a game against a trained policy, in the terminal."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from rlsuite.core.agents import ACTING
from rlsuite.core.process import prepare_process
from rlsuite.core.spaces import get_action_mask, sample_random_actions
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.tree import select_rows
from rlsuite.core.types import ArrayTree
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.evaluation.games import compute_outcomes
from rlsuite.evaluation.matches import seat_players
from rlsuite.policy import TrainedPolicy, load_policy
from rlsuite.problems.multi_agent.line_games import find_line_game
from rlsuite.problems.raw_view import RawView, open_raw_view
from rlsuite.reporting.viewing.env_code import prepare_env_code
from rlsuite.reporting.viewing.settings import GameSettings
from rlsuite.settings import validate_name
from rlsuite.storage.trial_directory import read_manifest

_VERDICTS = {1: "You win", 0: "A draw", -1: "You lose"}


class _Terminal:
    """Shows the game to the person in `seat`, and reads their moves."""

    def __init__(self, view: RawView, seat: str) -> None:
        self._view, self._env, self._seat = view, view.env, seat
        self._game = find_line_game(view.env)
        if not isinstance(space := view.get_action_spaces(seat)[0], spaces.Discrete):
            raise InputError(f"rlsuite play needs Discrete actions, and {seat} has {space}")

    def select_actions(self, observations: ArrayTree) -> ArrayTree:
        actions = sample_random_actions(self._env.single_action_space, observations, np.random.default_rng(0))
        if observations[ACTING].any():
            row = select_rows(observations, 0)
            self.show_position(self._view.get_observations(0, row)[self._seat])
            actions[self._seat] = np.array([self._read_move(get_action_mask(row[self._seat]))])
        return actions

    def show_position(self, observation: Any) -> None:
        if self._game:
            text = self._game.format_board(observation["observation"])
        elif "ansi" in self._env.render_modes:
            text = str(self._env.envs[0].render())
        else:
            text = f"You observe {observation}"
        print("", *map(strip_control_characters, text.splitlines()), sep="\n")

    def show_final_position(self) -> None:
        if self._game or "ansi" in self._env.render_modes:
            self.show_position(self._game and self._env.envs[0].unwrapped.observe(self._seat))

    def get_move_name(self, agent: str, action: ArrayTree) -> str:
        preprocessor = self._env.preprocessors.get(agent)
        return str(preprocessor.action_converter.decode_rows(action)[0] if preprocessor else action[0])

    def _read_move(self, mask: np.ndarray | None) -> int:
        choices = range(self._env.single_action_space[self._seat].n) if mask is None else np.flatnonzero(mask)
        moves = {self.get_move_name(self._seat, np.array([choice])): choice for choice in choices}
        while (text := input(f"Your move ({' '.join(moves)}, or q): ").strip()) not in moves:
            if text.lower() in ("q", "quit"):
                raise EOFError
            print(f"{text!r:.40} is not a legal move.")
        return int(moves[text])


def play_game(run: Path, settings: GameSettings) -> None:
    prepare_process(threads=1)
    policy = load_policy(run, "last" if settings.last else "best", trust_code=settings.trust_code)
    if not isinstance(policy.action_space, spaces.Dict) or len(policy.action_space) < 2:
        raise InputError(f"rlsuite play needs a game with several agents, and {policy.env} has one: use rlsuite watch")
    agents = {str(agent): agent for agent in policy.action_space}
    validate_name("seat", seat_name := settings.seat or next(iter(agents)), agents)
    prepare_env_code(policy, settings.trust_code)
    with make_vector_env(policy.env, 1, policy.env_config) as env:
        render_config = {"render_mode": "ansi"} if "ansi" in env.render_modes else {}
    with make_vector_env(policy.env, 1, policy.env_config | render_config) as env, open_raw_view(env) as view:
        try:
            _play_episode(view, policy, agents[seat_name], settings.seed)
        except EOFError:
            print("\nThe game is unfinished.")


def _play_episode(view: RawView, policy: TrainedPolicy, seat: str, seed: int | None) -> None:
    env, terminal = view.env, _Terminal(view, seat)
    players = seat_players(env, make_rule_policy(terminal.select_actions), [seat], policy.select_actions)
    print(strip_control_characters(f"You play {seat}" + (", as X." if find_line_game(env) else ".")))
    for step in RolloutCollector(env, cast(int, seed)).finish_episodes(players):
        for agent, has_acted in zip(env.agents, step.info["acted"][0], strict=True):
            if has_acted and agent != seat:
                print(strip_control_characters(f"{agent} plays {terminal.get_move_name(agent, step.actions[agent])}."))
    terminal.show_final_position()
    returns = {agent: float(step.info[f"return/{agent}"][0]) for agent in env.agents}
    outcome = compute_outcomes(np.array([*returns.values()])[None], np.array([agent == seat for agent in returns]))[0]
    manifest = read_manifest(policy.trial_directory)
    task = manifest and manifest.config.task
    verdict = _VERDICTS[outcome] if task and task.evaluation.get("is_contest") else "The episode is over"
    summary = ", ".join(f"{agent} {value:g}" for agent, value in returns.items())
    print(strip_control_characters(f"{verdict}. Returns: {summary}"))
