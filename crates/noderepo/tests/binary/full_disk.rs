//! The store on a real file system that fills up.

use std::path::PathBuf;

use serde_json::json;

use crate::harness::*;

#[test]
#[ignore = "it needs a small file system; run scripts/test-services disk"]
fn a_full_disk_refuses_writes_loses_nothing_and_needs_no_restart() {
    let disk = PathBuf::from(std::env::var_os("NODEREPO_SMALL_DISK").expect("NODEREPO_SMALL_DISK is set"));
    let home = Home::new();
    let data = disk.join("data");
    let serve =
        || Server::start(&home, home.command(&["serve", "--listen", "127.0.0.1:0", "--data", data.to_str().unwrap()]));
    let server = serve().with_hosts(6);
    server.put(SHOP, &content(2)).ok();
    let before = server.all_nodes();

    std::fs::write(disk.join("filler"), vec![1; 16 << 20]).unwrap_err();
    assert_says(server.put(SHOP, &content(4)).refused(507, "INSUFFICIENT_STORAGE"), "is full, so nothing was changed");
    assert_eq!(server.all_nodes(), before);

    std::fs::remove_file(disk.join("filler")).unwrap();
    server.put(SHOP, &content(3)).ok();
    server.kill();
    let server = serve();
    assert_eq!(server.status()["nodes"], json!({"active": 3}));
    server.assert_sound();
}
