from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from rlsuite.storage.files import read_progress
from rlsuite.storage.metrics_writer import MetricsWriter


def test_writer_drops_rows_after_the_checkpoint(tmp_path):
    directory = tmp_path / "trials/seed-0"
    for start, logged_steps in ((0, [10, 20, 30]), (20, [25, 35])):
        writer = MetricsWriter(directory, start, {})
        for steps in logged_steps:
            writer.add_scalars(steps, steps / 10, {"evaluation/score": steps})
    assert [row["evaluation/score"] for row in read_progress(directory)] == [10, 20, 25, 35]
    events = EventAccumulator(str(directory)).Reload().Scalars("evaluation/score")
    assert (
        [row["env_steps"] for row in read_progress(directory)] == [event.step for event in events] == [10, 20, 25, 35]
    )


def test_same_named_trials_of_different_runs_get_their_own_hparams_rows(tmp_path):
    group_names = set()
    for parent in ("a", "b"):
        MetricsWriter(directory := tmp_path / parent / "run/trials/point-0-seed-0", 0, {"lr": 0.1})
        (content,) = EventAccumulator(str(directory)).Reload().PluginTagToContent("hparams").values()
        group_names.add(metadata.parse_session_start_info_plugin_data(content).group_name)
    assert len(group_names) == 2
