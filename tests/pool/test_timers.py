"""The pool's timers, read from real daemons whose settings differ."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from probe.state.memory import store

pytestmark = pytest.mark.live


def remembered(site, folder):
    with closing(sqlite3.connect(shutil.copy(site.probe.state / "memory.sqlite", folder))) as db:
        (pool,) = store.pools(db).values()
    return pool.timers


def test_each_timer_comes_from_the_host_on_which_it_takes_effect(make_site, tmp_path):
    site = make_site(workers=0)
    site.add_worker(UPDATE_INTERVAL="15 * 60", MASTER_BACKOFF_CONSTANT=None)
    site.add_worker(UPDATE_INTERVAL="2")
    site.manager.settings.update(NEGOTIATOR_INTERVAL="7", NEGOTIATOR_CYCLE_DELAY=None)
    site.start()
    heard = ("-af", "LastHeardFrom")
    site.wait_until(lambda: len(set(site.status(*heard))) == 2, "the quick worker to report again")
    assert site.probe.check("--no-canaries").status == "OK"
    assert remembered(site, tmp_path) == {
        "UPDATE_INTERVAL": "900",
        "MASTER_BACKOFF_CONSTANT": "9",
        "NEGOTIATOR_INTERVAL": "7",
        "NEGOTIATOR_CYCLE_DELAY": "20",
        "CLASSAD_LIFETIME": "90",
    }
