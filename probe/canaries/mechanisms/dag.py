"""A DAG of two nodes. The trial's job is DAGMan, and the second node runs the payload."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Optional

from probe.bindings.daemons import Queue
from probe.bindings.records import Event
from probe.canaries.mechanisms.base import Check, Mechanism, Problem, SiteFacts, limit_named
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.catalogue.codes import JobEvent
from probe.config import CanarySettings
from probe.privacy import scrub
from probe.state.batch import Trial
from probe.system.untrusted import read_inside

_FAILED = "dag-failed"
_DAG, _DEBUG_LOG, _FIRST, _SEED, _HANDED = "canary.dag", "dagman.out", "first.sh", "seed.dat", "handed.dat"
_NODES = "JOB first first.sub\nJOB second second.sub\nPARENT first CHILD second\n"
# What the nodes' description shares with DAGMan's: the tags, the expiry, and what site policy may ask for.
_SHARED = re.compile(
    r"MY\..*|accounting_group.*|request_(cpus|memory|disk)|batch_name|notification|initialdir|log|hold|periodic_remove"
)
_ENVIRONMENT = (
    f"_CONDOR_DAGMAN_LOG={_DEBUG_LOG} _CONDOR_MAX_DAGMAN_LOG=0 _CONDOR_DAGMAN_USER_LOG_SCAN_INTERVAL=1"
    " _CONDOR_DAGMAN_USE_STRICT=0"  # or its warning about a log under /tmp is fatal
)
_COMPLAINT = re.compile(
    r"(?:\b(?:ERROR|Error)\b|Failed to submit job|submit error).*|Node \S+ job proc .* failed.*"
)


class Dag(Mechanism):
    feature = "dag"
    slow = True
    costly = True
    checks = {"handed": Check(missing=_FAILED)}

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        if not queue.local:
            return "a DAG needs its files on the access point, and the schedd is remote"
        with suppress(OSError):
            if queue.configured or queue.ad.my_address in Path(site.local["SCHEDD_ADDRESS_FILE"]).read_text():
                return ""
        return "DAGMan would submit to the schedd of HTCondor's configuration, which is another one"

    def prepare(self, sandbox: Sandbox) -> None:
        digest = sandbox.write_random(_SEED, 4096)
        sandbox.write_script(_FIRST, f"#!/bin/sh\nPATH=$PATH:/usr/bin:/bin\ncat {_SEED} > {_HANDED}\n")
        (sandbox.folder / _DAG).write_text(_NODES)
        sandbox.inputs.append(_HANDED)
        sandbox.step("check_input", "handed", _HANDED)
        sandbox.expect("handed", "the first node's output", digest)

    def amend(self, sandbox: Sandbox, commands: dict[str, str]) -> dict[str, str]:
        second = {name: value for name, value in commands.items() if name != "hold"}
        first = {
            **second,
            "executable": f"{commands['initialdir']}/{_FIRST}",
            "transfer_input_files": _SEED,
            "transfer_output_files": _HANDED,
            "output": "first.out",
            "error": "first.err",
        }
        for name, node in (("first", first), ("second", second)):
            lines = "".join(f"{key} = {value}\n" for key, value in node.items())
            (sandbox.folder / f"{name}.sub").write_text(f"{lines}queue\n", encoding="utf-8")
        return {
            **{name: value for name, value in commands.items() if _SHARED.fullmatch(name)},
            "universe": "scheduler",
            "executable": f"{sandbox.local['BIN']}/condor_dagman",
            "arguments": f"-p 0 -f -l . -Lockfile {_DAG}.lock -Dag {_DAG} -AllowVersionMismatch",
            "getenv": "CONDOR_CONFIG,_CONDOR_*,PATH,TZ,HOME,USER",
            "environment": f'"{_ENVIRONMENT}"',
            "output": "dagman.stdout",
            "error": "dagman.stderr",
            "remove_kill_sig": "SIGUSR1",
            "MY.OtherJobRemoveRequirements": '"DAGManJobId =?= $(cluster)"',
            # It is started again after the schedd's restart, which ends it in one of these ways.
            "on_exit_remove": "ExitCode isnt 3 && member(ExitSignal, {3, 9, 15}) isnt true",
        }

    def own_events(self, trial: Trial, events: list[Event]) -> list[Event]:
        """DAGMan's end or failure, and the progress of the node at work."""
        nodes = list(dict.fromkeys(n for n in map(_cluster, events) if n != trial.cluster))
        ended = {_cluster(event) for event in events if event.number == JobEvent.TERMINATED}
        between_nodes = len(nodes) == 1 and nodes[0] in ended and trial.cluster not in ended
        at_work = None if between_nodes or not nodes else nodes[-1]
        left_out = {trial.cluster: (JobEvent.EXECUTING, JobEvent.EVICTED), at_work: (JobEvent.TERMINATED,)}
        return [e for e in events if _cluster(e) in left_out and e.number not in left_out[_cluster(e)]]

    def ending(self, folder: Path, end: Event) -> Optional[Problem]:
        if end.signal is None and not end.exit_code:
            return None
        how = f"exited with status {end.exit_code}" if end.signal is None else f"died on signal {end.signal}"
        for name, pattern in ((_DEBUG_LOG, _COMPLAINT), ("dagman.stderr", re.compile(r"\S.*"))):
            with suppress(OSError):
                if found := pattern.search(read_inside(folder, name)):
                    return _FAILED, f"DAGMan {how}: {scrub(found[0])[:300]}"
        return _FAILED, f"DAGMan {how}"

    def why_not_applicable(self, trial: Trial, settings: CanarySettings) -> str:
        at_a_limit = trial.result.symptom == _FAILED and limit_named(trial.result.reason)
        return f"the schedd is at its {at_a_limit}, so DAGMan could not submit" if at_a_limit else ""


def _cluster(event: Event) -> int:
    found = re.search(r"\((\d+)\.", event.text)
    return int(found[1]) if found else 0
