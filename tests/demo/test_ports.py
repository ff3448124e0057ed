"""The port for a private pool's collector."""

import socket

import pytest

from probe.demo import pool
from probe.errors import ProbeError


def test_the_port_is_below_those_that_linux_hands_out_by_default():
    assert all(1024 <= pool.free_port() < 32768 for _ in range(50))


def test_a_port_in_use_is_never_chosen(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        taken = server.getsockname()[1]
        monkeypatch.setattr(pool, "PORTS", range(taken, taken + 1))
        with pytest.raises(ProbeError, match="no free port"):
            pool.free_port()
