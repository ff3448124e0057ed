"""Machines in their own namespaces, on a network with no way out. Nothing here knows HTCondor.

Every namespace is held by a `cat` that reads a pipe from this process. However this process ends, the
pipes close, and the kernel ends the machines' processes and frees their disks and network.
"""

import os
import posixpath
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DOMAIN = "site.test"
# Process 1 ignores SIGCHLD, so that the kernel reaps the orphans for it.
INIT = """
set -e
mount -t proc proc /proc
mount --bind -o ro /proc/sys /proc/sys
echo ready
exec env --ignore-signal=CHLD cat
"""
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Holder:
    """A command that prints a line once its namespaces are ready, and keeps them until `release`."""

    def __init__(self, *command):
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, env={"PATH": PATH}, umask=0o022, **PIPES
        )
        self.pid = self._process.pid
        if not self._process.stdout.readline():
            raise RuntimeError(f"a site needs root and namespaces: {self._process.communicate()[1]}")

    def ip(self, *commands):
        if self._process.returncode is not None:  # its id may be another process's by now
            raise RuntimeError("the site has ended")
        enter = ["nsenter", f"--target={self.pid}", "--net"]
        subprocess.run(
            [*enter, "ip", "-batch", "-"],
            input="\n".join(commands),
            env={"PATH": PATH},
            text=True,
            check=True,
        )

    def release(self):
        self._process.communicate()


class Network:
    """A bridge in a namespace of its own. There is no router and no resolver."""

    def __init__(self):
        self.switch = Holder("unshare", "--net", "sh", "-c", "echo ready; exec cat")
        self.switch.ip("link add bridge0 type bridge", "link set bridge0 up")
        self.machines = []

    def close(self):
        for machine in self.machines:
            machine.destroy()
        self.switch.release()

    def publish_names(self):
        lines = "".join(f"{each.address} {each.name} {each.short_name}\n" for each in self.machines)
        for machine in self.machines:
            with machine.path("/etc/hosts").open("a+") as hosts:  # appended, as daemons may be reading
                hosts.seek(0)
                known = hosts.read()
                hosts.writelines(
                    line for line in f"127.0.0.1 localhost\n{lines}".splitlines(True) if line not in known
                )
            machine.path("/etc/hosts").chmod(0o644)


class Machine:
    def __init__(self, network, short_name, exposed=()):
        self.short_name = short_name
        self.name = f"{short_name}.{DOMAIN}"
        number = len(network.machines) + 1
        self.address = f"10.77.0.{number}"
        self.clock_offset = 0  # seconds, for whatever starts from now on
        self._network, self._port = network, f"port{number}"
        script = Path(__file__).with_name("machine.sh")
        self._hardware = Holder(
            "unshare", "--mount", "--uts", "--ipc", "--net", "bash", script, self.name, *exposed
        )
        self._init = self._start_init()
        network.machines.append(self)
        network.switch.ip(
            f"link add {self._port} type veth peer name eth0 netns {self._hardware.pid}",
            f"link set {self._port} master bridge0 up",
        )
        self._hardware.ip(
            "link set lo up",
            "link set eth0 addrgenmode none",
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
        )
        network.publish_names()

    def __repr__(self):
        return self.name

    def destroy(self):
        self._init.release()
        self._hardware.release()

    # Commands

    def popen(self, *command, user="root", env=None, cwd=None, **options):
        """Start a command here. To signal it, use `os.killpg` or `signal_command`."""
        return subprocess.Popen(
            self._inside(command, user, env, cwd), **{**PIPES, **self._outside(), **options}
        )

    def execute(self, *command, user="root", stdin="", env=None, cwd=None, timeout=400):
        """Run a command here, and return the CompletedProcess."""
        inside = self._inside(command, user, env, cwd)
        return subprocess.run(inside, input=stdin, timeout=timeout, **PIPES, **self._outside())

    def run(self, *command, check=True, **options):
        """Run a command here, and return what it printed."""
        done = self.execute(*command, **options)
        if check and done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode} on {self}: {done.stderr}{done.stdout}")
        return done.stdout

    def shell(self, script, **options):
        return self.run("bash", "-ec", script, **options)

    @staticmethod
    def signal_command(process, signum):
        """Signal what `popen` started, and not the nsenter that waits for it."""
        for child in psutil.Process(process.pid).children():
            child.send_signal(signum)

    def processes(self):
        """Each process's name, by the id that it has on this machine."""
        found = {}
        for entry in self.path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                found[int(entry.name)] = (entry / "comm").read_text().strip()
        return found

    def end_processes(self):
        self._init.release()
        self._init = self._start_init()

    # Files and accounts

    def path(self, inside):
        """The way to this machine's file from the test. Do not `resolve` it: that leads back outside."""
        root, walked = Path(f"/proc/{self._hardware.pid}/root"), "/"
        for part in filter(None, posixpath.normpath(inside).split("/")):
            walked = posixpath.join(walked, part)
            if (root / walked[1:]).is_symlink():
                target = posixpath.join(posixpath.dirname(walked), os.readlink(root / walked[1:]))
                walked = posixpath.normpath(f"/{self.path(target).relative_to(root)}")
        return root / walked[1:]

    def read(self, inside):
        return self.path(inside).read_text(encoding="utf-8", errors="replace")

    def write(self, inside, text, mode=0o644, owner="root"):
        """Write a file, with any directories that it needs. Returns its path on this machine."""
        self.make_directory(posixpath.dirname(inside), owner=owner)
        path = self.path(inside)
        path.write_text(text, encoding="utf-8")
        os.chown(path, *self.account(owner)[:2])
        path.chmod(mode)
        return str(inside)

    def make_directory(self, inside, mode=0o755, owner="root"):
        path = self.path(inside)
        if not path.exists():
            self.make_directory(posixpath.dirname(inside), owner=owner)
            path.mkdir()
            os.chown(path, *self.account(owner)[:2])
            path.chmod(mode)
        return str(inside)

    def add_script(self, name, body):
        return self.write(f"/usr/local/bin/{name}", f"#!/bin/sh\n{body}\n", mode=0o755)

    def add_account(self, name, uid):
        self.remove_account(name)
        entries = {
            "passwd": f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh",
            "group": f"{name}:x:{uid}:",
            "shadow": f"{name}:*:::::::",
        }
        for table, entry in entries.items():
            with self.path(f"/etc/{table}").open("a") as file:
                print(entry, file=file)
        self.make_directory(f"/home/{name}", owner=name)

    def remove_account(self, name):
        for table in ("passwd", "group", "shadow"):
            path = self.path(f"/etc/{table}")
            lines = path.read_text().splitlines(True)
            kept = [line for line in lines if not line.startswith(f"{name}:")]
            if kept != lines:
                path.write_text("".join(kept))

    def account(self, name):
        """A user's uid, gid and home."""
        for line in self.read("/etc/passwd").splitlines():
            user, _, uid, gid, _, home, _ = line.split(":")
            if user == name:
                return int(uid), int(gid), home
        raise KeyError(f"{self} has no user {name}")

    # Disks and the network

    def small_disk(self, directory, megabytes=16, options=""):
        """Put a directory on a small file system of its own. Do it before daemons open files there."""
        self.shell(
            'cd "$DIRECTORY"; mount --no-canonicalize -t tmpfs -o "$OPTIONS" small "$DIRECTORY"; '
            'cp -a . "$DIRECTORY"',
            env={"DIRECTORY": directory, "OPTIONS": f"size={megabytes}m,mode=755,{options}".rstrip(",")},
        )

    def fill(self, directory, leave_bytes=0):
        """Use up a `small_disk`."""
        assert self.path(directory).is_mount(), f"{directory} is no small_disk"
        self.free(directory)
        disk = os.statvfs(self.path(directory))
        with self.path(f"{directory}/.filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, disk.f_bavail * disk.f_frsize - leave_bytes)

    def free(self, directory):
        self.path(f"{directory}/.filler").unlink(missing_ok=True)

    def unplug(self):
        self._network.switch.ip(f"link set {self._port} nomaster")

    def plug(self):
        self._network.switch.ip(f"link set {self._port} master bridge0")

    def firewall(self, input=(), output=()):
        """Replace the nftables rules, such as `input=["ct state new drop"]`. Loopback is always open."""
        chains = (("input", "iif", input), ("output", "oif", output))
        text = "".join(
            f"chain {hook} {{\ntype filter hook {hook} priority 0\n{side} lo accept\n"
            + "".join(f"{rule}\n" for rule in rules)
            + "}\n"
            for hook, side, rules in chains
        )
        self.run("nft", "-f", "-", stdin=f"flush ruleset\ntable inet site {{\n{text}}}\n")

    def _enter(self):
        return ["nsenter", f"--target={self._hardware.pid}", "--mount", "--uts", "--ipc", "--net"]

    def _start_init(self):
        return Holder(*self._enter(), "unshare", "--pid", "--fork", "--kill-child", "sh", "-c", INIT)

    @staticmethod
    def _outside():
        return {"env": {"PATH": PATH}, "start_new_session": True, "umask": 0o022}

    def _inside(self, command, user, env, cwd):
        uid, gid, home = self.account(user)
        variables = {"PATH": PATH, "HOME": home, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
        if self.clock_offset:
            variables.update(
                LD_PRELOAD=next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1")),
                FAKETIME=f"{self.clock_offset:+}",
                FAKETIME_DONT_FAKE_MONOTONIC=1,
                FAKETIME_DISABLE_SHM=1,
            )
        return [
            *self._enter(),
            f"--pid=/proc/{self._init.pid}/ns/pid_for_children",
            f"--setuid={uid}",
            f"--setgid={gid}",
            "env",
            f"--chdir={cwd or (home if self.path(home).is_dir() else '/')}",
            *(f"{name}={value}" for name, value in {**variables, **(env or {})}.items()),
            *map(str, command),
        ]
