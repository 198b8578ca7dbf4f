#!/usr/bin/env python3
"""An `exec` provider whose cloud is the file ledger.json. docs/providers.md has the protocol.

To make a real one, keep the shape and replace what touches the ledger with calls to your cloud. To see how a zone
copes, edit the ledger's "sold_out", "events" or "newer_flavors".
"""

import fcntl
import ipaddress
import json
import os
import sys

LEDGER = "ledger.json"
TAGS = ["id", "token", "zone", "epoch", "hostname", "flavor", "failure_domain", "account"]


def error(kind, message):
    return {"error": {"kind": kind, "message": message}}


def find(ledger, request):
    """The running machine that a request names, by its token or its id."""
    named = (it for it in ledger["machines"] if request["token"] == it["token"] or request["id"] == it["id"])
    return next((it for it in named if it["state"] != "destroyed"), None)


def order(ledger, request):
    # A token that has been seen never buys again, not even when its machine is gone.
    for machine in ledger["machines"]:
        if machine["token"] == request["token"]:
            return {"id": machine["id"]}
    if request["flavor"] in ledger["sold_out"]:
        return error("sold_out", f"there is no {request['flavor']} left")
    machine = {**request, "id": f"m-{len(ledger['machines']) + 1}", "state": "running", "rebuilds": []}
    ledger["machines"].append({key: machine[key] for key in [*TAGS, "node_addresses", "state", "rebuilds"]})
    return {"id": machine["id"]}


def provision(ledger, machine):
    first = ipaddress.ip_address("10.0.0.1") + 1024 * ledger["machines"].index(machine)
    return {"addresses": [str(first)], "node_addresses": [str(first + 1 + n) for n in range(machine["node_addresses"])]}


def answer(ledger, request):
    call = request["call"]
    if request["version"] != 1:
        return error("other", f"version {request['version']} of the protocol is not known here")
    if call == "order":
        return order(ledger, request)
    if call == "list":
        ours = [it for it in ledger["machines"] if it["zone"] == request["zone"] and it["state"] != "destroyed"]
        return {"machines": [{key: it[key] for key in TAGS} for it in ours]}
    if call in ("events", "newer_flavors", "os_versions"):
        return {call: ledger[call]}
    if call not in ("provision", "destroy", "replace_root_disk", "grow_disk", "start"):
        return error("other", f"the call {call} is not known here")

    machine = find(ledger, request)
    if machine is None:
        return {"done": True} if call == "destroy" else error("fatal", "there is no such machine")
    if call == "provision":
        return provision(ledger, machine)
    if call == "destroy":
        machine["state"] = "destroyed"
    elif call == "start":
        machine["state"] = "running"
    elif call == "grow_disk":
        machine["disk_gb"] = max(machine.get("disk_gb", 0), request["disk_gb"])
    elif request["request"] not in machine["rebuilds"]:
        machine["rebuilds"].append(request["request"])
        machine["state"] = "stopped"
    return {"done": True}


def main():
    request = json.load(sys.stdin)
    ledger = {"machines": [], "sold_out": [], "events": [], "newer_flavors": {}, "os_versions": []}
    # Several calls run at once, and after a crash two of them can be identical.
    with open(f"{LEDGER}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(LEDGER):
            with open(LEDGER) as file:
                ledger.update(json.load(file))
        reply = answer(ledger, request)
        with open(f"{LEDGER}.new", "w") as file:
            json.dump(ledger, file, indent=2)
        os.replace(f"{LEDGER}.new", LEDGER)
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
