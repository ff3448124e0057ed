#!/bin/sh
# Install, executable, as /usr/lib/check_mk_agent/local/htcondor.
# It reads the verdict that cron or the systemd timer stored, so the agent never waits for the pool.
/opt/htcondor-probe/bin/htcondor-probe status --name pool --format checkmk --max-age 900 \
    --state-dir /var/lib/htcondor-probe --run-as htcondor-probe
exit 0  # the state is the first field of the line
