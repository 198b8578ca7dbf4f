#!/usr/bin/env python3
"""Times a relocation beside rsync, on the same data. docs/performance.md has the method and the figures.

Run it as `bench/relocation.py BINARY`. It makes a network namespace with only loopback, and needs rsync and 7 GB in TMPDIR.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import SERVER, enter_own_network, listens, running, wait_until

PAGE = 8192
RSYNC_PORT = 8730

# A file that was changed in the last half minute is read again in every pass, and only the 1 % is to count as changed.
AGE_SECONDS = 31

# The fastest of these counts for each pass. All keep what a relocation keeps, and none encrypts or syncs.
RSYNC_OPTIONS = [["--whole-file"], ["--whole-file", "--inplace"], ["--no-whole-file", "--inplace"]]

# The service changes its data as it stops, so that the whole change falls to the final pass.
SERVICE = """date +%s.%N >> "$MARKS"
trap '"$PYTHON" "$BENCH" --change "$NODE_DATA"; date +%s.%N >> "$MARKS"; exit' TERM
sleep 86400 & wait"""


@dataclass(frozen=True)
class Shape:
    files: int
    bytes_each: int


SHAPES = {
    "large": Shape(8, 256 << 20),
    "small": Shape(50_000, 4096),
    "tenth": Shape(5_000, 4096),
    "tenfold": Shape(500_000, 4096),
}


def fill(folder: Path, shape: Shape) -> None:
    for number in range(shape.files):
        path = folder / f"{number // 500}" / f"{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(shape.bytes_each))
    os.sync()


def change(folder: Path) -> None:
    """Rewrites one page in a hundred, or one file in a hundred if the files are smaller than a page."""
    files = sorted(path for path in folder.glob("*/*"))
    size = files[0].stat().st_size
    pages_each = max(size // PAGE, 1)
    pages = len(files) * pages_each
    for page in random.Random(1).sample(range(pages), pages // 100):
        with files[page // pages_each].open("r+b") as file:
            file.seek(page % pages_each * PAGE)
            file.write(os.urandom(min(size, PAGE)))


def warm(folder: Path) -> None:
    """Reads the files into the page cache, from which some machines evict what has been idle."""
    for path in folder.glob("*/*"):
        path.read_bytes()


def timed(command: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - began


def time_rsync(work: Path, source: Path) -> dict[str, float]:
    target = work / "copy"
    config = work / "rsyncd.conf"
    config.write_text(f"[work]\npath = {work}\nread only = no\nuse chroot = no\nuid = 0\ngid = 0\n")
    daemon = ["rsync", "--daemon", "--no-detach", f"--config={config}", "--address=127.0.0.1", f"--port={RSYNC_PORT}"]
    runs = []
    with running(daemon, work / "rsync.log"):
        wait_until(lambda: listens(RSYNC_PORT))
        for options in RSYNC_OPTIONS:
            command = ["rsync", "-aHX", "--delete", *options, f"{source}/", f"rsync://127.0.0.1:{RSYNC_PORT}/work/copy"]
            warm(source)
            first, first_sync = timed(command), timed(["sync"])
            # rsync misses a change that is made within the second of the one before.
            time.sleep(1)
            change(source)
            final, final_sync = timed(command), timed(["sync"])
            runs.append((first, first + first_sync, final, final + final_sync))
            shutil.rmtree(target)
            os.sync()
    names = ["rsync first", "rsync first, synced", "rsync final", "rsync final, synced"]
    return dict(zip(names, map(min, zip(*runs, strict=True)), strict=True))


def peak_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def time_relocation(binary: str, work: Path, source: Path) -> dict[str, float]:
    """Moves the source's files into a node's folder, relocates the node, and moves the copy back."""
    marks = work / "marks"
    run = {
        "command": ["sh", "-c", SERVICE],
        "env": {"MARKS": str(marks), "PYTHON": sys.executable, "BENCH": str(Path(__file__).resolve())},
        "stop_timeout": "5m",
        "settle": "0s",
    }
    cluster = {"type": "content", "nodes": 1, "resources": {"vcpu": 2, "memory_gb": 4, "disk_gb": 10}, "run": run}
    (work / "app.json").write_text(json.dumps({"id": "bench.files.default", "clusters": {"db": cluster}}))
    (work / "zone.toml").write_text("zone.spare_hosts = 0\nrelocation.mb_per_second = 100000\n")

    def command(*arguments: str | Path) -> list[str]:
        return [binary, *map(str, arguments)]

    def call(*arguments: str | Path) -> str:
        return subprocess.run(command(*arguments), check=True, stdout=subprocess.PIPE, text=True).stdout

    with ExitStack() as stack:
        serve = command("serve", "--listen", SERVER, "--config", work / "zone.toml", "--data", work / "zone")
        stack.enter_context(running(serve, work / "server.log"))
        wait_until(lambda: listens(4080))

        def start_agent(number: int) -> int:
            folder = work / f"h{number}"
            folder.mkdir()
            stack.callback(call, "agent", "--data", folder, "--stop-nodes")
            agent = command("agent", "--server", SERVER, "--data", folder, "--hostname", folder.name, "--allow-processes")
            agent += ["--address", f"127.0.1.{number}", "--vcpu", "4", "--memory-gb", "8", "--disk-gb", "100"]
            pid = stack.enter_context(running(agent, work / f"h{number}.log")).pid
            wait_until(lambda: json.loads(call("status", "--json"))["hosts"].get("active") == number)
            return pid

        agents = [start_agent(1)]
        call("deploy", work / "app.json")
        wait_until(marks.exists)
        agents.append(start_agent(2))
        [data] = work.glob("h1/nodes/*/data")
        for folder in list(source.iterdir()):
            folder.rename(data / folder.name)
        os.sync()
        time.sleep(AGE_SECONDS)
        warm(data)
        call("retire", "h1")
        wait_until(lambda: len(marks.read_text().split()) == 3)
        _, stopped, started = map(float, marks.read_text().split())
        memory = max(map(peak_mb, agents))
        [copy] = work.glob("h2/nodes/*/data")
        subprocess.run(["diff", "--recursive", "--brief", data, copy], check=True)
        for folder in list(data.iterdir()):
            folder.rename(source / folder.name)
    entries = (json.loads(line) for line in (work / "h1.log").read_text().splitlines())
    first = next(entry["seconds"] for entry in entries if entry["message"] == "copied")
    return {"first pass": first, "pause": started - stopped, "agent, MB": memory}


def measure(binary: str, shape: Shape, runs: int) -> dict[str, float]:
    results = []
    with tempfile.TemporaryDirectory() as top:
        source = Path(top, "source")
        fill(source, shape)
        for _ in range(runs):
            with tempfile.TemporaryDirectory(dir=top) as work:
                results.append(time_rsync(Path(work), source) | time_relocation(binary, Path(work), source))
            os.sync()
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["large", "small", "tenth"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--change", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.change:
        change(arguments.change)
    elif not arguments.binary:
        parser.error("name the noderepo binary")
    else:
        enter_own_network()
        for name in arguments.shapes:
            print(f"{name}: {SHAPES[name].files} files of {SHAPES[name].bytes_each} bytes")
            for figure, value in measure(str(Path(arguments.binary).resolve()), SHAPES[name], arguments.runs).items():
                print(f"  {figure:22}{value:8.2f}", flush=True)


if __name__ == "__main__":
    main()
