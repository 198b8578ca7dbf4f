#!/usr/bin/env python3
"""Times DNS beside Consul and CoreDNS, on the same clusters. docs/performance.md has the method and the figures.

Run it as `bench/dns.py BINARY`. It makes a network namespace with only loopback, and needs dnsperf, consul and coredns.
"""

import argparse
import http.client
import ipaddress
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness import SERVER, enter_own_network, listens, running, wait_until

PORT = 4053
NODES = 3
SECONDS = 3


def address(number: int) -> str:
    return str(ipaddress.ip_address("10.0.0.1") + number)


def put(connection: http.client.HTTPConnection, path: str, body: object) -> None:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['NODEREPO_TOKEN']}"}
    connection.request("PUT", path, json.dumps(body), headers)
    answer = connection.getresponse()
    text = answer.read()
    if answer.status != 200:
        raise SystemExit(f"{path} answers {answer.status}: {text!r}")


@contextmanager
def noderepo(binary: str, folder: Path, clusters: int) -> Iterator[str]:
    """Serves the clusters, and gives the pattern of their names."""
    (folder / "zone.toml").write_text(f"zone.spare_hosts = 0\ndns.listen = '127.0.0.1:{PORT}'")
    hosts = "".join(f"h{number},64,256,4000,{address(number)}\n" for number in range(clusters // 5 + NODES))
    (folder / "hosts.csv").write_text("hostname,vcpu,memory_gb,disk_gb,address\n" + hosts)
    with running([binary, "serve", "--config", f"{folder}/zone.toml", "--data", f"{folder}/data"], folder / "log"):
        wait_until(lambda: listens(PORT))
        subprocess.run([binary, "hosts", "add", f"{folder}/hosts.csv", "--ready"], check=True, capture_output=True)
        with closing(http.client.HTTPConnection(SERVER)) as connection:
            for number in range(clusters):
                document = {"clusters": {"db": {"type": "container", "nodes": NODES}}}
                put(connection, f"/zone/v1/application/shop.a{number}.default", document)
        yield "db.default.a{}.shop.apps.zone.internal"


@contextmanager
def consul(binary: str, folder: Path, clusters: int) -> Iterator[str]:
    command = [binary, "agent", "-dev", "-bind=127.0.0.1", f"-dns-port={PORT}", "-log-level=error"]
    with running([*command, "-hcl=disable_update_check=true"], folder / "log"):
        wait_until(lambda: subprocess.run([binary, "kv", "put", "ready"], capture_output=True).returncode == 0)
        with closing(http.client.HTTPConnection("127.0.0.1:8500")) as connection:
            for node in range(clusters * NODES):
                host = node % (clusters // 5 + NODES)
                entry = {"Node": f"h{host}", "Address": address(host), "Service": {"Service": f"a{node // NODES}"}}
                put(connection, "/v1/catalog/register", entry)
        yield "a{}.service.consul"


@contextmanager
def coredns(binary: str, folder: Path, clusters: int) -> Iterator[str]:
    records = "".join(f"db.a{node // NODES} 2 IN A {address(node)}\n" for node in range(clusters * NODES))
    (folder / "records").write_text("$ORIGIN apps.test.\n@ 2 IN SOA ns admin 1 3600 600 86400 2\n" + records)
    (folder / "Corefile").write_text(f"apps.test:{PORT} {{\n  file {folder}/records\n}}\n")
    with running([binary, "-conf", f"{folder}/Corefile"], folder / "log"):
        wait_until(lambda: listens(PORT))
        yield "db.a{}.apps.test"


def processor_seconds() -> float:
    """The processor time of the one program that this benchmark has running."""
    pid = subprocess.check_output(["pgrep", "--oldest", "--parent", str(os.getpid())], text=True).strip()
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(pattern: str, folder: Path, clusters: int) -> tuple[float, float]:
    """The answers a second, as the median of three runs, and the server's microseconds for each answer."""
    numbers = random.Random(1).choices(range(clusters), k=100_000)
    (folder / "queries").write_text("".join(f"{pattern.format(number)} A\n" for number in numbers))
    rates = []
    before = processor_seconds()
    for _ in range(3):
        command = ["dnsperf", "-s", "127.0.0.1", "-p", str(PORT), "-d", f"{folder}/queries", "-l", str(SECONDS)]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        rate = re.search(r"NOERROR \d+ \(100\.00%\).*Queries per second: +([\d.]+)", report, re.DOTALL)
        if not rate:
            raise SystemExit(f"Some names were not found:\n{report}")
        rates.append(float(rate[1]))
    return statistics.median(rates), (processor_seconds() - before) * 1e6 / (SECONDS * sum(rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--clusters", type=int, nargs="+", default=[100, 10_000])
    arguments = parser.parse_args()
    enter_own_network()
    for clusters in arguments.clusters:
        for serve, binary in [(noderepo, arguments.binary), (consul, "consul"), (coredns, "coredns")]:
            with tempfile.TemporaryDirectory() as name, serve(binary, Path(name), clusters) as pattern:
                rate, cost = measure(pattern, Path(name), clusters)
                print(f"{clusters:6} clusters  {serve.__name__:9}{rate:8.0f} answers a second{cost:6.1f} µs each", flush=True)


if __name__ == "__main__":
    main()
