//! Load, from the sample to the size.

use serde_json::{Value, json};

use crate::harness::*;

fn containers(nodes: &Value, vcpu: f64) -> Value {
    let resources = json!({"vcpu": vcpu, "memory_gb": 8, "disk_gb": 50});
    json!({"clusters": {"web": {"type": "container", "nodes": nodes, "resources": resources}}})
}

fn web(server: &Server) -> Value {
    server.get(&format!("/nodes/v2/application/{SHOP_ID}")).ok()["clusters"]["web"].take()
}

fn push(server: &Server, cpu: f64) {
    let nodes = server.get(SHOP).ok()["nodes"].take();
    let sample = |hostname| json!({"hostname": hostname, "cpu": cpu, "memory": 0.5, "disk": 0.1});
    let samples = Vec::from_iter(each(&nodes, "hostname").into_iter().map(sample));
    server.post("/zone/v1/samples", &json!({"samples": samples})).ok();
}

#[test]
fn a_cluster_that_pushes_its_own_load_grows_and_says_why() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(12);
    server.put(SHOP, &containers(&json!([4, 8]), 2.0)).ok();
    assert_says(server.cli(&["explain", SHOP_ID]).succeeded(), "no sample has come");

    for _ in 0..10 {
        server.post("/zone/v1/clock", &json!({"advance_seconds": 60})).ok();
        push(&server, 0.75);
    }
    let revision = server.revision();
    push(&server, 0.75);
    assert_eq!(server.revision(), revision, "a sample was written to the journal");
    assert_says(server.cli(&["apps"]).succeeded(), "75/50/10 1.31 0.47");
    let stats = server.get("/nodes/v2/stats").ok();
    assert_eq!((&stats["activeLoad"]["cpu"], text(&stats["applications"][0]["id"])), (&json!(0.75), SHOP_ID));
    assert_says(server.cli(&["explain", SHOP_ID]).succeeded(), "has peaked at 75 % cpu");

    server.cli(&["jobs", "run", "AutoscalingMaintainer"]).succeeded();
    let web = web(&server);
    assert_eq!((number(&web["current"]["nodes"]), items(&web["scalingEvents"]).len()), (5, 2), "{web}");
    assert_eq!(web["target"]["peak"]["cpu"], 0.75);
    assert_says(server.cli(&["explain", SHOP_ID]).succeeded(), "its cpu load peaks at 75 %, above the ideal 58 %");
}

#[test]
fn a_bad_sample_is_refused_by_name_and_does_not_keep_out_the_good_ones() {
    let home = Home::new();
    let server = home.serve().with_hosts(3);
    server.put(SHOP, &containers(&json!(2), 2.0)).ok();
    let whole = |sample: &Value| {
        let mut idle = json!({"cpu": 0, "memory": 0, "disk": 0});
        idle.as_object_mut().unwrap().extend(sample.as_object().unwrap().clone());
        idle
    };
    let body = |samples: Value| json!({"samples": Vec::from_iter(items(&samples).iter().map(whole))});
    let push = |samples: Value| server.post("/zone/v1/samples", &body(samples));
    let refusal = |sample: Value| push(json!([sample])).refused(400, "BAD_REQUEST");
    assert_says(refusal(json!({"hostname": "h1-1", "cpu": 85})), "as in 0.85");
    assert_says(refusal(json!({"hostname": "h1-1", "at": "2100-01-01T00:00:00Z"})), "check the clock");
    assert_says(refusal(json!({"hostname": "h1-1", "cpus": 0.5})), "cpus");
    assert_says(refusal(json!({"hostname": "h1"})), "not an active node of an application");

    let outcome = push(json!([{"hostname": "gone"}, {"hostname": "h1-1", "cpu": 0.25}])).ok();
    assert_says(text(&outcome["warnings"][0]), "gone is not an active node");
    assert_eq!(server.get("/nodes/v2/stats").ok()["activeLoad"]["cpu"], 0.25);

    let stranger = server.with_token(Some(&server.token("bank", &["tenant", "--tenant", "bank"])));
    stranger.post("/zone/v1/samples", &body(json!([{"hostname": "h1-1"}]))).refused(403, "FORBIDDEN");
}

#[test]
fn samples_survive_a_restart_and_a_damaged_file_of_them_costs_only_them() {
    let home = Home::new();
    let load = |server: &Server| server.get("/nodes/v2/stats").ok()["activeLoad"]["cpu"].as_f64().unwrap();
    let server = home.serve().with_hosts(3);
    server.put(SHOP, &containers(&json!(2), 2.0)).ok();
    push(&server, 0.5);
    server.stop();

    let server = home.serve();
    assert_eq!(load(&server), 0.5);
    server.stop();

    home.write("data/samples", "not what was saved");
    let server = home.serve();
    assert_eq!((load(&server), items(&server.get(SHOP).ok()["nodes"]).len()), (0.0, 2));
}

/// A service that burns a twentieth of a core, which is all that its node has, while the file that it is given exists.
const BURNER: &str = r#"
import http.server, os, sys, threading, time
began = time.time()
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'calls_total{kind="read"} %d\n' % (5 * (time.time() - began)))
server = http.server.HTTPServer((os.environ["NODE_ADDRESS"], 8080), Page)
threading.Thread(target=server.serve_forever).start()
while True:
    until = time.process_time() + 0.01
    while os.path.exists(sys.argv[1]) and time.process_time() < until:
        pass
    time.sleep(0.19)
"#;

#[test]
fn real_nodes_that_burn_cpu_are_scaled_up_and_down_again_when_they_stop() {
    let times = "[autoscaling]\nsample_every = '1s'\ndecide_every = '1s'\nwindow = '3s'\nwarm_up = '1s'\n";
    let home = Home::configured(&format!("[zone]\nspare_hosts = 0\n[timing]\ngrace = '20s'\nsilence = '20s'\n{times}"));
    let fleet = Fleet::new(&home, 4);
    let mut document = containers(&json!([2, 4]), 0.05);
    document["clusters"]["web"]["run"] = json!({
        "command": ["python3", "-c", BURNER, home.path("busy")],
        "settle": "0s",
        "ports": {"http": 8080},
        "health": {"tcp": "http"},
        "metrics": {"port": "http", "queries": "calls_total{kind=\"read\"}"},
    });
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 2, |_| true);
    eventually("the queries of both are counted", || {
        let rate = web(&fleet.server)["target"]["metrics"]["queryRate"].as_f64().unwrap_or_default();
        if (8.0..12.0).contains(&rate) { Ok(()) } else { Err(rate.to_string()) }
    });

    home.write("busy", "");
    fleet.settled(SHOP_ID, 4, |_| true);
    fleet.explains(SHOP_ID, "its limits allow no more");

    std::fs::remove_file(home.path("busy")).unwrap();
    fleet.settled(SHOP_ID, 2, |_| true);
    fleet.server.assert_sound();
}
