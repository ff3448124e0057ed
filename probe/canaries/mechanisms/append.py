"""A self-checkpointing job's stream, appended to a file that is already large."""

import os

from probe.canaries.mechanisms.base import Mechanism
from probe.canaries.mechanisms.sandbox import MIB, STDOUT, Sandbox, Unsupported

# Shadows and starters that kept the offset in 32 bits failed from 2 to 4 GiB.
APPEND_OFFSET = 3 * 1024**3


class Append(Mechanism):
    feature = "checkpointing"
    in_queue = "WantFTOnCheckpoint is true || SuccessCheckpointExitCode isnt undefined"
    not_when_spooled = "the sparse file would have to lie on the remote access point"
    symptom = "stream-setup-failed"

    def prepare(self, sandbox: Sandbox) -> None:
        with (sandbox.folder / STDOUT).open("wb") as file:
            try:
                file.truncate(16 * MIB)  # a small try first: without holes, 3 GiB would really be written
                if os.fstat(file.fileno()).st_blocks * 512 > MIB:
                    raise Unsupported("the probe's directory is on a file system without sparse files")
                file.truncate(APPEND_OFFSET)
            except OSError as error:
                raise Unsupported(f"cannot make a sparse 3 GiB file: {error.strerror}") from None
        sandbox.commands.update(stream_output="true", checkpoint_exit_code="85")  # only such jobs append
        sandbox.manifest.stdout_offset = APPEND_OFFSET
