"""`start_ray` keeps Ray on loopback, and nothing starts Ray without it."""

import ipaddress
import os
import pkgutil
import signal
import subprocess
import sys

import psutil
import pytest

import rlsuite
from rlsuite.ray_runtime import startup


def test_start_ray_omits_api_server_and_listens_on_loopback_only(ray_session):
    from ray._private import node

    listeners, commands = [], []
    for process in psutil.Process().children(recursive=True):
        try:
            commands.append(" ".join(process.cmdline()))
            listeners += [socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"]
        except psutil.NoSuchProcess:
            continue
    assert any("raylet" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)
    assert listeners
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in listeners)
    assert node.Node.start_api_server.__name__ == "start_api_server"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_stop_signal_is_deferred_until_ray_can_shut_down(monkeypatch, signal_number):
    events = []
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: (signal.raise_signal(signal_number), events.append("started")))
    monkeypatch.setattr("ray.shutdown", lambda: events.append("ended"))
    with pytest.raises(KeyboardInterrupt):
        rlsuite.start_ray()
    assert events == ["started", "ended"]


@pytest.mark.parametrize("is_home_writable", [True, False])
def test_auth_token_is_in_the_environment_only_without_a_writable_home(monkeypatch, tmp_path, is_home_writable):
    environment = {"HOME": str(tmp_path)}
    monkeypatch.setattr("os.environ", environment)
    # File modes do not restrict root.
    monkeypatch.setattr("os.access", lambda path, mode: path.exists() and (is_home_writable or mode != os.W_OK))
    startup._provide_auth_token()
    assert len(environment.get("RAY_AUTH_TOKEN", "")) == (0 if is_home_writable else 64)


def test_second_start_ray_reuses_connection(ray_session):
    assert rlsuite.start_ray() is False


def test_algorithm_calls_start_ray_before_rllib_initializes(ray_session, monkeypatch):
    from rlsuite.algorithms import MaskedPPO, algorithm

    def raise_interrupted():
        raise InterruptedError

    monkeypatch.setattr(algorithm.ray, "is_initialized", lambda: False)
    monkeypatch.setattr(startup, "start_ray", raise_interrupted)
    with pytest.raises(InterruptedError):
        MaskedPPO(MaskedPPO.get_default_config())


@pytest.mark.parametrize("call", ["put", "get_runtime_context", "util.get_current_placement_group"])
def test_deferred_start_redirects_automatic_initialization_to_start_ray(monkeypatch, call):
    def raise_interrupted():
        raise InterruptedError

    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("ray.init was called"))
    monkeypatch.setattr(startup, "start_ray", raise_interrupted)
    with startup.defer_ray_start(), pytest.raises(InterruptedError):
        pkgutil.resolve_name(f"ray:{call}")(*([1] if call == "put" else []))


def test_start_ray_keeps_the_local_debugger(ray_session):
    assert "ray" not in os.environ.get("PYTHONBREAKPOINT", "")


@pytest.mark.parametrize(
    ("module", "forbidden_module"), [("rlsuite.experiments.knapsack_mask", "torch"), ("rlsuite.policy", "ray")]
)
def test_module_does_not_import_frameworks(module, forbidden_module):
    check = f"import sys, {module}; sys.exit(bool({{'ray', 'tensorflow', '{forbidden_module}'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
