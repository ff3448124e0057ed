"""Fill a trial's folder with random inputs and a payload, and note what must come back."""

import hashlib
import secrets
import shutil
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Optional

from msgspec import structs

from probe.bindings.daemons import Queue
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.sandbox import MIB, PAYLOAD, Sandbox, Unprepared, Unsupported
from probe.canaries.planning import library
from probe.canaries.running.workspace import MIN_FREE_BYTES, Workspace
from probe.config import CanarySettings
from probe.config.canary import Canary, File
from probe.deadline import Deadline
from probe.state.batch import Batch, Manifest, Trial

NO_DIRECTORIES = "the element's batch system is not known to take directories"


def _without_directories(canary: Canary) -> Canary:
    inputs, outputs = ([f for f in files if "/" not in f.path] for files in (canary.inputs, canary.outputs))
    if canary.script and canary.has_directories:  # it may rely on them
        raise Unsupported(NO_DIRECTORIES)
    return structs.replace(canary, inputs=inputs, outputs=outputs)


class SandboxBuilder:
    def __init__(
        self,
        batch: Batch,
        workspace: Workspace,
        settings: CanarySettings,
        deadline: Deadline,
        local: Optional[Mapping[str, str]] = None,
    ) -> None:
        self._batch = batch
        self._workspace = workspace
        self._settings = settings
        self._deadline = deadline
        self._local = local or {}
        self._payload = library.payload()

    def build(self, trial: Trial, element: Optional[Queue] = None) -> Sandbox:
        """`element` is the compute element that it goes through, if any."""
        canary = trial.canary
        if element and element.batch_system != "htcondor":
            canary = _without_directories(canary)
        mechanism_of(trial.canary).warm_up(self._batch, self._settings)
        root = self._workspace.shared_root if trial.shares_files else self._workspace.root
        folder = root / self._batch.id / f"{trial.canary.name}-{secrets.token_hex(4)}"
        sandbox = Sandbox(
            folder,
            Manifest(nonce=secrets.token_hex(12)),
            outputs=list(canary.outputs),
            local=self._local,
        )
        try:
            with self._workspace.account.files():
                folder.mkdir(mode=0o700, parents=True)
                # Other batch systems return only the outputs that are listed.
                self._fill(sandbox, trial, canary, listed=canary.lists_outputs or bool(element))
        except (OSError, UnicodeError) as error:
            raise Unprepared(f"cannot write the canary's files: {error}") from None
        return sandbox

    def _fill(self, sandbox: Sandbox, trial: Trial, canary: Canary, *, listed: bool) -> None:
        sandbox.size = sum(self._size(file) for file in (*canary.inputs, *canary.outputs))
        if shutil.disk_usage(sandbox.folder).free < sandbox.size + MIN_FREE_BYTES / 2:
            raise Unprepared(f"no room for the canary's files in {sandbox.folder.parent.parent}")
        sandbox.step("begin", sandbox.manifest.nonce)
        if trial.spooled:
            sandbox.step("say_where")
        for number, file in enumerate(canary.inputs):
            # Spooling splits the input list at spaces, which is no fault of the pool's.
            if not (trial.spooled and " " in PurePosixPath(file.path).parts[0]):
                self._add_input(sandbox, f"input{number}", file)
        mechanism_of(canary).prepare(sandbox, trial, self._settings, self._deadline)
        if canary.script:
            sandbox.steps.append(f"(\n{canary.script}\n) >&2; say script $?")
            sandbox.manifest.reports["script"] = ("the canary's script", "0")
        self._add_outputs(sandbox, sandbox.outputs, listed=listed)
        sandbox.step("finish", sandbox.manifest.pause)
        script = "\n".join([self._payload, *sandbox.steps, ""]).encode()
        (sandbox.folder / PAYLOAD).write_bytes(script)
        (sandbox.folder / PAYLOAD).chmod(0o700)
        sandbox.manifest.reports["self"] = ("the executable", hashlib.sha256(script).hexdigest())

    def _size(self, file: File) -> int:
        return self._settings.large_file_mb * MIB if file.size == "large" else file.size

    def _add_input(self, sandbox: Sandbox, key: str, file: File) -> None:
        path = sandbox.folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.executable:
            word = secrets.token_hex(12)
            script = f"#!/bin/sh\necho {word}\n".encode()
            path.write_bytes(script)
            path.chmod(0o700)
            digest = hashlib.sha256(script).hexdigest()
        else:
            digest = sandbox.write_random(file.path, self._size(file), self._deadline)
        sandbox.inputs.append(PurePosixPath(file.path).parts[0])
        sandbox.step("check_input", key, file.path)
        sandbox.manifest.reports[key] = (f"input {file.path}", digest)
        if file.executable:
            sandbox.step("check_runs", f"{key}-runs", file.path)
            sandbox.manifest.reports[f"{key}-runs"] = (f"input {file.path}", word)

    def _add_outputs(self, sandbox: Sandbox, outputs: list[File], *, listed: bool) -> None:
        for number, file in enumerate(outputs):
            sandbox.step("make_output", f"output{number}", file.path, self._size(file))
            sandbox.manifest.outputs[f"output{number}"] = (file.remap or file.path, self._size(file))
            if file.remap:
                (sandbox.folder / file.remap).parent.mkdir(parents=True, exist_ok=True)
        if listed and outputs:
            tops = dict.fromkeys(PurePosixPath(file.path).parts[0] for file in outputs)
            sandbox.commands["transfer_output_files"] = ",".join(tops)
        if remaps := [f"{file.path}={file.remap}" for file in outputs if file.remap]:
            sandbox.commands["transfer_output_remaps"] = f'"{";".join(remaps)}"'
