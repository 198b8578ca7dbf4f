//! The benchmark runs. What it finds is not judged here.

use crate::harness::*;

#[test]
fn the_benchmark_hears_every_agent_and_leaves_nothing_behind() {
    let home = Home::new();
    let ran = home.run(&["bench", "--hosts", "100", "--window", "1s", "--silence", "12s", "--json"]);
    let figures = ran.json();
    ran.succeeded();
    assert_eq!(figures["agents' requests that failed"]["count"], 0);
    assert_eq!(figures["deploy 10 nodes"]["samples"], 5);
    assert!(number(&figures["nodes replaced by fail"]["count"]) > 100, "{figures}");
    assert!(number(&figures["deploy during that"]["samples"]) > 0, "{figures}");
    assert_eq!(home.list("tmp"), [""; 0]);
}
