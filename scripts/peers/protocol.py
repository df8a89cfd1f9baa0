"""What every measured script shares, ours included: a JSON job on stdin, the clocks, and a JSON result on stdout."""

import json
import sys
import time

# A JIT compiler may compile again in the second round, whose inputs are the first round's outputs.
COMPILATION_ROUNDS = 2
WARM_UP_SECONDS = 1


def read_job():
    return json.load(sys.stdin)


def print_result(result):
    print(json.dumps(result), flush=True)


def configure_torch():
    """Give a peer the process-wide torch settings that rlsuite has."""
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)


class SteadyStateTimer:
    """Times `seconds` of training, after `COMPILATION_ROUNDS` rounds and then `WARM_UP_SECONDS` more.

    A round samples and updates. `finish_compilation` is called after the compilation rounds. `synchronize` must block
    until the device is idle, and is called only before the two readings that give the rate.
    """

    def __init__(self, seconds, finish_compilation=lambda: None, synchronize=lambda: None):
        self._seconds, self._finish_compilation, self._synchronize = seconds, finish_compilation, synchronize
        self._round_count, self._compiled_time, self._start_time, self._start_steps = 0, None, None, 0
        # Timestamps are Unix times, because the parent subtracts the time at which it started this process.
        self.result = {"training_timestamp": time.time()}

    def record_round(self, env_steps):
        """Take the total `env_steps` after a round, and return whether `result` is complete."""
        self._round_count += 1
        if self._compiled_time is None:
            if self._round_count >= COMPILATION_ROUNDS:
                self._finish_compilation()
                self._compiled_time = time.perf_counter()
        elif self._start_time is None:
            if time.perf_counter() - self._compiled_time >= WARM_UP_SECONDS:
                self._synchronize()
                self.result["steady_state_timestamp"] = time.time()
                self._start_time, self._start_steps = time.perf_counter(), env_steps
        elif time.perf_counter() - self._start_time >= self._seconds:
            self._synchronize()
            self.result["train_seconds"] = time.perf_counter() - self._start_time
            self.result["env_steps"] = env_steps - self._start_steps
            return True
        return False

    def time_rounds(self, run_round):
        """Call `run_round`, which returns the total environment steps, until `result` is complete. Return `result`."""
        while not self.record_round(run_round()):
            pass
        return self.result
