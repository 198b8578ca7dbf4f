//! `simulate`, which needs no server.

use crate::harness::*;

const WORKLOAD: &str = "\
time_s,application,cluster,type,nodes,vcpu,memory_gb,disk_gb,gpu_count
0,shop.search.default,db,content,3,2,8,50,0
40000,shop.search.default,db,content,99,2,8,50,0
86400,shop.search.default,db,content,2,2,8,50,0
";

#[test]
fn a_workload_is_played_the_same_every_time_and_a_refusal_is_explained() {
    let home = Home::new();
    home.write("workload.csv", WORKLOAD);
    let hosts = example("hosts.csv");
    let play = || home.run(&["simulate", "--hosts", &hosts, "--workload", "workload.csv", "--faults", "--json"]).json();
    let report = play();
    assert_eq!(["deployments", "refused", "violations"].map(|figure| number(&report[figure])), [3, 1, 0]);
    assert_says(text(&report["first_refusal"]), "already carrying a node of this cluster");
    assert_eq!(play(), report);
}

#[test]
fn with_a_catalog_hosts_are_paid_from_their_order_until_they_are_given_back() {
    let home = Home::new();
    home.write("workload.csv", WORKLOAD.replace(",99,", ",1,"));
    let files = ["--catalog", &example("cloud/flavors.csv"), "--workload", "workload.csv", "--timeline", "lives.csv"];
    let report = home.run(&[&["simulate", "--json"][..], &files].concat()).json();
    assert_eq!(["refused", "leaked_hosts", "violations", "peak_hosts"].map(|it| number(&report[it])), [0, 0, 0, 3]);
    assert_eq!(number(&report["max_wait_s"]) / 60, 3);

    let lives = std::fs::read_to_string(home.path("lives.csv")).unwrap();
    assert_eq!(lives.lines().nth(1), Some("host100.zone.internal,small,0,86400"));
    assert!((9.2..9.4).contains(&report["cost"].as_f64().unwrap()), "{report}\n{lives}");
}

#[test]
fn a_report_is_one_page_that_charts_hosts_cost_and_moves() {
    let home = Home::new();
    home.write("workload.csv", WORKLOAD.replace(",99,", ",1,"));
    let files = ["--catalog", &example("cloud/flavors.csv"), "--workload", "workload.csv", "--report", "cost.html"];
    home.run(&[&["simulate", "--json"][..], &files].concat()).json();

    let page = std::fs::read_to_string(home.path("cost.html")).unwrap();
    assert_says(&page, "<dt>Cost</dt><dd>$9");
    assert_eq!(page.matches("<polyline").count(), 3);
    assert!(!page.contains("src=") && !page.contains("href="), "it loads something from elsewhere");
}

#[test]
fn a_cluster_that_follows_a_days_traffic_costs_less_than_one_that_is_fixed_for_its_peak() {
    let files = ["--traffic", &example("traffic.csv"), "--application", &example("autoscaled.toml")];
    let report = Home::new().run(&[&["simulate", "--json"][..], &files].concat()).json();
    let figures = |of: &str| ["resizes", "overloaded_s", "violations"].map(|figure| number(&report[of][figure]));
    assert!(report["saving"].as_f64().unwrap() > 0.1 && matches!(figures("autoscaled"), [4..100, 0, 0]), "{report}");
    assert_eq!(figures("fixed"), [0; 3]);
}

#[test]
fn clusters_that_hold_data_are_autoscaled_safely_under_faults() {
    let home = Home::new();
    let resizes = ["nodes = [5, 9]\nquorum = true", "nodes = [4, 12]\ngroups = [2, 4]"].map(|disruption| {
        let resources = "resources = { vcpu = [4, 48], memory_gb = 32, disk_gb = 200 }";
        home.write("db.toml", format!("id = 'a.b.c'\n[clusters.db]\ntype = 'content'\n{resources}\n{disruption}"));
        let files = ["--traffic", &example("traffic.csv"), "--application", "db.toml"];
        let report = home.run(&[&["simulate", "--json", "--faults"][..], &files].concat()).json();
        assert_eq!(report["autoscaled"]["violated"], serde_json::json!([]));
        number(&report["autoscaled"]["resizes"])
    });
    assert!(resizes.iter().sum::<u64>() > 1, "it tested too little: {resizes:?}");
}
