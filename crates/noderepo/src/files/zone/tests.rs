//! Zone files, and what is said of their faults.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use types::{Environment, Profile, Quantity, Tenant};

use super::*;

fn parse(text: &str, folder: &Path) -> Result<Settings, String> {
    ZoneFile::parse(&Source::new("zone.toml", text), folder, None)
        .map(|file| file.settings)
        .map_err(|it| it.to_string())
}

#[test]
fn a_key_replaces_one_default_of_its_profile() {
    let settings = parse("[zone]\nprofile = 'vespa'\n[limits]\nleast_node.memory_gb = 2\n", Path::new("")).unwrap();
    let mut expected = Settings::new(Profile::Vespa, Environment::Prod);
    expected.limits.least_node.memory_gb = Quantity::whole(2);
    assert_eq!(settings, expected);
}

#[test]
fn the_catalog_is_found_beside_the_file_and_gives_way_to_its_flavors() {
    let folder = tempfile::tempdir().unwrap();
    let table = "Name;vCPU;Memory (GB);Disk (GB);Cost per hour\nsmall;2;8;100;0,0864\nlarge;8;32;100;0,35\n";
    std::fs::write(folder.path().join("flavors.csv"), table).unwrap();
    let text = "[cloud]\ncatalog = 'flavors.csv'\n[flavors.large]\nvcpu = 48\nmemory_gb = 128\ndisk_gb = 1000\n";
    let flavors = parse(text, folder.path()).unwrap().flavors;
    let shown =
        flavors.iter().map(|(name, it)| format!("{name}: {} at {}", it.resources.amounts.vcpu, it.cost_per_hour));
    assert_eq!(Vec::from_iter(shown), ["large: 48 at 0", "small: 2 at 0.0864"]);
}

/// What a zone that buys says to a catalog of `small` and one more row, and to more of its own file.
fn refusal(row: &str, more: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let table = format!("name,vcpu,memory_gb,disk_gb,cost_per_hour\nsmall,2,8,100,0.09\n{row}\n");
    std::fs::write(folder.path().join("flavors.csv"), table).unwrap();
    parse(&format!("[cloud]\nprovider = 'simulated'\ncatalog = 'flavors.csv'\n{more}"), folder.path()).err()
}

const HUGE: &str = "[flavors.huge]\nvcpu = 192\nmemory_gb = 2048\ndisk_gb = 500\n";

#[test]
fn a_zone_that_buys_takes_no_flavor_for_free_unless_its_file_says_so() {
    for (row, more, expected) in [
        ("huge,192,2048,500,n/a", "", "flavors.csv, line 3: the flavor 'huge' has no cost_per_hour"),
        ("huge,192,2048,500", "", "flavors.csv, line 3: the flavor 'huge' has no cost_per_hour"),
        ("huge,192,2048,500,0.00", "", "flavors.csv, line 3: the flavor 'huge' costs 0"),
        ("huge,192,2048,500,55", HUGE, "zone.toml, line 4: the flavor 'huge' has no cost_per_hour"),
    ] {
        let problem = refusal(row, more).unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
    assert_eq!(refusal("huge,192,2048,500,n/a", &format!("{HUGE}cost_per_hour = 0")), None);
}

#[test]
fn a_flavor_of_absurd_size_or_in_a_second_spelling_is_refused() {
    for (row, more, expected) in [
        ("large,8,32768,100,1", "", "line 3: the flavor 'large': memory_gb is 32768"),
        ("large,8,32,0,1", "", "line 3: the flavor 'large': disk_gb is 0"),
        ("Small,2,8,100,1", "", "line 3: 'Small' differs from 'small' only in letter case"),
        ("HUGE,192,2048,500,55", HUGE, "zone.toml, line 4: 'huge' differs from 'HUGE'"),
    ] {
        let problem = refusal(row, more).unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn errors_are_reported_at_their_line() {
    let error = |text| parse(text, Path::new("")).unwrap_err();
    assert_eq!(
        error("[zone]\n\nspare_host = 2"),
        "zone.toml, line 3: unknown key 'spare_host'; did you mean 'spare_hosts'?"
    );
    assert!(error("[zone]\nenvironment = 'live'").starts_with("zone.toml, line 2: 'live' is not a valid environment"));
    assert!(error("[store]\nzookeeper = 'zk1:2181'").starts_with("zone.toml, line 2: give each member's port"));
    assert!(error("[cloud]\nallow_enclave = true").starts_with("zone.toml, line 2: enclaves are told"));
}

#[test]
fn the_example_is_valid() {
    let settings = parse(include_str!("../../../../../examples/zone.toml"), Path::new("")).unwrap();
    assert_eq!(settings.quotas.of(&Tenant::fixed("shop")).max_cluster_size, Some(100));
}

#[test]
fn a_file_that_only_chooses_defaults_changes_none_of_them() {
    for profile in Profile::ALL {
        for environment in Environment::ALL {
            let text = format!("[zone]\nprofile = '{profile}'\nenvironment = '{environment}'");
            assert_eq!(parse(&text, Path::new("")).unwrap(), Settings::new(*profile, *environment));
        }
    }
}

#[test]
fn a_bad_key_or_value_is_found_in_any_table() {
    for (text, expected) in [
        ("\n[timeing]", "line 2: unknown key 'timeing'; did you mean 'timing'?"),
        ("[cloud]\nhost_sharing = true\nmax_host = 2", "line 3: unknown key 'max_host'; did you mean 'max_hosts'?"),
        ("[cloud]\n\nmax_hosts = 2", "line 3: this concerns only hosts that are bought"),
        ("[defaults.admin]\nvcpu = 1\nmemory = 2", "line 3: unknown key 'memory'; did you mean 'memory_gb'?"),
        ("[defaults.admin]\nvcpu = 1\nmemory_gb = 'x'", "line 3: expected a number"),
        ("[defaults.admin]\ngpus = 1", "line 2: unknown key 'gpus'"),
        ("[zone]\nreuses_oldest_names = false", "line 2: unknown key 'reuses_oldest_names'"),
        ("[quota.tenants.shop]\nbudget = 1", "line 2: unknown key 'budget'; did you mean 'budget_per_hour'?"),
        ("[aws.accounts.111222333444]\nkms = 'k'", "line 2: unknown key 'kms'; did you mean 'kms_key'?"),
        ("[flavors.a]\nvcpu = 1\ndisk_sped = 'fast'", "line 3: unknown key 'disk_sped'; did you mean 'disk_speed'?"),
        ("[flavors.a]\nvcpu = 1\ndisk_speed = 'warp'\ndisk_gb = 1", "line 3: 'warp' is not a valid disk speed"),
        ("\n[flavors.a]\nvcpu = 1\ndisk_gb = 1", "line 2: the key 'memory_gb' is missing"),
        ("[maintenance]\n\ntime_zone = 'Mars/Olympus'", "line 3: this machine knows no such time zone"),
        ("[maintenance]\nproxies = 0", "line 2: this must be at least 1"),
        ("\ntiming = ['1s']", "line 2: expected a table of keys and values"),
    ] {
        let problem = parse(text, Path::new("")).unwrap_err();
        assert!(problem.contains(expected), "{text}: {problem}");
    }
}

#[test]
fn each_aws_account_has_its_own_place() {
    let place = |subnet| format!("launch_template = 't'\nsubnets.a = ['subnet-{subnet}']\n");
    let own = "cloud = { provider = 'aws', account = '000000000000', allow_enclave = true }\n\
               flavors.a = { vcpu = 1, memory_gb = 4, disk_gb = 50, cost_per_hour = 1 }\n\
               [aws]\nregion = 'r'\nserver = 'https://s'\n";
    let other = |id| format!("[aws.accounts.{id}]\nrole = 'r'\n{}", place(id));
    let text = [own.into(), place("own"), other("222222222222"), other("111111111111")].concat();
    let aws = ZoneFile::parse(&Source::new("zone.toml", &text), Path::new(""), None).unwrap().aws.unwrap();
    let subnets = aws.others.values().flat_map(|account| account.place.subnets.values().flatten());
    assert_eq!(Vec::from_iter(subnets), ["subnet-111111111111", "subnet-222222222222"]);
}

#[test]
fn a_tenant_takes_the_general_quota_for_a_key_that_it_leaves_out() {
    let text = "[quota]\nmax_cluster_size = 5\nbudget_per_hour = 1\ntenants.shop.budget_per_hour = 2";
    let quota = parse(text, Path::new("")).unwrap().quotas.of(&Tenant::fixed("shop"));
    assert_eq!(quota, zone::Quota { max_cluster_size: Some(5), budget_per_hour: Some(Quantity::whole(2)) });
}

/// The keys of a schema that have no description.
fn undocumented_keys(mut schema: Schema) -> Vec<String> {
    let mut keys = Vec::new();
    let collect = |schema: &mut Schema| {
        for (key, property) in schema.get("properties").and_then(|it| it.as_object()).into_iter().flatten() {
            if property["description"].as_str().is_none_or(str::is_empty) {
                keys.push(key.clone());
            }
        }
    };
    RecursiveTransform(collect).transform(&mut schema);
    keys
}

#[test]
fn both_schemas_describe_every_key() {
    assert_eq!(undocumented_keys(schemars::schema_for!(api::zone_v1::Document)), [""; 0]);
    assert_eq!(undocumented_keys(ZoneFile::schema()), [""; 0]);
}
