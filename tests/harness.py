"""Run the installed command against a private pool."""

import json
import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "probe"]


def run_probe(*arguments, env=None, command=COMMAND, **options):
    return subprocess.run(
        [*command, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )


class Result:
    """A JSON report, with the exit code that came with it."""

    def __init__(self, process):
        assert process.stdout.startswith("{"), process.stdout + process.stderr
        self.code = process.returncode
        self.report = json.loads(process.stdout)
        self.status = self.report["status"]
        self.findings = [f for f in self.report["findings"] if f["severity"] != "INFO"]
        self.symptoms = [f["symptom"] for f in self.findings]
        self.blamed = {node for f in self.findings for node in f["nodes"]}
        self.canaries = self.report["canaries"]

    @classmethod
    def of(cls, process):
        """Wait for a probe that was started in the background."""
        stdout, stderr = process.communicate(timeout=900)
        return cls(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr))

    def outcomes(self, outcome):
        return {(c["name"], c["node"]) for c in self.canaries if c["outcome"] == outcome}

    def __repr__(self):
        odd = [(c["name"], c["node"], c["outcome"], c["reason"]) for c in self.canaries if c["reason"]]
        findings = [(f["severity"], f["symptom"], f["summary"]) for f in self.report["findings"]]
        return f"{self.status}: {self.report['summary']} {findings} {odd}"


class Probe:
    """The probe as an admin of this pool would call it."""

    def __init__(self, pool):
        self.pool = pool
        self.state = pool.folder / "state"
        self.options = ["--state-dir", str(self.state), "--run-as", pool.account.name]

    def run(self, command, *arguments):
        return run_probe(command, *self.options, *arguments, env=self.pool.environment)

    def json(self, command, *arguments):
        return Result(self.run(command, "--format", "json", *arguments))

    def check(self, *arguments):
        return self.json("check", *arguments)

    def start(self, *arguments):
        return subprocess.Popen(
            [*COMMAND, "check", *self.options, "--format", "json", *map(str, arguments)],
            env={**os.environ, **self.pool.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def config(self, text):
        path = self.pool.folder / "probe.toml"
        path.write_text(text, encoding="utf-8")
        return f"--config={path}"

    def canaries_queued(self, *attributes):
        return self.pool.queue(*attributes, constraint="HTCondorProbe =?= true")

    def work_files(self):
        return sorted(self.state.glob("work/*"))

    def wait_for_empty_queue(self):
        self.pool.wait_until(lambda: not self.canaries_queued(), "the canaries to leave the queue")
