//! What an agent makes of an assignment from a newer server.

use super::*;

#[tokio::test]
async fn a_node_with_anything_unknown_is_not_understood_and_its_neighbour_is() {
    let fixture = Fixture::new().await;
    let novelties: [fn(&mut Value); 6] = [
        |node| node["run"]["sandbox"] = true.into(),
        |node| node["run"]["hooks"]["warm"] = json!(["true"]),
        |node| node["wipe_only_if"] = "full moon".into(),
        |node| node["data"] = json!({"folder": "unused", "encrypted": true}),
        |node| node["dropping"] = "paused".into(),
        |node| node["state"] = "hibernating".into(),
    ];
    for add_novelty in novelties {
        let [mut newer, mut neighbour] = [json!(fixture.node), json!(fixture.node)];
        neighbour["id"] = "neighbour".into();
        neighbour["unused_novelty"] = Value::Null;
        newer["may_wipe"] = true.into();
        add_novelty(&mut newer);
        let orders = decode(json!({"nodes": [newer, neighbour]}), std::slice::from_ref(&fixture.node));
        assert_eq!(Vec::from_iter(orders.not_understood.keys()), ["n"]);
        let flags = Vec::from_iter(orders.assignment.nodes.iter().map(|node| (node.is_frozen, node.may_wipe)));
        assert_eq!(flags, [(true, false), (false, false)]);
    }
}

#[tokio::test]
async fn a_node_that_is_not_understood_is_checked_and_is_never_started_stopped_or_wiped() {
    let mut fixture = Fixture::new().await;
    let trust = || Trust::NotUnderstood(NotUnderstood::Key("node/run/sandbox".into()));
    fixture.run(json!({"command": ["other"], "health": {"command": ["other"]}}));
    assert_eq!(fixture.tick_with(&mut fixture.supervisor(), trust()).await, "check");
    let condition = fixture.condition();
    assert!(condition.fault.is_none() && condition.status_message.unwrap().contains("node/run/sandbox"));

    let running = fixture.fake.running.take();
    assert_eq!(fixture.tick_with(&mut fixture.supervisor(), trust()).await, "");
    assert_eq!(fixture.condition().blame, Blame::Agent);

    fixture.fake.running.replace(running);
    fixture.order_wipe();
    fixture.node.must_stop = true;
    assert_eq!((fixture.tick_with(&mut fixture.supervisor(), trust()).await, fixture.has_data()), ("".into(), true));
}

#[tokio::test]
async fn of_an_assignment_in_another_protocol_only_the_upgrade_of_the_agent_is_obeyed() {
    let upgrade = json!({"type": "upgrade_agent", "version": "9.0.0"});
    let host = json!({"operations": [{"type": "reboot", "generation": 1}, {"type": "defragment"}, upgrade]});
    let orders = decode(json!({"protocol": 3, "host": host, "nodes": [Fixture::new().await.node, {"id": "odd"}]}), &[]);
    assert_eq!(json!(orders.assignment.host.operations), json!([upgrade]));
    assert_eq!(Vec::from_iter(orders.not_understood.keys()), ["n", "odd"]);
}
