#!/usr/bin/env python3
"""Times the outages of PostgreSQL under the recipe and under Patroni. docs/performance.md has the method and the figures.

Run it as root, as `bench/failover.py BINARY`. It makes a network namespace with only loopback, and needs Debian's
postgresql, patroni, python3-etcd and etcd-server. Both systems have their default settings.
"""

import argparse
import itertools
import json
import os
import random
import secrets
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import enter_own_network, listens, running, wait_until

NODES = range(3)
PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))
PASSWORD = secrets.token_hex(8)


def address(node: int) -> str:
    return f"127.0.1.{node + 1}"


def with_descendants(roots: Iterable[int]) -> list[int]:
    found = list(roots)
    for pid in found:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                found.extend(map(int, children.read_text().split()))
    return found


def send(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class System(ABC):
    """Three nodes of PostgreSQL, each with a manager that runs beside it."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.stack = folder, stack
        self.managers: dict[int, subprocess.Popen[bytes]] = {}
        stack.callback(lambda: send([pid for node in self.managers for pid in self.processes(node)], signal.SIGKILL))

    @abstractmethod
    def manager(self, node: int) -> list[str]: ...

    @abstractmethod
    def is_whole(self) -> bool: ...

    @abstractmethod
    def switch_over(self, primary: int) -> None: ...

    def start(self, node: int) -> None:
        self.managers[node] = self.stack.enter_context(running(self.manager(node), self.folder / f"{node}.log"))

    def postmaster(self, node: int) -> list[int]:
        files = (self.folder / str(node)).glob("**/postmaster.pid")
        return [int(line) for file in files for line in file.read_text().split()[:1]]

    def processes(self, node: int) -> list[int]:
        return with_descendants([self.managers[node].pid, *self.postmaster(node)])


class Noderepo(System):
    APPLICATION = "bench.db.default"

    def __init__(self, folder: Path, stack: ExitStack, binary: str) -> None:
        self.binary = binary
        (folder / "zone.toml").write_text("zone.spare_hosts = 0")
        serve = [binary, "serve", "--config", f"{folder}/zone.toml", "--data", f"{folder}/zone"]
        stack.enter_context(running(serve, folder / "server.log"))
        super().__init__(folder, stack)
        wait_until(lambda: listens(4080))
        for node in NODES:
            (folder / str(node)).mkdir()
            self.start(node)
        wait_until(lambda: json.loads(self.command("status", "--json"))["hosts"].get("active") == len(NODES))
        self.command("secrets", "set", self.APPLICATION, "postgres-password", given=PASSWORD)
        (folder / "db.toml").write_text(f"id = '{self.APPLICATION}'\n[clusters.db]\nrecipe = 'postgresql'")
        self.command("deploy", f"{folder}/db.toml")

    def command(self, *arguments: str, given: str = "") -> str:
        return subprocess.run([self.binary, *arguments], input=given, check=True, capture_output=True, text=True).stdout

    def manager(self, node: int) -> list[str]:
        host = ["--hostname", f"h{node}", "--address", address(node), "--vcpu", "4", "--memory-gb", "4", "--disk-gb", "100"]
        return [self.binary, "agent", "--allow-processes", "--data", f"{self.folder}/{node}", *host]

    def is_whole(self) -> bool:
        election = json.loads(self.command("apps", "--json"))["applications"][0]["clusters"][0].get("election", {})
        nodes = json.loads(self.command("nodes", "--json"))["nodes"]
        return len(election.get("confirmers", [])) == len(NODES) - 1 and not any(node["remarks"] for node in nodes)

    def switch_over(self, primary: int) -> None:
        self.command("switchover", self.APPLICATION)


class Patroni(System):
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        stack.enter_context(running(["etcd", "--data-dir", f"{folder}/etcd"], folder / "etcd.log"))
        super().__init__(folder, stack)
        wait_until(lambda: listens(2379))
        for node in NODES:
            (folder / str(node)).mkdir()
            shutil.chown(folder / str(node), "postgres")
            self.start(node)

    def manager(self, node: int) -> list[str]:
        logins = {role: {"username": name, "password": PASSWORD} for role, name in [("superuser", "postgres"), ("replication", "copy")]}
        rules = [f"host {database} all all scram-sha-256" for database in ["replication", "all"]]
        home = self.folder / str(node)
        config = {
            "scope": "bench",
            "name": f"n{node}",
            "etcd3": {"host": "127.0.0.1:2379"},
            "restapi": dict.fromkeys(["listen", "connect_address"], f"{address(node)}:8008"),
            # Without rewinding, an old primary could not rejoin for the next run.
            "bootstrap": {"dcs": {"postgresql": {"use_pg_rewind": True}}, "initdb": ["data-checksums"], "pg_hba": rules},
            "postgresql": {
                **dict.fromkeys(["listen", "connect_address"], f"{address(node)}:5432"),
                "data_dir": f"{home}/data",
                "bin_dir": str(PROGRAMS),
                "pgpass": f"{home}/passfile",
                "authentication": logins,
                "parameters": {"unix_socket_directories": ""},
            },
        }
        (home / "patroni.yml").write_text(json.dumps(config))
        user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "env", "--chdir", str(home)]
        return [*user, "patroni", "patroni.yml"]

    def is_whole(self) -> bool:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError):
            states = [json.load(opener.open(f"http://{address(node)}:8008/patroni", timeout=2)) for node in NODES]
            members = json.load(opener.open(f"http://{address(0)}:8008/cluster", timeout=2))["members"]
            is_replicating = any(len(state.get("replication", [])) == len(NODES) - 1 for state in states)
            return is_replicating and all(member["state"] in ("running", "streaming") for member in members)
        return False

    def switch_over(self, primary: int) -> None:
        roles = {"leader": f"n{primary}", "candidate": f"n{(primary + 1) % len(NODES)}"}
        request = urllib.request.Request(f"http://{address(primary)}:8008/switchover", json.dumps(roles).encode())
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


class Client:
    """Writes to every node, in a session for each, and notes each acknowledgement."""

    def __init__(self) -> None:
        self.acknowledged: list[tuple[float, int]] = []
        self.is_over = False
        for node in NODES:
            threading.Thread(target=self.keep_writing, args=[node], daemon=True).start()

    def keep_writing(self, node: int) -> None:
        command = [f"{PROGRAMS}/psql", "-wXtAq", "--host", address(node), "--username", "postgres"]
        environment = {"PGPASSWORD": PASSWORD, "PGCONNECT_TIMEOUT": "2"}
        write = "CREATE TABLE IF NOT EXISTS t () \\; INSERT INTO t DEFAULT VALUES;\n\\echo :ERROR\n"
        while not self.is_over:
            pipes = subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL
            with suppress(OSError), subprocess.Popen(command, 0, None, *pipes, env=environment) as session:
                while session.stdin and session.stdout and not self.is_over:
                    session.stdin.write(write.encode())
                    answer = session.stdout.readline()
                    if answer == b"false\n":
                        self.acknowledged.append((time.monotonic(), node))
                    elif not answer:
                        break
                    time.sleep(0.02)
            time.sleep(0.02)

    def await_writes(self) -> None:
        count = len(self.acknowledged)
        wait_until(lambda: len(self.acknowledged) > count + 50)


def freeze(seconds: float) -> Callable[[System, int], None]:
    def fault(system: System, node: int) -> None:
        processes = system.processes(node)
        send(processes, signal.SIGSTOP)
        time.sleep(seconds)
        send(processes, signal.SIGCONT)

    return fault


def slow_down(system: System, node: int) -> None:
    for _ in range(20):
        freeze(0.9)(system, node)
        time.sleep(0.1)


FAULTS: dict[str, Callable[[System, int], None]] = {
    "switchover": lambda system, node: system.switch_over(node),
    "crashed primary": lambda system, node: send(system.postmaster(node), signal.SIGKILL),
    "dead host": lambda system, node: send(system.processes(node), signal.SIGKILL),
    "slow for 20 s": slow_down,
    "away for 5 s": freeze(5),
    "away for 10 s": freeze(10),
}


def measure(name: str, system: System, faults: list[str], runs: int) -> None:
    client = Client()
    for fault in faults:
        outages, changes = [], 0
        for _ in range(runs):
            wait_until(system.is_whole)
            client.await_writes()
            # The fault comes at any point of a manager's round.
            time.sleep(random.uniform(0, 10 if isinstance(system, Patroni) else 1))
            first = len(client.acknowledged) - 1
            primary = client.acknowledged[first][1]
            FAULTS[fault](system, primary)
            client.await_writes()
            if system.managers[primary].poll() is not None:
                system.start(primary)
            wait_until(system.is_whole)
            times = [at for at, _ in client.acknowledged[first:]]
            outages.append(max(later - earlier for earlier, later in itertools.pairwise(times)))
            changes += client.acknowledged[-1][1] != primary
        spread = f"{min(outages):.2f} to {max(outages):.2f}"
        print(f"{name}, {fault}: {statistics.median(outages):.2f} s ({spread}); a new primary in {changes} of {runs}", flush=True)
    client.is_over = True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--fault", action="append", choices=FAULTS)
    parser.add_argument("--only", choices=["noderepo", "Patroni"])
    arguments = parser.parse_args()
    enter_own_network()
    for name in [arguments.only] if arguments.only else ["noderepo", "Patroni"]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as path, ExitStack() as stack:
            folder = Path(path)
            folder.chmod(0o755)
            system = Patroni(folder, stack) if name == "Patroni" else Noderepo(folder, stack, arguments.binary)
            measure(name, system, arguments.fault or list(FAULTS), arguments.runs)


if __name__ == "__main__":
    main()
