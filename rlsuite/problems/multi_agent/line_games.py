"""Fixed opponents and a text board for PettingZoo's tic-tac-toe and connect four.

A board is two integers with one bit per cell: the mover's pieces and the other player's. Each row has one unused bit,
so that no line wraps around.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from rlsuite.core.agents import ACTING, list_agents
from rlsuite.core.spaces import Space, get_shapes
from rlsuite.core.types import ArrayTree, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.batched import BatchedEnv

_ILLEGAL = -100
MINIMAX_DEPTH = 4


class Boards(NamedTuple):
    mover: np.ndarray
    opponent: np.ndarray


class LineGame:
    def __init__(self, row_count: int, column_count: int, line_length: int, has_gravity: bool) -> None:
        self._shape, self._line_length, self._has_gravity = (row_count, column_count), line_length, has_gravity
        action_count = column_count * (1 if has_gravity else row_count)
        self.observation_shapes = {"action_mask": (action_count,), "state": (*self._shape, 2)}

    @cached_property
    def _cell_bits(self) -> np.ndarray:
        rows, columns = np.indices(self._shape)
        return 1 << (rows * (self._shape[1] + 1) + columns)

    def encode_boards(self, planes: np.ndarray) -> Boards:
        """`planes` is an observation [board, row, column, player], with the mover first."""
        return Boards(*np.einsum("brcp,rc->pb", planes.astype(np.int64), self._cell_bits))

    def score_moves(self, boards: Boards, depth: int) -> np.ndarray:
        """Return [board, action] by minimax over `depth` moves: above 0 for a forced win, and below for a loss."""
        occupied, bits = boards.mover | boards.opponent, self._cell_bits
        supported = occupied >> (self._shape[1] + 1) | bits[-1].sum() if self._has_gravity else bits.sum()
        moves = (supported & ~occupied)[:, None] & (bits.sum(0) if self._has_gravity else bits.ravel())
        pieces = boards.mover[:, None] | moves
        # An earlier win has a higher score.
        scores = np.where(moves != 0, depth * self._has_line(pieces), _ILLEGAL)
        if depth > 1:
            is_open = scores == 0
            replies = self.score_moves(Boards(boards.opponent[is_open.nonzero()[0]], pieces[is_open]), depth - 1).max(1)
            scores[is_open] = np.where(replies == _ILLEGAL, 0, -replies)
        return scores

    def _has_line(self, pieces: np.ndarray) -> np.ndarray:
        lines, width = np.zeros_like(pieces), self._shape[1] + 1
        for stride in (1, width - 1, width, width + 1):
            lines |= np.bitwise_and.reduce([pieces >> (stride * index) for index in range(self._line_length)])
        return lines != 0

    def make_win_or_block_policy(self, rng: np.random.Generator) -> PolicyFunction:
        """It wins at once if it can, or else blocks the other player's win, or else moves at random."""
        return self._make_policy(
            lambda boards: 2 * self.score_moves(boards, 1) + self.score_moves(Boards(boards.opponent, boards.mover), 1),
            rng,
        )

    def make_minimax_policy(self, rng: np.random.Generator) -> PolicyFunction:
        """It knows only wins and losses, and breaks ties at random."""
        return self._make_policy(lambda boards: self.score_moves(boards, MINIMAX_DEPTH), rng)

    def _make_policy(self, score_moves: Callable[[Boards], np.ndarray], rng: np.random.Generator) -> PolicyFunction:
        def select_actions(observations: ArrayTree) -> ArrayTree:
            actions = {}
            for agent, is_acting in zip(list_agents(observations), observations[ACTING].T, strict=True):
                scores = rng.random(observations[agent]["action_mask"].shape)
                scores[is_acting] += score_moves(self.encode_boards(observations[agent]["state"][is_acting]))
                actions[agent] = scores.argmax(1)
            return actions

        return make_rule_policy(select_actions)

    def format_board(self, planes: np.ndarray) -> str:
        """Show the viewer's pieces as X, and each action's number on its cell or under its column."""
        numbers = np.arange(planes[..., 0].size).reshape(self._shape).astype(str)
        cells = np.select([planes[..., 0] > 0, planes[..., 1] > 0], ["X", "O"], "." if self._has_gravity else numbers)
        return "\n".join(" ".join(row) for row in [*cells, *numbers[: int(self._has_gravity)]])


LINE_GAMES = {
    "tictactoe_v3": LineGame(3, 3, line_length=3, has_gravity=False),
    "connect_four_v3": LineGame(6, 7, line_length=4, has_gravity=True),
}
"""By the name in an environment's metadata."""


def find_line_game(env: BatchedEnv) -> LineGame | None:
    """A user's wrapper may keep the name, and change the observation or the actions."""
    game, spaces = LINE_GAMES.get(env.name), cast(Space, env.single_observation_space).values()
    return game if game and all(get_shapes(space) == game.observation_shapes for space in spaces) else None
