"""`run --prometheus`, against Prometheus's own server and tools."""

import json
import re
import signal
import socket
import subprocess
import textwrap
import urllib.error
import urllib.parse
import urllib.request

import pytest
from harness import DIST, messages, wait_for
from saves import LOOP, total, with_nvml

from scripts import Script

pytestmark = pytest.mark.host

MONITORING = DIST / "share/gpurec/monitoring"
ODD_NAME = b'lasting "q" \\ \n{x="1"} 7\n\xff'

RANKS = f"""
import os, subprocess
if "RANK" not in os.environ:
    ranks = [subprocess.Popen([sys.executable, sys.argv[0]], env=os.environ | {{"RANK": rank}})
             for rank in "01"]
    sys.exit(max(rank.wait() for rank in ranks))
from on_nccl import Call, Communicator
rank = int(os.environ["RANK"])
group = Communicator(0xABC, 2, rank)
kernels["lasting"] = make("cuModuleGetFunction", module, b"ncclDevKernel_Generic_lasting")
gpurec.pool('a"b\\\\\\n\\udcff').alloc(8, 4096)
run({ODD_NAME!r}, 1)
rounds = 0
while not os.path.exists("rest"):
    gpurec.step()
    if (rounds := rounds + 1) <= 100:
        group.run(Call("AllReduce", 10), kernel="ncclDevKernel_Generic" if rank else "lasting")
    steps(1)
open(f"rests{{rank}}", "w").close()
while not os.path.exists("end"): time.sleep(0.05)
"""


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as page:
        return page.read().decode()


def address_of(launcher):
    return re.search(r"metrics are at http://(\S+)/metrics", launcher.stderr.readline())[1]


def check(session, text):
    done = session.run("promtool", "check", "metrics", given=text)
    assert (done.returncode, done.stderr) == (0, "")


class Prometheus:
    def __init__(self, session, target):
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(MONITORING / "alerts.yml")],
            "scrape_configs": [{"job_name": "job", "static_configs": [{"targets": [target]}]}],
        }
        (session.folder / "prometheus.yml").write_text(json.dumps(config))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.address = f"127.0.0.1:{spare.getsockname()[1]}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        self.process = session.start(
            "prometheus", *flags, f"--web.listen-address={self.address}", stderr=subprocess.DEVNULL
        )

    def query(self, text):
        try:
            url = f"http://{self.address}/api/v1/query?query={urllib.parse.quote(text)}"
            rows = json.loads(fetch(url))["data"]["result"]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, text  # It is still starting.
            return []
        return [(row["metric"], float(row["value"][1])) for row in rows if row["value"][1] != "NaN"]

    def value(self, text):
        return sum(value for _, value in self.query(text))


def test_a_real_server_scrapes_a_run_and_answers_the_dashboard(session, cuda):
    assert session.run("promtool", "check", "rules", MONITORING / "alerts.yml").returncode == 0
    script = Script(session, with_nvml(session, cuda), LOOP + RANKS)
    flags = ["--prometheus", "127.0.0.1:0", "--save-when", "gpu-error"]
    launcher = session.start(*session.recording(script.command, flags), env=script.env)
    target = address_of(launcher)
    server = Prometheus(session, target)

    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    for query in (each["expr"] for panel in panels for each in panel["targets"]):
        filled = query.replace("$instance", ".*").replace("$__rate_interval", "5m")
        wait_for(lambda: server.query(filled))  # noqa: B023
    wait_for(lambda: server.value("min(gpurec_step_duration_seconds_count{rank!=''})") > 100)
    assert server.query("ALERTS{severity='critical'}") == []
    (session.folder / "events").write_text("8 79\n")
    wait_for(lambda: server.query("ALERTS{alertname='GpuError', alertstate='firing'}"))

    (session.folder / "rest").touch()
    wait_for(lambda: len(list(session.folder.glob("rests?"))) == 2)
    sql = "SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'"
    wait_for(lambda: server.value("gpurec_kernels_total") == session.trace.value(sql))
    busy = session.trace.summary()["devices"]
    wanted = pytest.approx(sum(row["busy_ns"] for row in busy) / 1e9, abs=1e-6)
    wait_for(lambda: server.value("gpurec_gpu_busy_seconds_total") == wanted)
    assert server.value("gpurec_gpu_idle_seconds_total") == pytest.approx(
        session.trace.value("SELECT sum(end_ns - start_ns) FROM idle") / 1e9
    )
    steps = session.trace.value("SELECT count(*) FROM steps")
    assert server.value("gpurec_step_duration_seconds_count") == steps - 2  # Two are under way.
    waits = server.query("gpurec_collective_wait_seconds_total")
    waits = {labels["rank"]: value for labels, value in waits}
    assert waits == {"0": pytest.approx(0.1, rel=0.01), "1": 0}
    kernels = {labels["kernel"] for labels, _ in server.query("gpurec_kernel_seconds_total")}
    assert 'lasting "q" \\ \\x0a{x="1"} 7\\x0a\\xff' in kernels
    pools = server.query("gpurec_pool_bytes")
    assert [(labels["pool"], size) for labels, size in pools] == [('a"b\\\\x0a\\udcff', 4096)] * 2
    check(session, fetch(f"http://{target}/metrics"))

    (session.folder / "end").touch()
    server.process.send_signal(signal.SIGTERM)
    done = session.finish(launcher)
    assert done.returncode == 0 and "for one scrape" not in done.stderr


@pytest.mark.parametrize("flags", [[], ["--overhead", "1%"]], ids=["whole", "budget"])
def test_a_file_has_the_counts_of_the_whole_run_and_few_labels(session, cuda, flags):
    text = """
        for number in range(300):
            run(f"brief{number}", 1), gpurec.pool(f"pool{number}").alloc(8, number + 1)
        for _ in range(2500): gpurec.step(), steps(1)
        sizes = open("run.prom").read().count("gpurec_pool_bytes{")
        assert sizes == 64, sizes
    """
    script = Script(session, cuda, LOOP + textwrap.dedent(text))
    script.record("--prometheus", "run.prom", "--keep", "1s", *flags)
    metrics = (session.folder / "run.prom").read_text()
    check(session, metrics)
    assert session.trace.summary()["kept_from_ns"] is not None
    assert total(metrics, "kernels_total") == 300 + 2500 * 21
    assert total(metrics, "step_duration_seconds_count") == 2500
    assert (total(metrics, "recording"), total(metrics, "lost_total")) == (0, 0)
    assert metrics.count("gpurec_kernel_seconds_total{") == 20
    assert total(metrics, "overhead_seconds_total") > 0
    assert sorted(path.name for path in session.folder.glob("run*")) == ["run.gpurec", "run.prom"]


def test_steps_are_found_under_a_budget_whoever_calls_the_loop(session, cuda):
    text = "for _ in range(3):\n    steps(900)\n    steps(100)\n"
    Script(session, cuda, LOOP + text).record("--prometheus", "run.prom", "--overhead", "1%")
    metrics = (session.folder / "run.prom").read_text()
    assert total(metrics, "step_duration_seconds_count") == pytest.approx(3000, abs=5)
    assert session.trace.summary()["steps"]["count"] == pytest.approx(3000, abs=5)


def test_losses_are_those_of_the_trace(session, cuda):
    script = Script(session, cuda, LOOP + "gpurec.zone('a', 'x' * 200).__enter__()\nsteps(1)")
    script.record("--prometheus", "run.prom")
    metrics = (session.folder / "run.prom").read_text()
    assert total(metrics, "losses_total", 'what="names"') == session.trace.summary()["lost"] == 1


def test_a_port_in_use_is_told_once_and_taken_when_it_is_free(session, cuda):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        launcher = Script(session, cuda, LOOP + "until_told()").begin("--prometheus", address)
        assert f"cannot listen on {address}: Address already in use" in launcher.stderr.readline()
    assert address_of(launcher) == address
    assert total(fetch(f"http://{address}/metrics"), "recording") == 1
    done = session.finish(launcher, "\n")
    assert done.returncode == 0 and len(messages(done)) == 1


def test_a_file_that_cannot_be_written_is_told_once(session, cuda):
    done = Script(session, cuda, LOOP + "steps(1500)").record("--prometheus", "missing/run.prom")
    trouble, _ = messages(done)
    assert "cannot write" in trouble and "missing/run.prom: No such file" in trouble


def test_a_slow_scraper_holds_up_nobody_and_only_the_given_address_listens(session, cuda):
    launcher = Script(session, cuda, LOOP + "until_told()").begin("--prometheus", "127.0.0.1:0")
    address = address_of(launcher)
    port = int(address.partition(":")[2])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://{address}/")
    socket.create_connection(("127.0.0.1", port)).close()
    slow = [socket.create_connection(("127.0.0.1", port)) for _ in range(20)]
    for client in slow[:10]:
        client.sendall(b"GET /metr")
    before = total(fetch(f"http://{address}/metrics"), "kernels_total")
    assert "for one scrape" in launcher.stderr.readline()
    wait_for(lambda: total(fetch(f"http://{address}/metrics"), "kernels_total") > before)
    done = session.finish(launcher, "\n")
    assert done.returncode == 0 and "for one scrape" not in done.stderr
    for client in slow:
        client.close()
