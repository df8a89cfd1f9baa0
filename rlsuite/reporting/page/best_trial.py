"""The trial that a section presents, and what its problem says about it. Only this part runs a run's code."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache

from rich.text import Text

from rlsuite.core.process import prepare_process
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, find_experiment
from rlsuite.problems.comparison import print_comparisons
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, list_stored_references
from rlsuite.reporting.evaluate import read_evaluation_config
from rlsuite.reporting.page.grouping import Group
from rlsuite.storage.ranking import find_best_trial


class BestTrial:
    """A part that cannot be loaded is left out with a notice, since the stored scores still make a report."""

    def __init__(self, groups: Sequence[Group], trust_code: bool) -> None:
        """`groups` are those of one problem, the best first."""
        candidates = ((group, trial) for group in groups if (trial := find_best_trial(group.point.trials)))
        self.group, self.record = next(candidates, (groups[0], groups[0].point.trials[0]))
        recheck = self.group.run.summary.best or {}
        self.is_rechecked = recheck.get("folder") == self.record.folder
        self.metrics: Metrics = recheck if self.is_rechecked else self.record.model_dump()
        self.has_final_score = self.is_rechecked or self.record.status == "finished"
        self.description, self.references = ProblemDescription(metric="score"), list_stored_references(self.metrics)
        self.experiment: Experiment | None = None
        self.picture: CaptionedImage | None = None
        self.printed_report = ""
        self.notices: list[str] = []
        self._trust_code = trust_code
        with self._catch_errors("This section has the stored scores only"):
            self.experiment = self._load_experiment()
            self._read_problem(self.experiment)
        if self.experiment and self.has_final_score:
            with self._catch_errors("This section lacks the experiment's own report"):
                self.printed_report = self._capture_report(self.experiment)
        if self.experiment and self.record.status != "failed" and (self.record.env_steps or self.has_final_score):
            with self._catch_errors("This section has no picture"):
                self.picture = self.experiment.scoring_problem.render_image(self._make_policy(), self.metrics)

    def _load_experiment(self) -> Experiment:
        stored = self.group.run.read_trial(self.record)
        # Without a task, `define` would run again, and check the environment.
        config = stored.manifest.config.model_copy(update={"task": self.group.task})
        stored = stored._replace(manifest=stored.manifest.model_copy(update={"config": config}))
        config, _ = read_evaluation_config(stored, {"baselines": []}, self._trust_code)
        return find_experiment(config.experiment, config.settings["framework"]).from_config(config)

    def _read_problem(self, experiment: Experiment) -> None:
        # The problem knows nothing about the score of another `evaluate`, or about other `references`.
        if type(experiment).evaluate is not Experiment.evaluate:
            return
        problem = experiment.scoring_problem
        self.description = problem.description
        self.metrics = {"episode_count": problem.episode_count} | self.metrics
        if self.has_final_score and type(experiment).references is Experiment.references:
            self.references = problem.list_references(self.metrics)

    def _capture_report(self, experiment: Experiment) -> str:
        with redirect_stdout(io.StringIO()) as output:
            experiment.report(self.metrics)
            print_comparisons(self.metrics)
        return Text.from_ansi(output.getvalue()).plain

    def _make_policy(self) -> PolicyFunction:
        """Return a policy that loads on its first call, since that imports torch and some pictures need none."""

        @cache
        def load_function() -> PolicyFunction:
            from rlsuite.policy import load_policy

            prepare_process(threads=1)
            return load_policy(self.group.run.path / self.record.folder, trust_code=self._trust_code).select_actions

        return lambda *arguments: load_function()(*arguments)

    @contextmanager
    def _catch_errors(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A message's later sentences may name the flags of other commands.
            reason = str(error).partition(". ")[0] if isinstance(error, InputError) else repr(error)
            self.notices.append(f"{consequence}: {reason}.")
            print(strip_control_characters(f"{self.group.run_name}: {self.notices[-1]}"), file=sys.stderr)
