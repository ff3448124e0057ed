"""Users who get work done, and make the usual mistakes."""

from tests.site.site import USERS
from tests.site.soak.noise import Noise

MOST_IN_QUEUE = 30  # of the jobs below
BACKLOG = 60  # of sleeping jobs, which keep the pool full
SCRIPTS = {
    "sweep.sh": '#!/bin/sh\n[ $(($1 % 8)) = 0 ] || { echo "did not converge" >&2; exit 1; }\n',
    "slow-exit.sh": "#!/bin/sh\ntrap 'sleep 15; exit 0' TERM\nsleep 60 &\nwait\n",
    "greedy.sh": "#!/bin/sh\ndd if=/dev/zero bs=150M count=1 | sleep 40\n",
    "crash.sh": "#!/bin/sh\nkill -SEGV $$\n",
    "typo.sh": "#!/bin/sh\npyhton3 analyse.py\n",
    "no-interpreter.sh": "#!/opt/conda/bin/python\nprint('hello')\n",
    "windows.sh": "#!/bin/sh\r\necho hello\r\n",
    "checkpoint.sh": "#!/bin/sh\nsleep 2\n[ -e state ] || { touch state; exit 85; }\n",
}
ALARMING_WORDS = "No space left on device; starter crashed; Failed to send REQUEST_CLAIM"
JOBS = {
    "good jobs": {"count": 3, "arguments": "$RANDOM_INTEGER(1,8)"},
    "a long job": {"arguments": "60"},
    "a good streaming job": {"arguments": "3", "output": "streamed.$(Cluster)", "stream_output": "true"},
    "a checkpointing job": {"script": "checkpoint.sh", "checkpoint_exit_code": "85"},
    "a sweep that mostly exits 1": {"count": 8, "script": "sweep.sh", "arguments": "$(Process)"},
    "jobs that retry": {"count": 2, "executable": "/bin/false", "max_retries": "3"},
    "jobs that crash": {"count": 3, "script": "crash.sh"},
    "a misspelt command": {"count": 5, "script": "typo.sh"},
    "a missing interpreter": {"count": 2, "script": "no-interpreter.sh"},
    "a script from Windows": {"script": "windows.sh", "allow_crlf_script": "true"},
    "an executable that no worker has": {"count": 2, "executable": "/opt/lab/bin/simulate"},
    "a missing input": {"count": 6, "arguments": "2", "transfer_input_files": "input.$(Cluster)"},
    "an input with an alarming name": {"transfer_input_files": "condor_starter/No_space_left_on_device"},
    "a missing URL": {"count": 2, "transfer_input_files": "file:///data/absent.dat"},
    "a misspelt host in a URL": {"transfer_input_files": "http://dta.site.test/input.dat"},
    "an output that is never written": {"count": 2, "arguments": "1", "transfer_output_files": "result.dat"},
    "output to a missing directory": {"arguments": "1", "output": "absent/out"},
    "a stream to a missing directory": {"count": 2, "output": "absent/out", "stream_output": "true"},
    "too little memory": {"script": "greedy.sh"},
    "more memory than any worker has": {"request_memory": "900GB"},
    "a job past its allowed time": {"arguments": "60", "allowed_execute_duration": "4"},
    "a job held on failure": {
        "executable": "/bin/false",
        "on_exit_hold": "ExitCode != 0",
        "on_exit_hold_reason": f'"{ALARMING_WORDS}"',
    },
    "jobs that are slow to exit": {"count": 2, "script": "slow-exit.sh"},
}


class Users(Noise):
    ACTIONS = (
        ("submit", 10),
        ("top_up", 4),
        ("hold", 1),
        ("release", 2),
        ("remove", 1),
        ("vacate", 1),
        ("supply_inputs", 1),
    )

    def __init__(self, site, seed, interval):
        super().__init__(site, seed, interval)
        for user in USERS:
            for name, text in SCRIPTS.items():
                site.access_point.write(f"/home/{user}/{name}", text, 0o755, user)
        self._nodes = ",".join(worker.name for worker in site.workers)
        self.top_up()

    def top_up(self):
        """Only the site's first workers take these, so that one which is added has room for a canary."""
        seconds = f"$RANDOM_INTEGER({120 * self.pace:.0f}, {600 * self.pace:.0f})"
        waiting = self.site.queue(
            "Owner", constraint="JobStatus == 1 && JobPrio == 0 && HTCondorProbe =!= true"
        )
        for user in USERS:
            if waiting.count(user) < BACKLOG / len(USERS) / 2:
                on_ours = f'stringListMember(Machine, "{self._nodes}")'
                self.site.submit(BACKLOG // len(USERS), user, arguments=seconds, requirements=on_ours)

    def submit(self):
        user, kind = self.random.choice(USERS), self.random.choice(sorted(JOBS))
        if len(self.site.queue(constraint="JobPrio > 0 && HTCondorProbe =!= true")) >= MOST_IN_QUEUE:
            self._tool(user, "condor_rm", "-constraint", "JobStatus == 5 && time() - QDate > 300")
            return
        commands = dict(JOBS[kind])
        if "script" in commands:
            commands.update(executable=commands.pop("script"), transfer_executable="true")
        commands.update(skip_filechecks="true", periodic_remove="time() - QDate > 900", log="jobs.log")
        commands.update(priority="1")  # ahead of the backlog
        self.note(f"{user} submits {kind}: cluster {self.site.submit(user=user, **commands)}")

    def hold(self):
        self._tool(self.random.choice(USERS), "condor_hold", "-constraint", self._some_running())

    def release(self):
        self._tool(self.random.choice(USERS), "condor_release", "-constraint", "JobStatus == 5")

    def remove(self):
        self._tool(self.random.choice(USERS), "condor_rm", "-constraint", self._some_running())

    def vacate(self):
        self._tool(self.random.choice(USERS), "condor_vacate_job", "-constraint", self._some_running())

    def supply_inputs(self):
        user = self.random.choice(USERS)
        for cluster in set(self.site.queue(constraint=f'Owner == "{user}" && JobStatus == 5')):
            self.site.access_point.write(f"/home/{user}/input.{cluster}", "data", owner=user)
        self._tool(user, "condor_release", "-constraint", "JobStatus == 5")

    def _some_running(self):
        return self.random.choice(["JobStatus == 2", "JobStatus == 2 && ProcId % 3 == 0"])

    def _tool(self, user, tool, option, constraint):
        self.note(f"{user}: {tool} {constraint}")
        mine = f'Owner == "{user}" && {constraint}'
        self.site.run(tool, option, mine, user=user, check=False, timeout=60)  # no such job is no error
