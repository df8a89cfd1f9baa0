"""What a section opens with: how the best policy compares with the optimum and the best rule."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from rlsuite.core.number_format import format_number
from rlsuite.problems.base import format_truncation
from rlsuite.problems.intervals import compute_score_interval
from rlsuite.problems.presentation import Reference, ReferenceKind
from rlsuite.reporting.page.best_trial import BestTrial
from rlsuite.reporting.page.grouping import Group, compute_bootstrap_interval, list_test_scores
from rlsuite.reporting.page.leads import LIMIT_KINDS, Lead, Method, Verdict
from rlsuite.reporting.page.score_format import ScoreFormatter
from rlsuite.reporting.page.tables import Table


class Answer(NamedTuple):
    headline: str
    verdict: Verdict
    main_methods: list[Method]
    other_methods: Table
    provenance: str
    warnings: list[str]


def build_answer(best: BestTrial, groups: Sequence[Group]) -> Answer:
    warnings = _list_warnings(best, groups)
    if not best.has_final_score:
        return Answer(_describe_unfinished_trial(best), "undecided", [], Table([], []), "", warnings)
    description, score = best.description, best.metrics["score"]
    interval, main_references = compute_score_interval(best.metrics), select_main_references(best.references)
    formatter = ScoreFormatter(description, [score, *(reference.score for reference in best.references)])
    count = best.metrics.get("episode_count", 0)
    policy = Method(
        "policy",
        formatter.format_score(score),
        description.metric,
        f"95% interval {formatter.format_range(interval)}" if interval else "",
        f"{count:,} {description.samples}" if count > 1 else "",
    )
    leads = {reference.name: Lead(reference, best, interval, formatter) for reference in best.references}
    main_leads = [leads.pop(reference.name) for reference in main_references]
    other_leads = sorted(leads.values(), key=lambda lead: lead.difference)
    headline, verdict = _write_headline(main_leads, policy)
    headers = ["method", description.metric, "difference", "interval", "samples"]
    return Answer(
        headline,
        verdict,
        [policy, *(lead.describe_method() for lead in main_leads)],
        Table(headers, [list(lead.describe_method()) for lead in other_leads]).drop_empty_columns(),
        _describe_provenance(best, groups, formatter),
        warnings,
    )


def select_main_references(references: Sequence[Reference]) -> list[Reference]:
    """Return the best rule or else random actions, any solver, and the optimum or else a bound."""

    def find_best(*kinds: ReferenceKind) -> Reference | None:
        matches = ([reference for reference in references if reference.kind == kind] for kind in kinds)
        return max(next(filter(None, matches), []), key=lambda reference: reference.score, default=None)

    return list(filter(None, [find_best("rule", "random"), find_best("solver"), find_best(*LIMIT_KINDS)]))


def _write_headline(leads: Sequence[Lead], policy: Method) -> tuple[str, Verdict]:
    """The verdict is that against the best rule, unless the policy is optimal."""
    # The distance to a bound that no policy may reach says little.
    leads = [lead for lead in leads if lead.reference.kind != "bound" or lead.is_limit_reached] or leads
    if not leads:
        return f"The policy's {policy.difference} is {policy.value}.", "undecided"
    *first_clauses, last_clause = (lead.write_clause() for lead in leads)
    headline = f"The policy {', '.join(first_clauses)}{', and ' if first_clauses else ''}{last_clause}."
    if leads[-1].is_limit_reached:
        return headline, "ahead"
    return headline, "undecided" if leads[0].reference.kind in LIMIT_KINDS else leads[0].verdict


def _describe_unfinished_trial(best: BestTrial) -> str:
    status, score = best.record.status, best.record.validation_score
    reason = {"failed": "training failed", "interrupted": "training was interrupted"}.get(
        status, "training is not over"
    )
    headline = f"There is no final score: {'the trial was pruned' if status == 'pruned' else reason}."
    if score is None:
        return headline
    value = ScoreFormatter(best.description, [score]).format_score(score)
    return f"{headline} The best {best.description.metric} in validation was {value}."


def _describe_provenance(best: BestTrial, groups: Sequence[Group], formatter: ScoreFormatter) -> str:
    record, trial_count = best.record, sum(len(group.point.trials) for group in groups)
    algorithm, seconds = str(record.settings["algo"]).upper(), format_number(record.train_seconds, 2)
    sentences = [f"{algorithm} trained for {record.env_steps:,} steps in {seconds} s, with seed {record.seed}."]
    if not record.env_steps:
        sentences = ["The initial policy already had the best possible score, so it was not trained."]
    if trial_count > 1:
        sentences.append(f"It ranks first of {trial_count:,} trials: {best.group.name}.")
    if best.is_rechecked:
        sentences.append("These figures are from new episodes, after that choice.")
    if interval := compute_bootstrap_interval(scores := list_test_scores(best.group)):
        mean = formatter.format_score(fmean(scores))
        sentences.append(f"Its {len(scores)} seeds average {mean} (95% interval {formatter.format_range(interval)}).")
    sentences.append(f"{'Lower' if best.description.is_cost else 'Higher'} is better.")
    if {reference.kind for reference in best.references} == {"random"}:
        sentences.append("Random actions are a weak reference: --baseline adds a rule of your own.")
    return " ".join(sentences)


def _list_warnings(best: BestTrial, groups: Sequence[Group]) -> list[str]:
    """Return whatever a reader must know before trusting the headline."""
    warnings, metrics = [format_truncation(best.metrics)], best.metrics
    if best.has_final_score and best.record.env_steps and not best.record.has_updated:
        warnings.append("The policy is untrained: the budget ended before the first update.")
    if isinstance(completed := metrics.get("completed"), float) and completed < 1:
        warnings.append(f"The policy completed {completed:.1%} of its episodes. An early end avoids all later costs.")
    if count := metrics.get("illegal_actions"):
        warnings.append(f"The policy took {count:,} illegal actions in training and the test.")
    trials = [trial for group in groups for trial in group.point.trials]
    failures = [str((trial.model_extra or {}).get("failure")) for trial in trials if trial.status == "failed"]
    if failures:
        prefix = f"{len(failures):,} of {len(trials):,} trials failed, the first with " if len(trials) > 1 else ""
        warnings.append(prefix + failures[0])
    return list(filter(None, warnings))
