"""Unpack Debian's HTCondor, with every library it needs, into a cache. Nothing is installed."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Union

from probe.errors import ProbeError
from probe.system.account import Account

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_INSTEAD = "install HTCondor, or name an unpacked release with --release FOLDER"


def cache_folder() -> Path:
    if os.environ.get("HTCONDOR_PROBE_CACHE"):
        return Path(os.environ["HTCONDOR_PROBE_CACHE"]).resolve()
    account = Account.current()
    if account.uid == 0:  # the pool's unprivileged user cannot enter root's home
        return Path("/var/cache/htcondor-probe")
    if os.environ.get("XDG_CACHE_HOME"):
        return Path(os.environ["XDG_CACHE_HOME"]) / "htcondor-probe"
    if os.access(account.home, os.W_OK):
        return Path(account.home) / ".cache" / "htcondor-probe"
    return Path(f"/var/tmp/htcondor-probe-cache-{account.uid}")


def unpacked(suite: str, progress: Callable[[str], None]) -> Path:
    """The root folder of the suite's runnable HTCondor, fetched on first use."""
    cache = cache_folder()
    root = cache / suite
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        if cache.stat().st_uid not in (0, os.geteuid()):
            raise ProbeError(f"{cache} belongs to another user; set HTCONDOR_PROBE_CACHE")
        if not (root / ".complete").exists():
            with (cache / f"{suite}.lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (root / ".complete").exists():
                    _build(suite, root, progress)
    except OSError as error:
        raise ProbeError(f"cannot unpack HTCondor into {cache}: {error}") from None
    finally:
        os.umask(umask)
    return root


def patchelf_command(root: Path) -> list[Union[str, Path]]:
    """The unpacked patchelf, run through the loader that it was built for."""
    loader = _loader(root)
    return [loader, "--library-path", loader.parent, root / "usr/bin/patchelf"]


def _build(suite: str, root: Path, progress: Callable[[str], None]) -> None:
    shutil.rmtree(root, ignore_errors=True)
    apt = root / ".apt"
    packages = _download(suite, apt, progress)
    progress(f"unpacking {len(packages)} packages into {root}")
    for package in packages:
        _run(["dpkg-deb", "-x", package, root])
    shutil.rmtree(apt)
    progress("pointing the programs at their own libraries")
    _relocate(root)
    (root / ".complete").touch()


def _download(suite: str, apt: Path, progress: Callable[[str], None]) -> list[Path]:
    if not shutil.which("apt-get") or not KEYRING.exists():
        raise ProbeError(f"fetching HTCondor needs apt-get and Debian's archive keyring; {_INSTEAD}")
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (apt / folder).mkdir(parents=True)
    (apt / "status").touch()
    (apt / "sources.list").write_text(f"deb [signed-by={KEYRING}] {_mirror()} {suite} main\n")
    # The host's hooks would run its own clean-up and indexing commands.
    (apt / "no-hooks").write_text(
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n#clear DPkg::Post-Invoke;\n"
    )
    options = {
        "Dir::Etc::sourcelist": apt / "sources.list",
        "Dir::Etc::sourceparts": apt / "empty",
        "Dir::State": apt,
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt / "cache",
        "Dir::Log": apt,
        "APT::Default-Release": "",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
        "Debug::NoLocking": "true",
    }
    command = ["apt-get", "-qq", "-c", str(apt / "no-hooks")]
    command += [f"-o{name}={value}" for name, value in options.items()]
    progress(f"reading the package list of Debian {suite}")
    _run([*command, "--error-on=any", "update"])
    progress(f"downloading HTCondor from Debian {suite} (once; about 300 MB unpacked)")
    _run([*command, "install", "-y", "--download-only", "--no-install-recommends", "condor", "patchelf"])
    return sorted((apt / "cache/archives").glob("*.deb"))


def _mirror() -> str:
    targets = _run(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"])
    codenames = ("bullseye", "bookworm", "trixie", "forky", "sid", "stable", "testing", "unstable")
    mirrors = [line.split()[0] for line in targets.splitlines() if line.split()[-1] in codenames]
    if not mirrors:
        raise ProbeError(f"this machine's apt sources name no Debian mirror; {_INSTEAD}")
    # Vendors' repositories use Debian's codenames too.
    return next((uri for uri in mirrors if uri.rstrip("/").endswith("/debian")), mirrors[0])


def _loader(root: Path) -> Path:
    return next(root.glob("usr/lib/*-linux-gnu*/ld-linux*.so*"))


def _relocate(root: Path) -> None:
    """Make the programs use the unpacked loader and libraries: the host's C library may be too old."""
    loader = _loader(root)
    libraries = f"{loader.parent}:{root}/usr/lib:{root}/usr/lib/condor"
    patch = [*patchelf_command(root), "--set-interpreter", loader, "--force-rpath", "--set-rpath", libraries]
    patterns = ("usr/sbin/condor_*", "usr/bin/condor_*", "usr/libexec/condor/*")
    programs = [path for pattern in patterns for path in root.glob(pattern) if _is_program(path)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda program: _run([*patch, program]), programs))


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b"\x7fELF") and b"/ld-linux" in head


def _run(command: Sequence[Union[str, Path]]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        reason = (result.stderr.strip().splitlines() or ["no message"])[-1]
        raise ProbeError(f"cannot fetch HTCondor: {Path(command[0]).name} failed: {reason}")
    return result.stdout
