//! Fifty faults in a row, under deployments and purchases.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use api::{Client, ClientError, WriteOptions};
use serde_json::{Value, json};

use super::plane::{MEMBERS, Plane, SERVERS};
use crate::harness::*;

const FAULTS: usize = 50;
const LONGEST_OUTAGE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill,
    Freeze,
    Unplug,
    /// The process is cut off from the other five, while clients still reach it.
    Partition,
}

impl Fault {
    fn set(self, plane: &mut Plane, victim: usize, is_on: bool) {
        let machine = &plane.machines[victim];
        match self {
            Self::Kill if is_on => plane.kill(victim),
            Self::Kill => plane.start(victim),
            Self::Freeze => plane.signal(if is_on { "STOP" } else { "CONT" }, victim),
            Self::Unplug => machine.set_plugged(!is_on),
            Self::Partition => {
                (0..6).filter(|&it| it != victim).for_each(|it| machine.set_reaching(&plane.machines[it], !is_on))
            }
        }
    }
}

/// The product's own client, with all three addresses.
struct Caller {
    client: Client,
    runtime: tokio::runtime::Runtime,
}

impl Caller {
    /// Makes a client that tries the server `first` first.
    fn new(home: &Home, plane: &Plane, first: usize) -> Self {
        let addresses = SERVERS.map(|step| plane.address((first + step) % 3)).join(",");
        let client = Client::new(&addresses, None).unwrap().with_token(home.token.as_ref().unwrap()).unwrap();
        Self { client, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap() }
    }

    fn deploy(&self, id: &str, is_exclusive: bool) -> Result<u64, ClientError> {
        let resources = json!({"vcpu": 0.1, "memory_gb": 0.1, "disk_gb": 1, "bandwidth_gbps": 0.01});
        let cluster = json!({"type": "container", "nodes": 1, "exclusive": is_exclusive, "resources": resources});
        let document = serde_json::from_value(json!({"clusters": {"web": cluster}})).unwrap();
        self.runtime
            .block_on(self.client.deploy(&id.parse().unwrap(), &document, &WriteOptions::default()))
            .map(|it| it.revision)
            .or_else(carried_out)
    }

    /// A restart raises a counter, so a write that is lost or made twice shows.
    fn restart(&self) -> Result<(), ClientError> {
        let filter = [("application", "counter.a.b".into())];
        let outcome = self.runtime.block_on(self.client.restart(&filter, &WriteOptions::default()));
        outcome.map(drop).or_else(|error| carried_out(error).map(drop))
    }
}

/// The log is so short that a request's event may be gone when it is sent again. It is then told only its revision.
fn carried_out(error: ClientError) -> Result<u64, ClientError> {
    let message = error.to_string();
    let revision = message.split_once("was carried out as revision ").and_then(|(_, rest)| rest.split_once(','));
    revision.and_then(|(revision, _)| revision.parse().ok()).ok_or(error)
}

/// Plays the agents of the hosts that have come, and gives how many have yet to.
fn ready_hosts(api: &Api) -> Option<usize> {
    let hosts = api.try_call("GET", "/zone/v1/hosts?state=provisioned", &Value::Null).ok()?.body["hosts"].take();
    for host in hosts.as_array()? {
        api.try_call("PUT", &format!("/nodes/v2/state/ready/{}", text(&host["hostname"])), &Value::Null).ok()?;
    }
    hosts.as_array().map(Vec::len)
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn no_write_is_lost_or_made_twice_no_host_is_bought_twice_and_writes_resume_within_ten_seconds() {
    let command = json!(["python3", example("cloud/provider.py")]);
    let flavor = "vcpu = 16\nmemory_gb = 64\ndisk_gb = 1000\ncost_per_hour = 1";
    let home = Home::configured(&format!("[cloud]\nprovider = 'exec'\ncommand = {command}\n[flavors.one]\n{flavor}"));
    // The log is short, so a server that is frozen or cut off is often pruned past.
    let mut plane = Plane::new(&home, ", checkpoint_every = 15, keep_events = 5").running();
    let apis = SERVERS.map(|it| plane.api(it));
    let callers = SERVERS.map(|it| Caller::new(&home, &plane, it));
    callers[0].deploy("counter.a.b", false).unwrap();
    eventually("it is active", || {
        ready_hosts(&apis[0]).filter(|_| apis[0].status()["nodes"]["active"] == 1).ok_or_else(String::new)
    });
    let is_done = AtomicBool::new(false);
    let acknowledged = Mutex::new(Vec::new());

    let (outages, restarts) = std::thread::scope(|scope| {
        let _done = Done(&is_done);
        let rounds = |millis| {
            let is_done = &is_done;
            (0_usize..)
                .inspect(move |_| std::thread::sleep(Duration::from_millis(millis)))
                .take_while(|_| !is_done.load(Ordering::SeqCst))
        };
        for (caller, (name, pause)) in callers.iter().zip([("first", 200), ("second", 200), ("buyer", 1500)]) {
            let apis = &apis;
            let acknowledged = &acknowledged;
            scope.spawn(move || {
                for round in rounds(pause) {
                    let id = format!("{name}.n{round}.a");
                    let revision = caller.deploy(&id, name == "buyer").unwrap();
                    let read = apis[round % 3].request("GET", &format!("/zone/v1/application/{id}"));
                    let status = read.timeout(Duration::from_millis(200)).send().map(|answer| answer.status());
                    assert!(!status.is_ok_and(|status| status == 404), "server {} does not show {id}", round % 3);
                    acknowledged.lock().unwrap().push((id, revision));
                }
            });
        }
        let counter = Caller::new(&home, &plane, 1);
        let apis = &apis;
        let restarts = scope.spawn(move || rounds(20).map(|_| counter.restart().unwrap()).count());
        scope.spawn(move || rounds(1000).for_each(|round| _ = ready_hosts(&apis[round % 3])));

        let suffer = |number: usize| {
            let [server, member] = plane.await_full_strength();
            let victims = [
                ("leader", server),
                ("leading member", member),
                ("follower", (server + 1) % 3),
                ("leader", server),
                ("member", MEMBERS[(member + 1) % 3]),
            ];
            let fault = [Fault::Kill, Fault::Freeze, Fault::Unplug, Fault::Partition][number % 4];
            let (role, victim) = victims[number % 5];
            let caller = Caller::new(&home, &plane, number % 3);
            let began = Instant::now();
            fault.set(&mut plane, victim, true);
            caller.deploy(&format!("probe.n{number}.a"), false).unwrap();
            let outage = began.elapsed();
            assert!(role != "leader" || outage > Duration::from_secs(2), "{fault:?} did not depose the leader");
            // The fault lasts until the others have had time to notice it.
            std::thread::sleep(Duration::from_secs(3).saturating_sub(outage).max(Duration::from_secs(1)));
            fault.set(&mut plane, victim, false);
            println!("{number:2}: {fault:?} the {role}; a write was made after {outage:.1?}");
            outage
        };
        let outages = Vec::from_iter((0..FAULTS).map(suffer));
        is_done.store(true, Ordering::SeqCst);
        (outages, restarts.join().unwrap())
    });

    plane.await_full_strength();
    let zones = eventually("the zone is at rest", || {
        let is_complete = ready_hosts(&apis[0]) == Some(0) && apis[0].status()["nodes"].get("reserved").is_none();
        let before = apis[0].revision();
        let zones = apis.each_ref().map(|it| (it.all_nodes(), it.get("/zone/v1/application").ok()));
        if is_complete && before == apis[0].revision() { Ok(zones) } else { Err(apis[0].status().to_string()) }
    });
    assert!(zones.iter().all(|zone| *zone == zones[0]), "the servers differ");
    apis.iter().for_each(Api::assert_sound);

    let (nodes, applications) = &zones[0];
    let acknowledged = acknowledged.into_inner().unwrap();
    let present = BTreeSet::from_iter(each(&applications["applications"], "id"));
    assert_eq!(acknowledged.iter().find(|(id, _)| !present.contains(id.as_str())), None);
    assert_eq!(BTreeSet::from_iter(acknowledged.iter().map(|(_, revision)| revision)).len(), acknowledged.len());
    let counter = items(nodes).iter().find(|node| node["owner"]["tenant"] == "counter").unwrap();
    assert_eq!(counter["restartGeneration"], restarts);

    let named = |all: Vec<&Value>| BTreeSet::from_iter(all.iter().map(|it| format!("{} {}", it["hostname"], it["id"])));
    let machines = ledger(&home);
    let hosts = Vec::from_iter(items(nodes).iter().filter(|node| node["type"] == "host"));
    let is_used = |host: &&Value| items(nodes).iter().any(|node| node["parentHostname"] == host["hostname"]);
    assert!(hosts.iter().all(is_used), "a host was bought that nothing needed");
    assert_eq!(named(machines.iter().collect()), named(hosts));

    let longest = outages.into_iter().max().unwrap();
    println!(
        "{} deployments, {restarts} restarts and {} purchases; the longest outage was {longest:.1?}",
        acknowledged.len(),
        machines.len()
    );
    assert!(longest < LONGEST_OUTAGE && acknowledged.len() > 4 * FAULTS && machines.len() > FAULTS / 2);
}
