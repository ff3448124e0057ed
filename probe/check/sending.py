"""The canaries' part of a run, with what the pool's memory says is due to be tried."""

from collections import defaultdict

from probe.canaries.planning import coverage, gate, library
from probe.canaries.planning.plan import Extra
from probe.canaries.running.campaign import Campaign
from probe.canaries.running.workspace import Workspace
from probe.check import inventory, other_schedds, standing
from probe.check.pool_state import Memory
from probe.config.canary import CONTROL, Canary
from probe.deadline import Deadline
from probe.model import Report
from probe.pool.session import Session
from probe.state.memory import proofs
from probe.state.memory.records import Failure
from probe.state.model import State
from probe.state.store import Store


class CanaryStep:
    def __init__(self, session: Session, store: Store, state: State, memory: Memory, check: str) -> None:
        """Raises NoWorkspace."""
        request = session.request
        workspace = Workspace(request.account, store.folder, request.config.canaries.shared_dir)
        self._defined = {canary.name: canary for canary in library.all_canaries(request.config)}
        # Secrets are scrubbed from the state file, so a site's canary is taken from the config again.
        for trial in state.batch.trials if state.batch else ():
            trial.canary = self._defined.get(trial.canary.name, trial.canary)
        self.campaign = Campaign(session, state, workspace)
        self._session = session
        self._memory = memory
        self._check = check
        self._to_pass: dict[str, list[str]] = {}

    def send(self, canaries: list[Canary], deadline: Deadline) -> None:
        self._session.queues += other_schedds.to_try(self._session)
        wanted = {failure.canary for failure in self._due() if not failure.blamed}
        broken = coverage.broken(self._memory.known, self._session.request)
        self.campaign.run(canaries, deadline, wanted, self._extras, broken)

    def add_results(self, report: Report) -> None:
        """Put the canaries' results in the report and the memory, and the failures that still stand."""
        session, campaign, now = self._session, self.campaign, self._memory.now()
        if verdict := campaign.verdict()[0]:
            report.canaries, report.coverage = verdict.canaries, verdict.coverage
            report.findings = list(verdict.findings)
            report.verdict_time = verdict.time if verdict.time < report.started else None
            report.notes += verdict.notes
            report.details += verdict.details
        report.last_passed = campaign.last_passed
        report.notes += campaign.notes + other_schedds.note_on_untried(session, report.canaries)
        report.details += campaign.details
        features = library.features_that_disprove(self._defined.values())
        self._memory.update(
            lambda known: proofs.without_disproved(
                proofs.note_results(known, report.canaries, report.findings, now, self._check), features
            )
        )
        unanswered = standing.unanswered(self._due(), inventory.usable(session), report.canaries)
        report.findings += standing.findings(unanswered, session.catalogue, now, self._memory.silenced)
        by_node = defaultdict(list)
        for trial in campaign.trials if self._to_pass else ():
            by_node[trial.result.node].append(trial)
        report.nodes = [
            gate.with_proofs(node, self._to_pass[node.name], campaign.chosen, by_node[node.name])
            if node.name in self._to_pass
            else node
            for node in report.nodes
        ]

    def _extras(self, chosen: list[str]) -> list[Extra]:
        session, known = self._session, self._memory.known
        request, usable = session.request, inventory.usable(session)
        if request.baseline:
            self._to_pass = gate.still_to_pass(request.baseline, session.survey, known, chosen)
        suspects = coverage.never_proved(known, usable, request, session.timers)
        return [
            *(Extra(CONTROL, "", schedd=queue.name) for queue in session.queues if queue.optional),
            *coverage.retests(self._due(), usable, self._memory.silenced),
            *coverage.for_quarantined(known, chosen, request),
            *coverage.for_suspects(suspects, chosen, request),
            *coverage.rotation(known, usable, request, suspects),
            *gate.extras(self._to_pass, session.survey),
        ]

    def _due(self) -> list[Failure]:
        """The open failures to test again, without other checks' in canaries that this one does not send."""
        schedds = {queue.name for queue in self._session.queues}
        due = coverage.due_failures(self._memory.known, self._session.request, set(self._defined), schedds)
        return [f for f in due if f.canary in self.campaign.chosen or f.check in ("", self._check)]
