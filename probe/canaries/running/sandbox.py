"""Fill a trial's folder with random inputs and a payload, and note what must come back."""

import hashlib
import importlib
import os
import secrets
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from probe.canaries.planning import library
from probe.canaries.running.workspace import MIN_FREE_BYTES, Workspace
from probe.config import CanarySettings
from probe.config.canary import File
from probe.deadline import Deadline
from probe.state.batch import Batch, Manifest, Trial

PAYLOAD, STDOUT, STDERR, STDIN = "canary.sh", "canary.out", "canary.err", "canary.in"
EVENTS, STARTER_LOG, FINISHED = "events.log", "starter.log", "finished"
MIB = 1024**2
# Shadows and starters that kept the offset in 32 bits failed from 2 to 4 GiB.
APPEND_OFFSET = 3 * 1024**3
WORKERS_OWN_FILE = "/etc/os-release"


class Unsupported(Exception):
    """The canary cannot be tried from this machine."""


class Unprepared(Exception):
    """The canary should run, and the probe's own trouble stops it."""


@dataclass
class Sandbox:
    folder: Path
    manifest: Manifest
    commands: dict[str, str] = field(default_factory=dict)  # of the submit description
    inputs: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    size: int = 0

    def step(self, *words: object) -> None:
        self.steps.append(shlex.join(map(str, words)))


class SandboxBuilder:
    def __init__(
        self, batch: Batch, workspace: Workspace, settings: CanarySettings, deadline: Deadline
    ) -> None:
        self._batch = batch
        self._workspace = workspace
        self._settings = settings
        self._deadline = deadline
        self._payload = library.payload()
        self._throwaway = b""

    def build(self, trial: Trial) -> Sandbox:
        if trial.canary.mechanism == "proxy":  # slow to import, and out of reach inside the block below
            importlib.import_module("probe.system.x509")
            self._throwaway = self._throwaway or self._new_throwaway()
        root = self._workspace.shared_root if trial.shares_files else self._workspace.root
        folder = root / self._batch.id / f"{trial.canary.name}-{secrets.token_hex(4)}"
        sandbox = Sandbox(folder, Manifest(nonce=secrets.token_hex(12)))
        try:
            with self._workspace.account.files():
                folder.mkdir(mode=0o700, parents=True)
                self._fill(sandbox, trial)
        except (OSError, UnicodeError) as error:
            raise Unprepared(f"cannot write the canary's files: {error}") from None
        return sandbox

    def _new_throwaway(self) -> bytes:
        from probe.system import x509 as proxy

        credential = proxy.throwaway_proxy(self._batch.expires - self._batch.created)
        proxy.signature_line(credential)  # loads the rest of what `_proxy` needs
        return credential

    def _fill(self, sandbox: Sandbox, trial: Trial) -> None:
        canary = trial.canary
        sandbox.size = sum(self._size(file) for file in (*canary.inputs, *canary.outputs))
        if shutil.disk_usage(sandbox.folder).free < sandbox.size + MIN_FREE_BYTES / 2:
            raise Unprepared(f"no room for the canary's files in {sandbox.folder.parent.parent}")
        sandbox.step("begin", sandbox.manifest.nonce)
        for number, file in enumerate(canary.inputs):
            # Spooling splits the input list at spaces, which is no fault of the pool's.
            if not (trial.spooled and " " in PurePosixPath(file.path).parts[0]):
                self._add_input(sandbox, f"input{number}", file)
        outputs = list(canary.outputs)
        if canary.mechanism == "live-stream":
            sandbox.commands.update(stream_output="true", stream_error="true")
            # A starved starter can miss a short pause, so a failure is checked with a longer one.
            sandbox.manifest.pause = 3 if trial.earlier else 1
            outputs.append(File(path=FINISHED, size=16))
        elif canary.mechanism == "stream-input":
            self._stream_input(sandbox)
        elif canary.mechanism == "append":
            self._append(sandbox)
        elif canary.mechanism == "proxy":
            self._proxy(sandbox)
        elif canary.mechanism == "url":
            self._url(sandbox, trial)
        if canary.script:
            sandbox.steps.append(f"(\n{canary.script}\n) >&2; say script $?")
            sandbox.manifest.reports["script"] = ("the canary's script", "0")
        self._add_outputs(sandbox, outputs, listed=canary.lists_outputs)
        sandbox.step("finish", sandbox.manifest.pause)
        script = "\n".join([self._payload, *sandbox.steps, ""]).encode()
        (sandbox.folder / PAYLOAD).write_bytes(script)
        (sandbox.folder / PAYLOAD).chmod(0o700)
        sandbox.manifest.reports["self"] = ("the executable", hashlib.sha256(script).hexdigest())

    def _size(self, file: File) -> int:
        return self._settings.large_file_mb * MIB if file.size == "large" else file.size

    def _write_random(self, path: Path, size: int) -> str:
        digest = hashlib.sha256()
        with path.open("wb") as file:
            for written in range(0, size, MIB):
                self._deadline.check()
                block = os.urandom(min(MIB, size - written))
                digest.update(block)
                file.write(block)
        return digest.hexdigest()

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
            digest = self._write_random(path, self._size(file))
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
        if listed:
            tops = dict.fromkeys(PurePosixPath(file.path).parts[0] for file in outputs)
            sandbox.commands["transfer_output_files"] = ",".join(tops)
        if remaps := [f"{file.path}={file.remap}" for file in outputs if file.remap]:
            sandbox.commands["transfer_output_remaps"] = f'"{";".join(remaps)}"'

    def _stream_input(self, sandbox: Sandbox) -> None:
        digest = self._write_random(sandbox.folder / STDIN, 200_000)  # several pipe buffers
        sandbox.commands.update(input=STDIN, stream_input="true")
        sandbox.step("check_stdin")
        sandbox.manifest.reports["stdin"] = ("the streamed input", digest)

    def _append(self, sandbox: Sandbox) -> None:
        with (sandbox.folder / STDOUT).open("wb") as file:
            try:
                file.truncate(16 * MIB)  # a small try first: without holes, 3 GiB would really be written
                if os.fstat(file.fileno()).st_blocks * 512 > MIB:
                    raise Unsupported("the probe's folder is on a file system without sparse files")
                file.truncate(APPEND_OFFSET)
            except OSError as error:
                raise Unsupported(f"cannot make a sparse 3 GiB file: {error.strerror}") from None
        sandbox.commands.update(stream_output="true", checkpoint_exit_code="85")  # only such jobs append
        sandbox.manifest.stdout_offset = APPEND_OFFSET

    def _proxy(self, sandbox: Sandbox) -> None:
        from probe.system import x509 as proxy

        path = (
            Path(self._settings.proxy).absolute() if self._settings.proxy else sandbox.folder / "canary.proxy"
        )
        if not self._settings.proxy:
            path.touch(mode=0o600)
            path.write_bytes(self._throwaway)
        try:
            line = proxy.signature_line(path.read_bytes())
        except (OSError, ValueError) as error:
            raise Unprepared(f"the proxy {path} cannot be used: {error}") from None
        sandbox.commands["x509userproxy"] = str(path)
        sandbox.step("check_proxy", line)
        sandbox.manifest.reports["proxy"] = ("the proxy", "same")

    def _url(self, sandbox: Sandbox, trial: Trial) -> None:
        if self._settings.url:
            url, digest = self._settings.url, self._settings.url_sha256.lower()
            name = PurePosixPath(urlsplit(url).path).name
        elif trial.shares_files:
            name = "fetched.dat"
            url = f"file://{quote(os.fsencode(sandbox.folder / name))}"
            digest = self._write_random(sandbox.folder / name, 4096)
        else:
            sandbox.inputs.append(f"file://{WORKERS_OWN_FILE}")
            sandbox.step("check_copy", PurePosixPath(WORKERS_OWN_FILE).name, WORKERS_OWN_FILE)
            sandbox.manifest.reports["copy"] = (f"file://{WORKERS_OWN_FILE}", "same")
            return
        sandbox.inputs.append(url)
        sandbox.step("check_input", "url", name)
        sandbox.manifest.reports["url"] = (f"the URL input {name}", digest)
