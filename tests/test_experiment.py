import pytest

from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task


class MinimalExperiment(Experiment):
    def define(self):
        return Task("Corridor-v0", self.env_config)


def test_default_report_fits_an_overridden_evaluate(capsys):
    class CustomScore(MinimalExperiment):
        def evaluate(self, policy, seed, final):
            return {"score": 7.0}

    experiment = CustomScore.from_settings({})
    experiment.report(experiment.evaluate(None, 0, final=True) | {"references": experiment.references(0)})
    assert capsys.readouterr().out == "Score: 7\n"


def test_default_report_lists_overridden_references(capsys):
    metrics = {"score": 1.0, "error": 0.5, "references": {"heuristic": 2.0, "details": {}}}
    MinimalExperiment.from_settings({}).report(metrics)
    assert capsys.readouterr().out.endswith("greedy episodes\nheuristic: 2\n")


@pytest.mark.parametrize("name", ["env_config", "learner"])
def test_nested_settings_must_be_mappings(name):
    with pytest.raises(InputError, match=f"{name}=3 must be a mapping"):
        MinimalExperiment.from_settings({name: 3, "env.length": 5, "lr": 0.1})
