import pytest

from rlsuite.storage.checkpoints import CheckpointManager
from rlsuite.storage.records import TrialProgress
from rlsuite.storage.remote import RemoteStorage


def test_incomplete_checkpoint_is_ignored_and_full_disk_keeps_the_latest(tmp_path):
    def raise_disk_full(_):
        raise OSError(28, "No space survivors on device")

    checkpoints = CheckpointManager(RemoteStorage(tmp_path), "trial")
    for steps in (1, 2, 3):
        checkpoints.save_checkpoint(lambda _: None, TrialProgress(env_steps=steps, best_checkpoint_steps=1))
    with pytest.raises(OSError, match="No space"):
        checkpoints.save_checkpoint(raise_disk_full, TrialProgress(env_steps=4, best_checkpoint_steps=4))
    assert sorted(int(directory.name[-1]) for directory in tmp_path.glob("trial/*")) == [1, 3]
    (tmp_path / "trial/checkpoint_000000000009").mkdir()
    assert checkpoints.find_latest()[1].env_steps == 3
