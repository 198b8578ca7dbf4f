"""Stands between a server and its provider. The first time that a call comes, it kills the server before passing the
call on. The second time, it kills the server after. From then on it lets the call through."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

server, text = os.getppid(), sys.stdin.read()
request = json.loads(text)
name = f"{request['call']} {request.get('token')}"
armed, deaths = Path("armed"), Path("deaths")


def is_alive():
    """A server that died before this began has left it with another parent."""
    return os.getppid() == server and Path(f"/proc/{server}/comm").read_text() == "noderepo\n"


def kill(moment):
    with deaths.open("a") as log:
        log.write(f"{moment} {name}\n")
    armed.unlink()
    os.kill(server, signal.SIGKILL)


with open("assassin.lock", "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    # The test names a server once it has seen it start.
    while is_alive() and not (armed.exists() and armed.read_text() == str(server)):
        time.sleep(0.01)
    earlier = deaths.read_text().count(name) if deaths.exists() else 0
    if earlier == 0:
        sys.exit(kill("before") if is_alive() else 1)
    answer = subprocess.run(sys.argv[1:], input=text, text=True, stdout=subprocess.PIPE, check=True).stdout
    if earlier == 1 and is_alive():
        sys.exit(kill("after"))
    print(answer)
