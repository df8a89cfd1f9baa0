"""Snake's settings. They are separate from the dynamics, because Numba is slow to import."""

from typing import Literal

from pydantic import Field

from rlsuite.settings import Settings

ObservationType = Literal["classic", "relative", "spatial", "grid"]
END_REASONS = ("hit_wall", "hit_body", "starved", "won")


class SnakeSettings(Settings):
    width: int = Field(32, ge=3, le=500, description="the board's width in cells")
    height: int = Field(24, ge=3, le=500, description="the board's height in cells")
    observation: ObservationType = "spatial"
    starve_per_length: int | None = Field(None, ge=1, le=1000)
    """Steps without food allowed per cell of the snake. Without it the limit is the board's cell count."""
    starve_penalty: float = Field(0, le=0)
    curriculum: bool = False
    """Start on small boards, and advance to the next size when a score reaches the board's width plus height."""
    rehearsal: float = Field(0, ge=0, lt=1)
    """The fraction of a batch that stays on the curriculum's small boards, which become crowded sooner."""
