import json
from datetime import date, timedelta

import numpy as np
import pytest
from experiment_helpers import build_learner, train_learner

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.envs.inventory.history import generate_weekly_demands
from rlsuite.errors import InputError
from rlsuite.experiments.inventory import Inventory
from rlsuite.reporting.solve import solve_input


def write_history(path, demands, step=1):
    rows = [f"{date(2024, 1, 1) + timedelta(step * index)},{demand}" for index, demand in enumerate(demands)]
    path.write_text("\n".join(["date,quantity", *rows]))
    return path


@pytest.mark.parametrize(
    ("settings", "min_score"),
    [
        # The best capped base-stock costs 6.912.
        ({"penalty": 9, "lead_time": 4}, -6.91),
        ({"problem": "multi_echelon", "env.backlog": "true", "episodes": 200}, 500),
    ],
)
def test_default_recipe_reaches_a_score_that_the_untrained_policy_fails(settings, min_score):
    experiment = Inventory.from_settings(settings)
    learner, collector = build_learner(experiment)
    scores = []
    for step_count in range(0, 2_000_001, 100_000):
        train_learner(learner, collector, step_count)
        scores.append(experiment.evaluate(learner.policy.select_greedy_actions, TEST_SEED, final=False)["score"])
        if scores[-1] > min_score:
            break
    assert scores[0] < min_score < scores[-1]


def test_history_is_back_tested_and_solve_orders_for_the_next_period(tmp_path, capsys):
    demands, run = generate_weekly_demands(280, seed=3), tmp_path / "run"
    path = write_history(tmp_path / "sales.csv", demands)
    (trial,) = rlsuite.train("inventory", out=run, demand=path, lead_time=2, steps=250_000, episodes=50)["trials"]
    assert trial["leads"]["capped_base_stock"]["beats_baseline"]
    assert trial["leads"]["capped_base_stock"]["episodes"] == 70 // 14
    assert (run / "episode.png").read_bytes().startswith(b"\x89PNG")
    Inventory.from_settings({"demand": path, "lead_time": 2}).report(trial)
    assert "back-test on the last 70 periods" in capsys.readouterr().out

    def solve_order(**arguments):
        solve_input(str(run), arguments, as_json=True)
        return json.loads(capsys.readouterr().out)

    monday = solve_order(stock=15, pipeline="12")
    assert monday["period"] == "2024-10-07"
    assert monday["forecast"] == pytest.approx([12, 12, 14], rel=0.2)
    assert solve_order(stock=40, pipeline="30")["order"] < monday["order"]
    # Thursday's order arrives for Saturday's peak.
    thursday = solve_order(stock=19, pipeline="26", demand=write_history(tmp_path / "new.csv", [*demands, 12, 12, 14]))
    assert thursday["order"] > monday["order"] + 10
    with pytest.raises(InputError, match="lead_time=2 needs 1"):
        solve_order(stock=1, pipeline="1,2")
    with pytest.raises(InputError, match="a period is 7 days, but the policy's is 1 day"):
        solve_order(stock=1, pipeline="1", demand=write_history(tmp_path / "weeks.csv", demands, step=7))


def test_later_demand_tunes_no_rule(tmp_path):
    demands, parameters = generate_weekly_demands(40, seed=3), []
    for history in (demands, demands[:30] + [90] * 10):
        experiment = Inventory.from_settings({"demand": write_history(tmp_path / "sales.csv", history)})
        parameters.append(experiment.scoring_problem.tune_rules())
    np.testing.assert_equal(*parameters)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"problem": "multi_echelon", "penalty": 3}, "--penalty does not apply"),
        ({"lead_time": 2, "env.lead_time": 3}, "drop one"),
        ({"lead_time": 0}, "lead_time=0"),
        ({"fill_missing": True}, "--fill-missing needs --demand"),
        ({"problem": "newsvendor", "demand": "sales.csv"}, "--demand needs --problem lost_sales"),
        ({"problem": "newsvendor", "model": "ordinal"}, "needs a Discrete action"),
    ],
)
def test_setting_without_effect_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        build_learner(Inventory.from_settings(settings))
