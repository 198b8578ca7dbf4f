"""What the benchmarks share: a network of their own, and programs that run for a while."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

SERVER = "127.0.0.1:4080"


def enter_own_network() -> None:
    """Starts the benchmark again in a namespace that has only loopback, unless it is in one."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ.update(NODEREPO_TOKEN=os.urandom(16).hex(), NODEREPO_SERVER=SERVER)


def wait_until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while not is_so():
        if time.monotonic() > deadline:
            sys.exit("The benchmark gave up waiting.")
        time.sleep(0.2)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output, subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()
