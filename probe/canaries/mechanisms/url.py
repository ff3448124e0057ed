"""An input that a transfer plugin fetches."""

import os
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

from probe.bindings.daemons import Queue
from probe.canaries.mechanisms.base import Check, Mechanism, SiteFacts, without_starter
from probe.canaries.mechanisms.sandbox import Sandbox
from probe.config import CanarySettings
from probe.state.batch import Trial

WORKERS_OWN_FILE = "/etc/os-release"
_FAILED = "transfer-plugin-failed"


class Url(Mechanism):
    feature = "url"
    setting = "url"
    in_queue = 'regexp("://", TransferInput)'
    likes_shared_files = True
    slow = True  # the starter has to launch a plugin
    symptom = _FAILED
    stalls = ("input",)
    checks = {"url": Check(missing=_FAILED), "copy": Check(missing=_FAILED)}

    def unavailable(self, queue: Queue, site: SiteFacts) -> str:
        return without_starter(queue)

    def prepare(self, sandbox: Sandbox) -> None:
        settings = sandbox.settings
        if settings.url:
            url, digest = settings.url, settings.url_sha256.lower()
            name = PurePosixPath(urlsplit(url).path).name
        elif sandbox.shared and (settings.shared_dir or not sandbox.repeated):
            name = "fetched.dat"
            url = f"file://{quote(os.fsencode(sandbox.folder / name))}"
            digest = sandbox.write_random(name, 4096)
        else:
            sandbox.inputs.append(f"file://{WORKERS_OWN_FILE}")
            sandbox.step("check_copy", PurePosixPath(WORKERS_OWN_FILE).name, WORKERS_OWN_FILE)
            sandbox.expect("copy", f"file://{WORKERS_OWN_FILE}", "same")
            return
        sandbox.inputs.append(url)
        sandbox.step("check_input", "url", name)
        sandbox.expect("url", f"the URL input {name}", digest)

    def needs_second_try(self, trial: Trial, settings: CanarySettings) -> bool:
        """Where it was only a guess that the node sees the probe's files. That cannot explain a stall."""
        guessed = trial.shares_files and not settings.url and not settings.shared_dir
        stalled = not trial.failing_since and "end" not in trial.marks
        return guessed and not stalled and trial.result.symptom in (_FAILED, "input-transfer-failed")
