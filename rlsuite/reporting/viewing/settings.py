"""The flags of `rlsuite watch` and `rlsuite play`."""

from pathlib import Path

from pydantic import Field

from rlsuite.settings import Settings, TrustSettings


class WatchSettings(TrustSettings):
    gif: Path | None = Field(None, description="write one episode to this file instead of opening a window")
    frames: int = Field(600, ge=1, le=3000, description="the most frames in the GIF")
    speed: int = Field(1, ge=1, description="steps per frame")
    fps: float = Field(25, ge=0.1, le=50, description="frames per second")
    seed: int = Field(0, ge=0, description="chooses the episodes")
    last: bool = Field(False, description="show the latest policy instead of the best")
    live: bool = Field(False, description="follow a run that is training, and plot its score")


class PlaySettings(Settings):
    width: int = Field(32, description="the board's width")
    height: int = Field(24, description="the board's height")
    fps: float = Field(8, ge=0.1, le=1000, description="steps per second")
    seed: int | None = Field(None, ge=0, description="fixes where the food appears")


class GameSettings(TrustSettings):
    seat: str | None = Field(None, description="the agent that you play (default: the first)")
    seed: int | None = Field(None, ge=0, description="fixes the game's random events")
    last: bool = Field(False, description="play the latest policy instead of the best")
