from decimal import Decimal
from itertools import permutations, product

import pytest
from hypothesis import given, settings
from job_shop_helpers import draw_instance, make_instance

from rlsuite.envs.job_shop.dispatch import RULES
from rlsuite.problems.instances import InfeasibleSolutionError
from rlsuite.problems.job_shop.cp_sat import solve_shop
from rlsuite.problems.job_shop.dispatching import schedule_by_rule
from rlsuite.problems.job_shop.feasibility import check_schedule
from rlsuite.problems.job_shop.instance import Schedule, build_schedule, compute_makespan, list_bookings
from rlsuite.problems.job_shop.lower_bound import compute_lower_bound
from rlsuite.problems.job_shop.problem import JobShopProblem

TWO_JOBS = make_instance([{0: 3}, {1: 2}], [{0: 1, 1: 4}], releases=[0, 1])


def find_optimum_by_enumeration(instance):
    jobs = [index for index, job in enumerate(instance.jobs) for _ in job]
    makespans = []
    for order, machines in product(set(permutations(jobs)), product(*(op for job in instance.jobs for op in job))):
        queues = [
            iter([m for j, m in zip(jobs, machines, strict=True) if j == job]) for job in range(len(instance.jobs))
        ]
        makespans.append(compute_makespan(instance, build_schedule(instance, [(j, next(queues[j])) for j in order])))
    return min(makespans)


def test_feasible_schedule_passes():
    schedule = Schedule([[0, 3], [3]], [[0, 1], [0]])
    check_schedule(TWO_JOBS, schedule)
    assert compute_makespan(TWO_JOBS, schedule) == 5


@pytest.mark.parametrize(
    ("start_times", "machines", "message"),
    [
        ([[0, 3], [2]], [[0, 1], [0]], "machine 'M0' starts job 'J1' at 2, but runs job 'J0' until 3"),
        ([[0, 2], [3]], [[0, 1], [0]], "operation 1 of job 'J0' starts at 2, but the job is ready at 3"),
        ([[1, 4], [0]], [[0, 1], [0]], "'J1' starts at 0, but the job is ready at 1"),
        ([[0, 3], [5]], [[0, 0], [0]], "cannot run on machine 0"),
        ([[0, 3], [1]], [[0, 1], [1]], "runs job 'J1' until 5"),
        ([[0], [3]], [[0], [0]], "for each operation"),
    ],
)
def test_each_violation_is_named(start_times, machines, message):
    with pytest.raises(InfeasibleSolutionError, match=message):
        check_schedule(TWO_JOBS, Schedule(start_times, machines))


@pytest.mark.parametrize(("rule", "expected_job"), [("SPT", 1), ("MWKR", 2), ("MOPNR", 3), ("FIFO", 4)])
def test_rule_selects_its_job_from_queue(rule, expected_job):
    jobs = [{0: 10}], [{0: 1}], [{0: 5}, {1: 50}], [{0: 6}, {1: 1}, {1: 1}], [{0: 7}]
    schedule = schedule_by_rule(make_instance(*jobs, releases=[0, 4, 3, 2, 1]), rule)
    assert schedule.start_times[expected_job][0] == 10


@given(draw_instance())
def test_rules_are_feasible_and_non_delay(instance):
    for rule in RULES:
        check_schedule(instance, schedule_by_rule(instance, rule))
    instance = make_instance(*([dict([min(op.items())]) for op in job] for job in instance.jobs))
    bookings = list_bookings(instance, schedule_by_rule(instance, "MWKR"))
    for index, booking in enumerate(bookings):
        time = bookings[index - 1].end if booking.operation else 0
        for other in sorted(other for other in bookings if other.machine == booking.machine):
            time = max(time, other.end) if other.start <= time and other != booking else time
        assert booking.start <= time


@pytest.mark.parametrize(
    ("instance", "expected"),
    [
        (make_instance([{0: 2}, {1: 3}], [{1: 1}], releases=[4, 0]), 9),
        (make_instance([{1: 2}, {0: 5}, {2: 3}], [{2: 1}, {0: 6}, {1: 4}]), 15),
        (make_instance(*[[{0: "0.3", 1: "0.3"}]] * 3, [{2: "0.1"}]), Decimal("0.5")),
    ],
    ids=["job", "machine with head and tail", "set of machines"],
)
def test_lower_bound(instance, expected):
    assert compute_lower_bound(instance) == expected


@settings(max_examples=20)
@given(draw_instance(max_jobs=3, max_operations=2))
def test_solver_finds_enumerated_optimum_above_lower_bound(instance):
    optimum = find_optimum_by_enumeration(instance)
    assert compute_lower_bound(instance) <= optimum
    for initial_schedule in (None, schedule_by_rule(instance, "SPT")):
        schedule, bound = solve_shop(instance, 60, initial_schedule)
        check_schedule(instance, schedule)
        assert compute_makespan(instance, schedule) == bound == optimum


def test_solver_claims_no_bound_if_times_exceed_its_precision():
    third = "0.3333333333333333333333333333333"
    instance = make_instance([{0: third}, {1: 1}], [{0: 2}])
    schedule, bound = solve_shop(instance, 60, schedule_by_rule(instance, "MWKR"))
    assert (compute_makespan(instance, schedule), bound) == (Decimal("2.3333333333333333333333333333333"), 0)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_solver_order_is_executed_with_actual_durations(noise):
    problem = JobShopProblem("JobShop-v0", {"jobs": 4, "machines": 3, "duration_noise": noise}, 8, solver_time=60)
    optima = [float(solve_shop(shop, 60).lower_bound) for shop in problem.generate_instances(1, True)]
    makespans = problem.compute_references(1)["details"]["CP-SAT"]
    assert all(makespan >= optimum for makespan, optimum in zip(makespans, optima, strict=True))
    assert (makespans == optima) == (not noise)
