"""Check what a finished canary reported and sent back. Exit 0 alone is no pass."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

from msgspec import structs

from probe.bindings.records import Event
from probe.canaries.mechanisms import MECHANISMS, mechanism_of
from probe.canaries.mechanisms.base import Check, Problem
from probe.canaries.mechanisms.sandbox import FINISHED, MIB, STDERR, STDOUT
from probe.catalogue import Catalogue
from probe.deadline import Deadline
from probe.model import Finding
from probe.state.batch import Manifest, Trial
from probe.system.untrusted import open_inside, read_inside, stat_inside

_CHECKS = {
    "script": Check(wrong="canary-failed", complaint="{what} exited with status {seen}{stderr}"),
    "runs": Check(wrong="exec-failed", complaint="{what} arrived whole but would not run{stderr}"),
    **{key: check for mechanism in MECHANISMS.values() for key, check in mechanism.checks.items()},
}


def examine(trial: Trial, end: Event, deadline: Deadline) -> tuple[Optional[Problem], str]:
    """The first thing wrong with a canary that has ended, or else what its pass leaves unproved."""
    assert trial.manifest
    folder, manifest, mechanism = Path(trial.sandbox), trial.manifest, mechanism_of(trial.canary)
    if problem := mechanism.ending(folder, end) or verify(folder, manifest, end, deadline):
        return problem, ""
    return None, mechanism.remark(reported(folder, manifest))


def reported(folder: Path, manifest: Manifest) -> dict[str, str]:
    """What the payload said on its standard output."""
    return _reports(text_in(folder, STDOUT, manifest.stdout_offset), manifest)


def renamed(cause: Finding, trial: Trial, catalogue: Catalogue) -> Finding:
    """A general failure as the feature's own. If the control fails too, attribution takes that back."""
    mechanism = mechanism_of(trial.canary)
    if trial.manifest and (keys := [key for key, check in mechanism.checks.items() if check.on_worker]):
        said, right = reported(Path(trial.sandbox), trial.manifest), trial.manifest.reports
        if any(key in said and said[key] != right[key][1] for key in keys):
            return structs.replace(cause, side="worker")
    if cause.symptom not in mechanism.renames or not trial.started:
        return cause
    finding = catalogue.finding(mechanism.symptom, cause.summary, jobs=cause.jobs, nodes=cause.nodes)
    return structs.replace(finding, evidence=cause.evidence, consequences=cause.consequences)


def verify(folder: Path, manifest: Manifest, end: Event, deadline: Deadline) -> Optional[Problem]:
    """The first thing wrong, going from causes to their consequences."""
    return next(_problems(folder, manifest, end, deadline), None)


def _problems(folder: Path, manifest: Manifest, end: Event, deadline: Deadline) -> Iterator[Problem]:
    stdout, stderr = text_in(folder, STDOUT, manifest.stdout_offset), text_in(folder, STDERR)
    said, said_on_stderr = _reports(stdout, manifest), _reports(stderr, manifest)
    complaint = _complaint(stderr, manifest)
    if said.get("self", "") not in ("", manifest.reports["self"][1]):
        yield "data-corrupted", "the executable changed on its way to the job"
    if end.signal is not None:
        yield "exec-failed", f"the payload was killed by signal {end.signal}{complaint}"
    if end.exit_code:
        symptom = "missing-library" if "error while loading shared libraries" in stderr else "exec-failed"
        yield symptom, f"the job exited with status {end.exit_code} before the payload finished{complaint}"
    if not said and not said_on_stderr:
        yield "black-hole-node", f"the job exited 0, but nothing shows that the payload ran{complaint}"
    if not said:
        if manifest.stdout_offset:
            yield "data-corrupted", "the stream was not appended to the end of the existing file"
        yield "output-transfer-failed", "the job's standard output came back empty or not at all"
    if "begin" not in said or "end" not in said:
        yield "data-corrupted", f"the job's standard output came back incomplete{complaint}"
    if not said.get("self"):
        yield "exec-failed", f"the payload could not compute a checksum{complaint}"
    yield from _input_problems(manifest, said, complaint)
    if "noise" not in said_on_stderr:
        yield "output-transfer-failed", "the job's standard error came back empty or not at all"
    for name, reports in (("output", said), ("error", said_on_stderr)):
        if hashlib.sha256(reports.get("noise", "").encode()).hexdigest() != said.get("noise-sum"):
            yield "data-corrupted", f"the job's standard {name} came back with a wrong checksum"
    for key, (name, size) in manifest.outputs.items():
        if said.get(key) == "unwritable":
            text = f"the job could not write {name} in its scratch directory{complaint}"
            yield "execute-dir-unusable", text
        yield from _output_problems(folder, name, size, said.get(key, ""), deadline)
    if manifest.pause:
        yield from _late_streams(folder, manifest.pause)


def _input_problems(manifest: Manifest, said: dict[str, str], complaint: str) -> Iterator[Problem]:
    for key, (what, right) in manifest.reports.items():
        seen = said.get(key, "")
        check = _CHECKS.get(key.rpartition("-")[2], Check())
        if seen == "missing":
            yield check.missing, check.absent.format(what=what)
        elif seen != right and (right or not seen):  # a site's URL may come without a checksum
            yield check.wrong, check.complaint.format(what=what, seen=seen, stderr=complaint)


def _output_problems(folder: Path, name: str, size: int, right: str, deadline: Deadline) -> Iterator[Problem]:
    digest = hashlib.sha256()
    try:
        with open_inside(folder, name) as file:
            found = os.fstat(file.fileno()).st_size
            for _ in range(0, min(size, found), MIB):
                deadline.check()
                digest.update(file.read(MIB))
    except OSError as error:
        yield "output-transfer-failed", f"output {name} did not come back as a file ({error.strerror})"
        return
    if found != size:
        yield "data-corrupted", f"output {name} came back with {found} bytes instead of {size}"
    elif digest.hexdigest() != right:
        yield "data-corrupted", f"output {name} came back with a wrong checksum"


def _late_streams(folder: Path, pause: int) -> Iterator[Problem]:
    """The payload writes, pauses and exits; so live streams end well before its output file arrives.

    File times need no watcher, and all come from the access point's clock.
    """
    finished = stat_inside(folder, FINISHED).st_mtime
    for stream, name in (("output", STDOUT), ("error", STDERR)):
        if finished - stat_inside(folder, name).st_mtime < pause / 2:
            text = f"standard {stream} arrived only as the job ended, {pause} s after it was written"
            yield "stream-not-live", text


def text_in(folder: Path, name: str, offset: int = 0) -> str:
    """Nothing, for a file that did not come back."""
    try:
        return read_inside(folder, name, offset)
    except OSError:
        return ""


def _reports(text: str, manifest: Manifest) -> dict[str, str]:
    """The payload's lines, among whatever a site's wrapper printed."""
    lines = (line.partition(f"{manifest.nonce} ")[2] for line in text.splitlines())
    return {key: value for key, _, value in (line.partition(" ") for line in lines if line)}


def _complaint(stderr: str, manifest: Manifest) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip() and manifest.nonce not in line]
    return f": {lines[-1][:300]}" if lines else ""
