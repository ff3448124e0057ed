"""The canaries' part of a run, with what the pool's memory says is due to be tried."""

from msgspec import structs

from probe.canaries.planning import coverage, library
from probe.canaries.running.campaign import Campaign
from probe.canaries.running.workspace import Workspace
from probe.check import inventory
from probe.check.pool_state import Memory
from probe.config.canary import Canary
from probe.deadline import Deadline
from probe.model import CanaryResult, Report
from probe.pool.session import Session
from probe.state.memory.records import Failure
from probe.state.model import State
from probe.state.store import Store


class Sending:
    def __init__(self, session: Session, store: Store, state: State, memory: Memory) -> None:
        """Raises NoWorkspace."""
        request = session.request
        workspace = Workspace(request.account, store.folder, request.config.canaries.shared_dir)
        self._defined = {canary.name: canary for canary in library.all_canaries(request.config)}
        # The state file holds no secret, and so may not hold a site's canary whole.
        for trial in state.batch.trials if state.batch else ():
            trial.canary = self._defined.get(trial.canary.name, trial.canary)
        self.campaign = Campaign(session, state, workspace)
        self._session = session
        self._memory = memory

    def send(self, canaries: list[Canary], deadline: Deadline) -> None:
        known, usable = self._memory.known, inventory.usable(self._session)
        extras = coverage.retests(self._due(), usable, self._memory.silenced)
        self.campaign.run(
            canaries, deadline, extras + coverage.rotation(known, usable, self._session.request)
        )

    def add_verdict(self, report: Report) -> list[CanaryResult]:
        """Put the canaries' verdict in the report, and return the results that are news."""
        verdict, standing = self.campaign.verdict()
        if verdict:
            report.canaries, report.coverage = verdict.canaries, verdict.coverage
            report.findings = [structs.replace(finding) for finding in verdict.findings]
            report.verdict_time = verdict.time if standing or verdict.time < report.started else None
            report.notes += verdict.notes
            report.details += verdict.details
        report.notes += self.campaign.notes
        report.details += self.campaign.details
        return [] if standing else report.canaries

    def untried(self, report: Report) -> list[Failure]:
        """The earlier failures that this run should have tried again, and did not."""
        return coverage.untried(self._due(), inventory.usable(self._session), report)

    def _due(self) -> list[Failure]:
        schedds = {queue.name for queue in self._session.queues}
        return coverage.due_failures(self._memory.known, self._session.request, set(self._defined), schedds)
