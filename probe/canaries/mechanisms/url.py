"""An input that a transfer plugin fetches."""

import os
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

from probe.bindings.daemons import Queue
from probe.canaries.mechanisms.base import Check, Mechanism, Surroundings, without_starter
from probe.canaries.mechanisms.sandbox import (
    Sandbox,
)
from probe.config import CanarySettings
from probe.deadline import Deadline
from probe.state.batch import Trial

WORKERS_OWN_FILE = "/etc/os-release"
_FAILED = "transfer-plugin-failed"


class Url(Mechanism):
    feature = "url"
    in_queue = 'regexp("://", TransferInput)'
    likes_shared_files = True
    slow = True  # the starter has to launch a plugin
    suspect = _FAILED
    stalls = {"input": _FAILED}
    checks = {"url": Check(missing=_FAILED), "copy": Check(missing=_FAILED)}

    def configured(self, settings: CanarySettings) -> bool:
        return bool(settings.url)

    def unavailable(self, queue: Queue, around: Surroundings) -> str:
        return without_starter(queue)

    def prepare(self, sandbox: Sandbox, trial: Trial, settings: CanarySettings, deadline: Deadline) -> None:
        if settings.url:
            url, digest = settings.url, settings.url_sha256.lower()
            name = PurePosixPath(urlsplit(url).path).name
        elif trial.shares_files:
            name = "fetched.dat"
            url = f"file://{quote(os.fsencode(sandbox.folder / name))}"
            digest = sandbox.write_random(name, 4096, deadline)
        else:
            sandbox.inputs.append(f"file://{WORKERS_OWN_FILE}")
            sandbox.step("check_copy", PurePosixPath(WORKERS_OWN_FILE).name, WORKERS_OWN_FILE)
            sandbox.manifest.reports["copy"] = (f"file://{WORKERS_OWN_FILE}", "same")
            return
        sandbox.inputs.append(url)
        sandbox.step("check_input", "url", name)
        sandbox.manifest.reports["url"] = (f"the URL input {name}", digest)

    def doubts(self, trial: Trial, settings: CanarySettings) -> bool:
        """That the node sees the probe's files was only a guess."""
        return trial.shares_files and not settings.url and not settings.shared_dir
