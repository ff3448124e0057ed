"""Fill a trial's folder with random inputs and a payload, and note what must come back."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Optional

from msgspec import structs

from probe.bindings.daemons import Queue
from probe.canaries.judging.second_tries import is_repeated
from probe.canaries.mechanisms import mechanism_of
from probe.canaries.mechanisms.sandbox import PAYLOAD, Sandbox, Unprepared, Unsupported, size_of
from probe.canaries.planning import library
from probe.canaries.running.workspace import MIN_FREE_BYTES, Workspace
from probe.config import CanarySettings
from probe.config.canary import Canary, File
from probe.deadline import Deadline
from probe.state.batch import Batch, Manifest, Trial
from probe.system.account import Account

NO_DIRECTORIES = "the element's batch system is not known to take directories"


@contextmanager
def writing(account: Account) -> Iterator[None]:
    """With the account's rights. A file that cannot be written is the probe's own trouble."""
    try:
        with account.files():
            yield
    except (OSError, UnicodeError) as error:
        raise Unprepared(f"cannot write the canary's files: {error}") from None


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
        mechanism_of(canary).warm_up(self._batch)
        root = self._workspace.shared_root if trial.shares_files else self._workspace.root
        folder = root / self._batch.id / f"{trial.canary.name}-{secrets.token_hex(4)}"
        sandbox = Sandbox(
            folder,
            Manifest(nonce=secrets.token_hex(12)),
            outputs=list(canary.outputs),
            local=self._local,
            settings=self._settings,
            deadline=self._deadline,
            shared=trial.shares_files,
            repeated=is_repeated(trial),
        )
        with writing(self._workspace.account):
            folder.mkdir(mode=0o700, parents=True)
            # Other batch systems return only the outputs that are listed.
            self._fill(sandbox, trial, canary, listed=canary.lists_outputs or bool(element))
        return sandbox

    def _fill(self, sandbox: Sandbox, trial: Trial, canary: Canary, *, listed: bool) -> None:
        sandbox.size = size_of(self._settings, *canary.inputs, *canary.outputs)
        if shutil.disk_usage(sandbox.folder).free < sandbox.size + MIN_FREE_BYTES / 2:
            raise Unprepared(f"no room for the canary's files in {sandbox.folder.parent.parent}")
        sandbox.step("begin", sandbox.manifest.nonce)
        if trial.spooled:
            sandbox.step("say_where")
        for number, file in enumerate(canary.inputs):
            # Spooling splits the input list at spaces, which is no fault of the pool's.
            if not (trial.spooled and " " in PurePosixPath(file.path).parts[0]):
                _add_input(sandbox, f"input{number}", file)
        mechanism_of(canary).prepare(sandbox)
        if canary.script:
            sandbox.steps.append(f"(\n{canary.script}\n) >&2; say script $?")
            sandbox.expect("script", "the canary's script", "0")
        _add_outputs(sandbox, listed=listed)
        sandbox.step("finish", sandbox.manifest.pause)
        script = "\n".join([self._payload, *sandbox.steps, ""])
        sandbox.expect("self", "the executable", sandbox.write_script(PAYLOAD, script))


def _add_input(sandbox: Sandbox, key: str, file: File) -> None:
    (sandbox.folder / file.path).parent.mkdir(parents=True, exist_ok=True)
    sandbox.inputs.append(PurePosixPath(file.path).parts[0])
    sandbox.step("check_input", key, file.path)
    what, word = f"input {file.path}", secrets.token_hex(12)
    if file.executable:
        sandbox.expect(key, what, sandbox.write_script(file.path, f"#!/bin/sh\necho {word}\n"))
        sandbox.step("check_runs", f"{key}-runs", file.path)
        sandbox.expect(f"{key}-runs", what, word)
    else:
        sandbox.expect(key, what, sandbox.write_random(file.path, size_of(sandbox.settings, file)))


def _add_outputs(sandbox: Sandbox, *, listed: bool) -> None:
    for number, file in enumerate(sandbox.outputs):
        size = size_of(sandbox.settings, file)
        sandbox.step("make_output", f"output{number}", file.path, size)
        sandbox.manifest.outputs[f"output{number}"] = (file.remap or file.path, size)
        if file.remap:
            (sandbox.folder / file.remap).parent.mkdir(parents=True, exist_ok=True)
    if listed and sandbox.outputs:
        tops = dict.fromkeys(PurePosixPath(file.path).parts[0] for file in sandbox.outputs)
        sandbox.commands["transfer_output_files"] = ",".join(tops)
    if remaps := [f"{file.path}={file.remap}" for file in sandbox.outputs if file.remap]:
        sandbox.commands["transfer_output_remaps"] = f'"{";".join(remaps)}"'
