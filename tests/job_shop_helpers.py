"""Job shops for tests."""

from decimal import Decimal

from hypothesis import strategies as st

from rlsuite.problems.job_shop.instance import Instance

_PROBABILITIES = st.sampled_from([0, 0.4, 1])
ENV_CONFIGS = st.fixed_dictionaries(
    {
        "jobs": st.sampled_from([1, 3, (2, 9)]),
        "machines": st.sampled_from([1, 3, (2, 7)]),
        "durations": st.sampled_from([1, (1, 99)]),
        "candidates": st.sampled_from([2, 64]),
        **dict.fromkeys(["skip_probability", "revisit_probability", "alternative_probability"], _PROBABILITIES),
        **dict.fromkeys(["release_spread", "duration_noise"], _PROBABILITIES),
    }
)


def make_instance(*jobs, releases=None):
    """Each job is a list of `{machine: duration}`."""
    jobs = [[{machine: Decimal(time) for machine, time in operation.items()} for operation in job] for job in jobs]
    machine_count = 1 + max(machine for job in jobs for operation in job for machine in operation)
    names = [f"J{index}" for index in range(len(jobs))], [f"M{index}" for index in range(machine_count)]
    return Instance(jobs, list(map(Decimal, releases or [0] * len(jobs))), *names)


@st.composite
def draw_instance(draw, max_jobs=5, max_operations=4):
    """It may have revisits, alternatives, releases, and durations that are 0 or decimal."""
    times = st.sampled_from(["0", "0.1", "0.2", "0.3", "1", "2.5", "7"])
    operations = st.dictionaries(st.integers(0, 2), times, min_size=1, max_size=2)
    jobs = draw(st.lists(st.lists(operations, min_size=1, max_size=max_operations), min_size=1, max_size=max_jobs))
    return make_instance(*jobs, releases=draw(st.none() | st.lists(times, min_size=len(jobs), max_size=len(jobs))))
