"""Standard output and error that must arrive while the job runs."""

from probe.canaries.mechanisms.base import Mechanism
from probe.canaries.mechanisms.sandbox import FINISHED, Sandbox
from probe.config import CanarySettings
from probe.config.canary import File
from probe.state.batch import Trial


class LiveStream(Mechanism):
    slow = True
    not_when_spooled = "the stream lands on the remote access point, where its timing cannot be seen"
    symptom = "stream-setup-failed"

    def prepare(self, sandbox: Sandbox) -> None:
        sandbox.commands.update(stream_output="true", stream_error="true")
        # A starved starter can miss a short pause, so a failure is checked with a longer one.
        sandbox.manifest.pause = 3 if sandbox.repeated else 1
        sandbox.outputs.append(File(path=FINISHED, size=16))

    def needs_second_try(self, trial: Trial, settings: CanarySettings) -> bool:
        return trial.result.symptom == "stream-not-live"
