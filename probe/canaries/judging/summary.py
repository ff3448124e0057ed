"""What a batch of canaries has shown so far."""

from collections.abc import Collection

from msgspec import structs

from probe.canaries.judging.attribution import attribute, weighed_together
from probe.catalogue import Catalogue
from probe.config import Config
from probe.config.canary import built_in_canaries
from probe.state.batch import Batch
from probe.state.model import Verdict


def verdict_of(
    batch: Batch, config: Config, catalogue: Catalogue, silenced: Collection[str], now: float
) -> Verdict:
    trials = weighed_together(batch.trials, catalogue)
    for trial in trials:
        if trial.waiting_on and trial.result.outcome == "pending":
            trial.result.waits_for = trial.waiting_on.symptom
            if trial.extra and trial.is_kept_waiting:  # one full node is no news
                trial.waiting_on = None
    findings = attribute(trials, catalogue, silenced)
    failed = {(trial.earlier or trial).result.symptom for trial in trials}
    overdue = {t.result.waits_for for t in trials if t.waiting_on and not t.result.carried_over}
    for finding in findings:
        # A carried-over wait that the judge has not counted yet is no alarm. The next run asks again.
        if finding.severity == "WARNING" and finding.symptom not in {*failed, *overdue, "pool-busy"}:
            finding.severity = "INFO"
    results = [trial.result for trial in trials]
    swept = [trial for trial in trials if not trial.extra]
    tested = {t.result.target for t in swept if t.started and t.result.outcome in ("passed", "failed")}
    unskipped = {t.result.target for t in swept if t.result.outcome != "skipped"}
    spared = {t.result.target for t in swept} - unskipped
    # The plan's count includes targets past those that it lists as skipped.
    skipped = max(batch.coverage.skipped, len(spared))
    interrupted = any(trial.setback == "interrupted" for trial in swept)
    closed = interrupted or batch.coverage.skipped == batch.coverage.targets
    if results and closed and all(result.outcome == "skipped" for result in results):
        summary = f"no canary can run, as {results[0].reason}"
        findings.append(catalogue.finding("pool-busy", summary, scope="pool"))
    order = {canary.name: n for n, canary in enumerate((*built_in_canaries(), *config.canary))}
    results.sort(key=lambda result: (result.schedd, result.target, order.get(result.name, 0)))
    return Verdict(
        time=max((result.ended for result in results if result.ended), default=now),
        canaries=results,
        findings=findings,
        coverage=structs.replace(batch.coverage, tested=len(tested), skipped=skipped),
        notes=batch.notes,
        details=batch.details,
    )
