import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from citetrace.batch import ray_engine
from citetrace.batch.ray_engine import private_ray


@pytest.fixture(autouse=True)
def equal_priority(monkeypatch):
    """Ray lowers its workers' priority, so tests that run beside these would starve them for minutes."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


def rounded(results):
    """Workers use other numbers of threads, which can move the last digit."""
    return [
        json.loads(line, parse_float=lambda text: pytest.approx(float(text), abs=2e-4)) for line in results.splitlines()
    ]


def listening(process):
    found = set()
    for child in psutil.Process(process).children(recursive=True):
        try:
            found |= {one.laddr.ip for one in child.net_connections() if one.status == "LISTEN"}
        except psutil.Error:
            continue
    return {address.removeprefix("::ffff:") for address in found}


def workers():
    return [
        p
        for p in psutil.Process().children(recursive=True)
        if p.status() != "zombie" and "_RayWorker" in " ".join(p.cmdline())
    ]


@pytest.fixture
def start(long_file, detector_file, tmp_path):
    def run(*options):
        output = tmp_path / "out.jsonl"
        command = [sys.executable, "-m", "citetrace", "check", long_file, "--detector", detector_file, "-o", output]
        process = subprocess.Popen([*command, "--engine", "ray", *options])
        while process.poll() is None and not (output.exists() and output.stat().st_size):
            time.sleep(0.005)
        return process, output

    return run


def test_its_own_instance_stays_on_loopback_with_no_dashboard_and_nothing_deprecated(start, unbroken, capfd):
    process, output = start()
    with process:
        assert listening(process.pid) == {"127.0.0.1"}
        commands = [" ".join(child.cmdline()) for child in psutil.Process(process.pid).children()]
        assert not any("dashboard.py" in command for command in commands)
    assert "deprecated" not in capfd.readouterr().err
    assert list(map(json.loads, output.read_bytes().splitlines())) == rounded(unbroken)


def test_a_batch_that_kills_every_worker_ends_the_run(monkeypatch):
    monkeypatch.setattr(ray_engine, "local_engine", lambda _: sys.exit("killed"))
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    tally, row = ray_engine._Tally(), {"batch": '{"first": 33, "records": []}'}
    for _ in range(6):
        with pytest.raises(SystemExit):
            ray_engine._RayWorker({}, {}, 1, tally.add)(row)
    assert "died 6 times on the batch from record 33" in ray_engine._RayWorker({}, {}, 1, tally.add)(row)["error"]
    assert tally.add(1) == 1


def test_two_nodes_give_the_local_results_though_a_worker_is_killed(start, unbroken):
    with private_ray():
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 100 << 20, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            cluster.add_node(**node)
            process, output = start("--ray-address", cluster.address, "--workers", "2")
            with process:
                busy = workers()
                busy[0].kill()
                assert len(busy) == 2
                assert output.stat().st_size < len(unbroken)
                assert listening(os.getpid()) == {"127.0.0.1"}
        finally:
            cluster.shutdown()
    assert process.returncode == 2  # for the broken record
    assert list(map(json.loads, output.read_bytes().splitlines())) == rounded(unbroken)
