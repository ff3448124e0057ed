"""Standard input that is streamed to the job."""

from probe.canaries.mechanisms.base import Mechanism
from probe.canaries.mechanisms.sandbox import STDIN, Sandbox


class StreamInput(Mechanism):
    feature = "stream-input"
    in_queue = "StreamIn is true"
    not_when_spooled = "a spooled job's input is not streamed from the probe"
    symptom = "stream-setup-failed"

    def prepare(self, sandbox: Sandbox) -> None:
        digest = sandbox.write_random(STDIN, 200_000)  # several pipe buffers
        sandbox.commands.update(input=STDIN, stream_input="true")
        sandbox.step("check_stdin")
        sandbox.expect("stdin", "the streamed input", digest)
