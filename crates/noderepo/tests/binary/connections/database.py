"""A database that counts requests in its data folder, and a client of it. The first argument says which is to run."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

data = Path(os.environ["NODE_DATA"])


def serve():
    passwords = []

    def load(*_):
        passwords[:] = Path("passwords").read_text().split()

    load()
    signal.signal(signal.SIGHUP, load)
    Path(os.environ["NODE_LOGS"], "pid").write_text(str(os.getpid()))
    with socket.create_server((os.environ["NODE_ADDRESS"], int(sys.argv[2]))) as server:
        while True:
            with server.accept()[0] as client, open(data / "count", "ab", buffering=0) as count:
                if password := client.recv(100).decode():
                    count.write(b".")
                    client.sendall(f"{count.tell()} {password if password in passwords else 'refused'}".encode())


def ask(host, port):
    names = [line.split() for line in Path(os.environ["NODE_HOSTS_FILE"]).read_text().splitlines()]
    for address in [name[0] for name in names if name[1:2] == [host]]:
        with socket.create_connection((address, port), 1) as connection, open(data / "answers", "a") as answers:
            connection.sendall(Path("password").read_bytes())
            if answer := connection.recv(100).decode():
                print(answer, address, file=answers)


if sys.argv[1] == "serve":
    serve()
while True:
    time.sleep(0.02)
    try:
        ask(sys.argv[2], int(sys.argv[3]))
    except OSError:
        pass
