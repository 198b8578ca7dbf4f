//! Containers on a real engine, from images that are built on the spot of Debian's static BusyBox.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;
use crate::isolation::{assert_hogs_leave_their_neighbour_healthy, small_disk};

/// A service that notes each start in its data, and serves that folder. The release `broken` ends at once.
const SERVICE: &str = r#"[ "$RELEASE" != broken ] || { echo "no such flag: --fast" >&2; exit 1; }
echo "$RELEASE as $(id -u)" >> "$NODE_DATA/starts"; echo serving; trap exit TERM
httpd -f -p "$NODE_ADDRESS:8080" -h "$NODE_DATA" & wait"#;

/// The Docker engine. Whatever a test has made on the engine is removed when the test ends.
struct Engine<'a> {
    home: &'a Home,
    name: String,
    cleanups: Vec<Vec<String>>,
}

impl<'a> Engine<'a> {
    fn new(home: &'a Home) -> Self {
        let name =
            format!("noderepo-test{}", home.path("").file_name().unwrap().display()).to_lowercase().replace('.', "-");
        Self { home, name, cleanups: Vec::new() }
    }

    fn try_to(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new("docker");
        command.args(["--host", "unix:///var/run/docker.sock"]).args(arguments).current_dir(self.home.path(""));
        command.env("DOCKER_CONFIG", self.home.path("docker")).env("DOCKER_BUILDKIT", "0");
        Process::start(command).finish()
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        self.try_to(arguments).succeeded()
    }

    fn build(&mut self, registry: &str, release: &str) -> String {
        let image = format!("{registry}{}:{release}", self.name);
        std::fs::create_dir_all(self.home.path("image")).unwrap();
        std::fs::copy("/bin/busybox", self.home.path("image/busybox")).unwrap();
        self.home.write("image/serve", SERVICE);
        let steps = r#"COPY busybox serve /bin/
            RUN ["/bin/busybox", "--install", "-s", "/bin"]
            CMD ["sh", "/bin/serve"]"#;
        self.home.write(
            "image/Dockerfile",
            format!("FROM scratch\nLABEL test={}\n{steps}\nENV RELEASE={release}", self.name),
        );
        self.run(&["build", "--quiet", "--network", "none", "--tag", &image, "image"]);
        self.cleanups.push(vec!["rmi".into(), image.clone()]);
        image
    }

    /// The engine's description of a node's container, if the node has one.
    fn inspect(&self, fleet: &Fleet, node: &str) -> Option<Value> {
        let ran = self.try_to(&["container", "inspect", &format!("noderepo-{}", text(&fleet.server.node(node)["id"]))]);
        (ran.code == Some(0)).then(|| ran.json()[0].take())
    }

    fn read(&self, fleet: &Fleet, node: &str, script: &str) -> String {
        self.run(&["exec", text(&self.inspect(fleet, node).unwrap()["Id"]), "sh", "-c", script]).trim().into()
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        self.cleanups.iter().for_each(|it| drop(self.try_to(&Vec::from_iter(it.iter().map(String::as_str)))));
    }
}

fn home() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '20s'\n[autoscaling]\nsample_every = '1s'\n")
}

fn container(nodes: usize, image: &str) -> Value {
    let mut document = content(nodes);
    document["clusters"]["db"]["resources"] = json!({"vcpu": 2, "memory_gb": 0.25, "disk_gb": 1});
    document["clusters"]["db"]["run"] = json!({
        "image": image, "settle": "1s", "user": "1234", "data_path": "/srv/db", "shm_gb": 0.125, "ulimits": {"nofile": 777},
        "ports": {"http": 8080}, "health": {"http": {"port": "http", "path": "/starts"}},
        "files": {"db.conf": "index = {{node.index}}"},
        "hooks": {"join": ["sh", "-c", "echo joined > /srv/db/starts"], "role": ["echo", "replica"]},
    });
    document
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn nodes_start_with_their_limits_roll_halt_on_a_broken_image_survive_their_agent_and_are_wiped() {
    let home = home();
    let mut engine = Engine::new(&home);
    let [one, two, broken] = ["one", "two", "broken"].map(|release| engine.build("", release));
    let mut fleet = Fleet::with_flags(&home, 3, &[]);
    let nodes = ["h1-1", "h2-1", "h3-1"];
    fleet.server.put(SHOP, &container(2, &one)).ok();
    fleet.settled(SHOP_ID, 2, |_| true);
    fleet.server.put(SHOP, &container(3, &one)).ok();
    fleet.settled(SHOP_ID, 3, |_| true);
    assert_eq!(nodes.map(|node| starts(&fleet, node)), ["one as 1234; ", "one as 1234; ", "joined; one as 1234; "]);
    let seen = "cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes; ulimit -n; \
                df -m /dev/shm | grep -o ' 128 ' | head -1; cat /node/config/db.conf; echo; grep -c index $NODE_MEMBERS_FILE";
    assert_eq!(engine.read(&fleet, "h2-1", seen), "268435456\n777\n 128 \nindex = 1\n3");
    eventually("the containers are measured", || {
        let load = fleet.server.get("/nodes/v2/stats").ok()["activeLoad"].take();
        let is_small = |kind| load[kind].as_f64().is_some_and(|share| share > 0.0 && share < 0.2);
        if ["cpu", "memory"].into_iter().all(is_small) { Ok(()) } else { Err(load.to_string()) }
    });

    // More CPU and a cap are given in place, and a new agent leaves the container as it is.
    let before = engine.inspect(&fleet, "h1-1").unwrap();
    assert_eq!(before["HostConfig"]["CpuShares"], 2048);
    assert_eq!(before["Config"]["StopTimeout"], 30);
    fleet.kill_agent("h1");
    fleet.start("h1");
    let mut larger = container(3, &one);
    larger["clusters"]["db"]["resources"]["vcpu"] = 3.into();
    fleet.server.put(SHOP, &larger).ok();
    fleet.server.cli(&["flags", "set", "container-cpu-cap", "0.5"]).succeeded();
    eventually("its CPU is changed", || {
        let limits = engine.inspect(&fleet, "h1-1").unwrap()["HostConfig"].take();
        if limits["CpuShares"] == 3072 && limits["CpuQuota"] == 150_000 { Ok(()) } else { Err(limits.to_string()) }
    });
    assert_says(engine.read(&fleet, "h1-1", "cd /sys/fs/cgroup; cat cpu.max || cat cpu/cpu.cfs_quota_us"), "150000");
    assert_eq!(engine.inspect(&fleet, "h1-1").unwrap()["State"]["StartedAt"], before["State"]["StartedAt"]);

    let since = fleet.server.revision();
    let runs = |image: &str, node: &Value| fleet.server.node(text(&node["hostname"]))["currentDockerImage"] == image;
    fleet.server.put(SHOP, &container(3, &two)).ok();
    fleet.settled(SHOP_ID, 3, |node| runs(&two, node));
    fleet.server.put(SHOP, &container(3, &broken)).ok();
    fleet.explains(SHOP_ID, "no such flag: --fast");
    let serves = |node: &&str| engine.inspect(&fleet, node).is_some_and(|it| it["Config"]["Image"] == two.as_str());
    assert_eq!(nodes.into_iter().filter(serves).count(), 2);
    fleet.server.put(SHOP, &container(3, &two)).ok();
    fleet.settled(SHOP_ID, 3, |_| true);
    assert_eq!(nodes.map(|node| starts(&fleet, node)).concat().matches("two").count(), 4);
    assert_eq!(fleet.most_suspended_since(since), 1);

    let folders = nodes.map(|node| fleet.folder(node));
    fleet.server.cli(&["remove", SHOP_ID, "--give-up-data", "db"]).succeeded();
    nodes.into_iter().for_each(|node| fleet.await_removal(node));
    assert_eq!(folders.map(|folder| folder.exists()), [false; 3]);
    assert_eq!(engine.run(&["ps", "--all", "--quiet", "--filter", &format!("label=test={}", engine.name)]), "");
    let archive = home.path("h1/archive").join(&home.list("h1/archive")[0]);
    assert_says(std::fs::read_to_string(archive.join("output.log")).unwrap(), "serving");
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_node_has_its_own_address_on_the_agents_network_and_a_hook_that_hangs_is_ended() {
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let network = engine.name.clone();
    engine.run(&["network", "create", "--subnet", "198.18.77.0/24", &network]);
    engine.cleanups.push(vec!["network".into(), "rm".into(), network.clone()]);
    let fleet = Fleet::with_flags(&home, 1, &["--network", &network]);
    fleet.server.post("/zone/v1/hosts", &json!({"hosts": [{"hostname": "h1", "pool": ["198.18.77.9"]}]})).ok();
    let mut document = container(1, &image);
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    assert_says(engine.read(&fleet, "h1-1", "ip address show eth0"), "inet 198.18.77.9/24");

    document["clusters"]["db"]["run"]["hooks"] = json!({"timeout": "1s", "caught_up": ["sleep", "987"]});
    fleet.server.put(SHOP, &document).ok();
    fleet.explains("h1-1", "it took over 1s");
    document["clusters"]["db"]["run"]["hooks"] = json!({});
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    assert!(!engine.read(&fleet, "h1-1", "ps").contains("sleep 987"));
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_container_is_relocated_with_its_data_and_does_not_join_again() {
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let mut fleet = Fleet::with_flags(&home, 2, &[]);
    fleet.server.put(SHOP, &container(2, &image)).ok();
    fleet.settled(SHOP_ID, 2, |_| true);
    engine.read(&fleet, "h1-1", "cd /srv/db; echo rows > table; chmod 640 table; ln table link");
    fleet.grow_to(3);

    fleet.server.cli(&["retire", "h1"]).succeeded();

    await_that("it has started again", || fleet.server.nodes_in(SHOP_ID, "active"), |nodes| nodes[0]["host"] == "h3");
    await_that("it serves", || starts(&fleet, "h3-1"), |starts| starts == "one as 1234; one as 1234; ");
    assert_eq!(engine.read(&fleet, "h3-1", "cd /srv/db; cat link; stat -c '%u %a %h' table"), "rows\n1234 640 2");
    assert!(engine.inspect(&fleet, "h1-1").is_none_or(|it| it["State"]["Running"] == false));
}

/// Starts a registry that has the release `two` behind a login, and returns the registry, its address and that image.
fn registry(home: &Home, engine: &mut Engine) -> (Process, String, String) {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut users = Command::new("htpasswd");
    users.args(["-nbB", "ci", "open-sesame"]);
    home.write("users", Process::start(users).finish().succeeded());
    let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address},
        "auth": {"htpasswd": {"realm": "test", "path": home.path("users")}}});
    home.write("registry.yml", config.to_string());
    let mut command = Command::new("docker-registry");
    command.arg("serve").arg(home.path("registry.yml"));
    let mut registry = Process::start(command);
    registry.stderr.wait_for("listening on");
    let two = engine.build(&format!("{address}/"), "two");
    engine.run(&["login", "--username", "ci", "--password", "open-sesame", &address]);
    engine.run(&["push", &two]);
    engine.run(&["rmi", &two]);
    (registry, address, two)
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn an_image_is_pulled_with_a_fresh_login_from_the_hosts_credential_helper() {
    let mut home = home();
    home.environment.push(("DOCKER_CONFIG", home.path("tmp").display().to_string()));
    let mut engine = Engine::new(&home);
    let (_registry, address, image) = registry(&home, &mut engine);
    home.write("tmp/config.json", json!({"credHelpers": {&address: "test"}}).to_string());
    home.write(
        "tmp/docker-credential-test",
        format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {address}' ] && cat login.json"),
    );
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(home.path("tmp/docker-credential-test"), executable).unwrap();
    let give = |secret: &str| home.write("login.json", json!({"Username": "ci", "Secret": secret}).to_string());
    let mut fleet = Fleet::with_flags(&home, 1, &[]);
    fleet.restart_agent("h1", &[], &format!("{}:{}", home.path("tmp").display(), std::env::var("PATH").unwrap()));

    give("one that has expired");
    fleet.server.put(SHOP, &container(1, &image)).ok();
    fleet.explains("h1-1", "cannot be pulled");
    give("open-sesame");

    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "two as 1234; ");
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn an_image_is_pulled_with_its_login_and_a_wrong_one_stops_nothing() {
    let home = home();
    let mut engine = Engine::new(&home);
    let one = engine.build("", "one");
    let (_registry, _, two) = registry(&home, &mut engine);

    let fleet = Fleet::with_flags(&home, 1, &[]);
    fleet.server.put(SHOP, &container(1, &one)).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let mut document = container(1, &two);
    document["clusters"]["db"]["run"]["login"] = json!({"user": "ci", "secret": "registry"});
    fleet.server.set_secret(SHOP_ID, "registry", "a wrong one").succeeded();
    fleet.server.put(SHOP, &document).ok();
    assert_says(fleet.explains("h1-1", "cannot be pulled"), "It has been up");
    fleet.server.set_secret(SHOP_ID, "registry", "open-sesame").succeeded();
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "one as 1234; two as 1234; ");
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_node_with_gpus_asks_the_engine_for_them() {
    let home = home();
    let mut engine = Engine::new(&home);
    let mut document = container(1, &engine.build("", "one"));
    document["clusters"]["db"]["resources"]["gpu_count"] = 2.into();
    let fleet = Fleet::with_flags(&home, 1, &["--gpu-count", "4"]);
    fleet.server.put(SHOP, &document).ok();
    // An engine without GPUs refuses to start the container, which has what was asked for all the same.
    let request = eventually("it has a container", || engine.inspect(&fleet, "h1-1").ok_or_else(String::new));
    assert_eq!(request["HostConfig"]["DeviceRequests"][0]["DeviceIDs"], json!(["0", "1"]));
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_container_on_a_network_of_its_own_has_its_firewall_inside() {
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let network = engine.name.clone();
    engine.run(&["network", "create", "--subnet", "198.18.78.0/24", &network]);
    engine.cleanups.push(vec!["network".into(), "rm".into(), network.clone()]);
    // The agent's rules for its host go into a namespace that ends at once, and never reach this machine's own.
    let path = std::env::var("PATH").unwrap();
    home.write("tmp/nft", format!("#!/bin/sh\nPATH='{path}'\n[ \"$(readlink /proc/self/ns/net)\" != '{}' ] || exec unshare --net nft \"$@\"\nexec nft \"$@\"",
        std::fs::read_link("/proc/self/ns/net").unwrap().display()));
    std::fs::set_permissions(home.path("tmp/nft"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut fleet = Fleet::with_flags(&home, 1, &["--network", &network]);
    fleet.restart_agent("h1", &["--firewall"], &format!("{}:{path}", home.path("tmp").display()));
    fleet
        .server
        .post("/zone/v1/hosts", &json!({"hosts": [{"hostname": "h1", "pool": ["198.18.78.9", "198.18.78.10"]}]}))
        .ok();
    let mut document = container(1, &image);
    document["clusters"]["db"]["run"]["health"] = json!({"command": ["true"]});
    fleet.server.put(SHOP, &document).ok();
    fleet.server.put(BANK, &document).ok();
    for id in [SHOP_ID, "bank.ledger.default"] {
        fleet.settled(id, 1, |_| true);
    }
    let await_answer = |words: &str| {
        let fetch = || engine.read(&fleet, "h1-2", "wget -qO- http://198.18.78.9:8080/starts 2>&1; true");
        await_text(words, fetch);
    };
    await_answer("Connection refused");
    document["clusters"]["db"]["run"]["ports"]["http"] = json!({"number": 8080, "from": ["bank.ledger.default"]});
    fleet.server.put(SHOP, &document).ok();
    await_answer("one as");
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn the_firewall_tells_the_sockets_of_a_container_on_the_hosts_network_from_the_hosts_own() {
    let home = home();
    let mut engine = Engine::new(&home);
    let mut document = container(1, &engine.build("", "one"));
    // The rules are only written down, and never reach this machine's own.
    home.write("tmp/nft", "#!/bin/sh\ncat > rules.new && mv rules.new rules");
    std::fs::set_permissions(home.path("tmp/nft"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut fleet = Fleet::with_flags(&home, 1, &[]);
    let path = format!("{}:{}", home.path("tmp").display(), std::env::var("PATH").unwrap());
    fleet.restart_agent("h1", &["--firewall"], &path);
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);

    let service = std::net::TcpListener::bind((fleet.address("h1"), 0)).unwrap();
    let port = service.local_addr().unwrap().port();
    document["clusters"]["db"]["run"]["ports"]["other"] = port.into();
    fleet.server.put(SHOP, &document).ok();

    let exemption = |port: u16| format!("ip daddr {} tcp dport {port} accept", fleet.address("h1"));
    let read = || std::fs::read_to_string(home.path("rules")).unwrap();
    let rules = await_that("the host's socket is left open", read, |rules| rules.contains(&exemption(port)));
    fleet.settled(SHOP_ID, 1, |_| true);
    assert!(![rules, read()].concat().contains(&exemption(8080)));
}

fn scripted(image: &str, script: &str) -> Value {
    let mut document = content(1);
    document["clusters"]["db"]["resources"] = json!({"vcpu": 1, "memory_gb": 0.25, "disk_gb": 1});
    document["clusters"]["db"]["run"] =
        json!({"image": image, "command": ["sh", "-c", script], "settle": "0s", "stop_timeout": "1s"});
    document
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_container_that_forks_allocates_or_writes_without_end_leaves_its_neighbour_healthy() {
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let _disk = small_disk(&home);
    let fleet = Fleet::with_flags(&home, 1, &[]);
    assert_hogs_leave_their_neighbour_healthy(&fleet, |script| scripted(&image, script));
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn an_exit_is_noticed_without_a_check_a_hooks_children_end_and_the_stop_signal_is_sent() {
    let home = home();
    let mut engine = Engine::new(&home);
    let script = r#"trap 'echo told >> $NODE_DATA/starts; exit' USR1; echo up >> $NODE_DATA/starts; sleep 600 & wait"#;
    let mut document = scripted(&engine.build("", "one"), script);
    let run = &mut document["clusters"]["db"]["run"];
    run["stop_signal"] = "SIGUSR1".into();
    run["health"] = json!({"command": ["sh", "-c", "sleep 777 >/dev/null 2>&1 & true"], "interval": "9m"});
    let fleet = Fleet::with_flags(&home, 1, &[]);
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    await_that("the check's child has ended", || engine.read(&fleet, "h1-1", "ps"), |all| !all.contains("777"));

    engine.run(&["kill", text(&engine.inspect(&fleet, "h1-1").unwrap()["Id"])]);
    await_that("it runs again", || starts(&fleet, "h1-1"), |starts| starts == "up; up; ");
    fleet.server.cli(&["restart", SHOP_ID]).succeeded();
    await_that("it has restarted", || starts(&fleet, "h1-1"), |starts| starts == "up; up; told; up; ");
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_tenant_reaches_only_the_ports_that_a_neighbour_has_opened_to_it() {
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let fleet = Fleet::with_flags(&home, 1, &[]);
    let script = "echo up > $NODE_DATA/starts; for port in 8081 8082; do httpd -p $NODE_ADDRESS:$port -h $NODE_DATA; done; sleep 600";
    let mut document = scripted(&image, script);
    document["clusters"]["db"]["run"]["ports"] = json!({"open": {"number": 8081, "from": ["other.guest.default"]}});
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    for id in ["shop.web.default", "other.guest.default", "other.stranger.default"] {
        fleet.server.put(&format!("/zone/v1/application/{id}"), &scripted(&image, "sleep 600")).ok();
        fleet.settled(id, 1, |_| true);
    }

    let probe =
        "for port in 8081 8082; do wget -q -O - http://$NODE_ADDRESS:$port/starts 2>/dev/null || echo refused; done";
    let reached = ["h1-2", "h1-3", "h1-4"].map(|node| engine.read(&fleet, node, probe).replace('\n', " "));
    assert_eq!(reached, ["up up", "up refused", "refused refused"]);
    assert!(std::net::TcpStream::connect((fleet.address("h1"), 8082)).is_ok());
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn an_image_that_one_tenant_has_pulled_with_its_login_is_not_for_another_and_is_removed_when_unused() {
    let home = home();
    let mut engine = Engine::new(&home);
    let (_registry, _, image) = registry(&home, &mut engine);
    let _disk = small_disk(&home);
    let fleet = Fleet::with_flags(&home, 1, &[]);
    let mut document = scripted(&image, "sleep 600");
    document["clusters"]["db"]["run"]["login"] = json!({"user": "ci", "secret": "registry"});
    fleet.server.set_secret(SHOP_ID, "registry", "open-sesame").succeeded();
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);

    fleet.server.put("/zone/v1/application/other.app.default", &scripted(&image, "sleep 600")).ok();
    fleet.explains("h1-2", "cannot be pulled");
    assert_eq!(engine.inspect(&fleet, "h1-2"), None);

    // An unused image is kept for a day, unless the disk is nearly full.
    for id in [SHOP_ID, "other.app.default"] {
        fleet.server.cli(&["remove", id, "--give-up-data", "db"]).succeeded();
    }
    ["h1-1", "h1-2"].into_iter().for_each(|node| fleet.await_removal(node));
    std::fs::write(home.path("h1/filler"), vec![0; 900 << 20]).unwrap();
    await_that("the image is gone", || engine.try_to(&["image", "inspect", &image]).code, |code| *code != Some(0));
}

#[test]
#[ignore = "it needs Docker; run scripts/test-services docker"]
fn a_container_finds_another_by_name_through_a_move_a_change_of_password_and_an_outage_of_the_server() {
    use crate::connections::{NAME, WEB, WEB_ID};
    let home = home();
    let mut engine = Engine::new(&home);
    let image = engine.build("", "one");
    let mut fleet = Fleet::with_flags(&home, 1, &[]);
    let with = |script: &str, mut run: Value| {
        let mut document = container(1, &image);
        let common = json!({"image": image, "settle": "1s", "user": "1234", "stop_timeout": "1s", "ports": {"http": 8080},
            "command": ["sh", "-c", script]});
        run.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        document["clusters"]["db"]["run"] = run;
        document
    };
    let users = json!({"text": "/:web:{{secret.pw}}\n/:web:{{secret.pw.alternate}}\n", "reload": true});
    let database = with(
        "echo $NODE_ADDRESS > $NODE_DATA/index.html; exec httpd -f -p $NODE_ADDRESS:8080 -h $NODE_DATA -c $NODE_CONFIG/users",
        json!({"health": {"tcp": "http"}, "files": {"users": users}, "hooks": {"reload": ["kill", "-HUP", "1"]},
            "grants": {WEB_ID: {"ports": ["http"], "secrets": ["pw"]}}}),
    );
    let client = with(
        "while sleep 0.05; do pw=$(cat $NODE_CONFIG/pw)
        echo $pw $(wget -q -O- http://web:$pw@{{needs.db.host}}:{{needs.db.port.http}} 2>&1) >> $NODE_DATA/starts; done",
        json!({"files": {"pw": {"text": "{{needs.db.secret.pw}}", "reload": true}},
            "needs": {"db": {"application": SHOP_ID, "cluster": "db"}}}),
    );
    fleet.server.set_secret(SHOP_ID, "pw", "first").succeeded();
    fleet.server.put(SHOP, &database).ok();
    fleet.grow_to(2);
    fleet.server.put(WEB, &client).ok();
    await_text(&format!("first {}", fleet.address("h1")), || starts(&fleet, "h2-1"));
    fleet.settled(SHOP_ID, 1, |_| true);
    assert_says(engine.read(&fleet, "h1-1", "cat /etc/hosts"), &format!("{} 0.{NAME}", fleet.address("h1")));

    fleet.grow_to(3);
    fleet.server.set_secret(SHOP_ID, "pw", "second").succeeded();
    fleet.server.cli(&["retire", "h1"]).succeeded();
    let answer = format!("second {}", fleet.address("h3"));
    await_text(&answer, || starts(&fleet, "h2-1"));
    let path = fleet.folder("h2-1").join("data/starts");
    let count = || std::fs::read_to_string(&path).unwrap().matches(&answer).count();
    fleet.restart_server(|| {
        let before = count();
        await_that("it goes on with no server", count, |&now| now > before + 40);
    });
    assert!(!starts(&fleet, "h2-1").contains("401"), "{}", starts(&fleet, "h2-1"));
}
