import signal

import pytest

from rlsuite.core.signals import handle_stop_signals


@pytest.mark.parametrize(("interval_seconds", "expected_count"), [(0.001, 1), (1, 2)])
def test_immediate_repeat_of_a_signal_counts_once(monkeypatch, interval_seconds, expected_count):
    calls = []
    with handle_stop_signals(lambda: calls.append(True)):
        for now in (0, interval_seconds):
            monkeypatch.setattr("time.monotonic", lambda now=now: now)
            signal.raise_signal(signal.SIGTERM)
    assert len(calls) == expected_count
