//! Tables of hosts as people type them, and as spreadsheets and inventories export them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const CLEAN: &str = "hostname,vcpu,memory_gb,disk_gb,bandwidth_gbps,failure_domain\n\
                     h1.example,32,256,16384,2.5,rack-a\nh2.example,96,1024,16384,10,\n";

fn read(text: &str, decimal: Option<DecimalMark>) -> Result<Vec<HostEntry>, String> {
    let inventory = Tables::read(Source::new("hosts.csv", text), None, decimal).and_then(|it| it.inventory(false));
    inventory.map(|inventory| inventory.hosts).map_err(|problem| problem.to_string())
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
    let saved = [
        "sep=;\r\nOur fleet;;\r\n;;\r\nHost Name;vCPU;Memory (GB);Disk (GB);Bandwidth (Gbps);Rack;Notes\r\n\
         H1.EXAMPLE;32;256;16.384;2,5;Rack-A;old\r\n;;\r\nh2.example;96;1.024;16.384;10;n/a;\r\nTotal;128;1.280\r\n",
        "\tdisk\thost\tCPUs\tRAM\tbandwidth\tfailure-domain\n\t16 384\t h1.example \t32.00\t256 GB\t2.5\track-a\n\
         # the large one\n\t1.6384E+04\th2.example\t96\t1024 GiB\t10\n",
        "\"hostname\", \"vcpu\", \"memory_gb\", \"disk_gb\", \"bandwidth_gbps\", \"failure_domain\"\r\
         \"h1.example\",\"32\",\"256\",\"16,384\",\"2.5\",\"rack-a\"\r\"h2.example\",\"96\",\"1,024\",\"16,384\",\"10\",\"\"",
    ];
    for text in saved {
        assert_eq!(read(text, None), read(CLEAN, None), "{text}");
    }
}

/// The name, vcpu, memory and disk of each host.
fn sizes(text: &str) -> Vec<String> {
    let size =
        |it: &HostEntry| [it.vcpu, it.memory_gb, it.disk_gb].map(|it| it.unwrap_or_default().to_string()).join("/");
    read(text, None).unwrap().iter().map(|host| format!("{} {}", host.hostname, size(host))).collect()
}

#[test]
fn a_unit_may_stand_in_the_title_in_a_row_of_its_own_or_in_the_cell() {
    for text in [
        "host,CPU cores,Memory (MB),Disk (TB)\nh1,32,131072,2\n",
        "host,vcpu,memory,disk\n,cores,[MiB],TB\nh1,32,131072,2\n",
        "host,vcpu,memory_gb,disk_gb\nh1,32 cores,0.125 TiB,2T\n",
        "host,vcpu,memory_bytes,disk\nh1,３２,137438953472,\"2,000,000 MB\"\n",
    ] {
        assert_eq!(sizes(text), ["h1 32/128/2000"], "{text}");
    }
}

#[test]
fn sizes_without_a_unit_are_read_in_the_only_one_that_fits() {
    let of = |rows: &str| sizes(&format!("name,vcpus,memory,disk\n{rows}"));
    assert_eq!(of("h1,64,1024,16000\n"), ["h1 64/1024/16000"]);
    assert_eq!(of("h1,32,131072,2000\n"), ["h1 32/128/2000"]);
    // The first row alone would be ambiguous.
    assert_eq!(of("h1,16,2048,4000\nh2,2,4096,40000\n"), ["h1 16/2/4", "h2 2/4/40"]);
}

#[test]
fn netbox_virtual_machines_are_read_as_exported() {
    let text = "Name,Status,Site,Cluster,Role,Tenant,VCPUs,Memory (MB),Disk,IP Address\n\
                vm1,Active,North,prod,,,8.00,32768,1.50 TB,10.0.0.5/24\nvm2,Active,North,prod,,,2.00,4096,80.00 GB,10.0.1.0/31\n\
                vm3,Planned,North,prod,,,,,,\n";
    assert_eq!(sizes(text), ["vm1 8/32/1500", "vm2 2/4/80"]);
    let addresses = Vec::from_iter(read(text, None).unwrap().into_iter().filter_map(|host| host.own.addresses));
    assert_eq!(format!("{addresses:?}"), "[[10.0.0.5], [10.0.1.0]]");
}

#[test]
fn netbox_devices_that_are_not_active_are_left_out_and_named() {
    let text = "Name,Status,Tenant,Site,Location,Rack,Role,Manufacturer,Type,IPv4 Address,cf_vcpus,cf_memory,cf_disk\n\
                a,Active,,North,,R01,Server,Acme,X1,10.0.0.1/24,64,256,4000\nb,Offline,,North,,R01,Server,Acme,X1,,64,256,4000\n\
                c,Decommissioning,,North,,R02,Server,Acme,X1,,64,256,4000\n,Planned,,North,,R02,Server,Acme,X1,,,,\n";
    assert_eq!(sizes(text), ["a 64/256/4000"]);
    let tables = Tables::read(Source::new("devices.csv", text), None, None).unwrap();
    assert!(tables.notes().any(|note| note.contains("3 hosts: b (Offline), c (Decommissioning), one without a name")));
}

#[test]
fn maas_machines_are_read_as_exported() {
    let text = "hostname,status,status_name,power_state,architecture,cpu_count,memory,storage,zone,pool\n\
                m1,6,Deployed,on,amd64/generic,48,196608,960197.124096,az1,default\n\
                m2,6,Deployed,on,arm64/generic,80,262144,480000,az2,default\nm3,6,Deployed,off,amd64/generic,8,8192,9000,az1,default\n\
                m4,4,Ready,off,amd64/generic,8,8192,9000,az1,default\nm5,11,Failed deployment,on,i386/generic,0,0,0,az1,default\n";
    assert_eq!(sizes(text), ["m1 48/192/960.197124", "m2 80/256/480"]);
    let facts = |it: HostEntry| {
        format!("{:?} {:?} {:?}", it.shared.architecture.unwrap(), it.own.failure_domain.0.flatten(), it.own.pool)
    };
    let all = |text: &str| Vec::from_iter(read(text, None).unwrap().into_iter().map(facts));
    assert_eq!(all(text), ["x86_64 Some(az1) None", "arm64 Some(az2) None"]);
    assert_eq!(
        all("hostname,power,status,owner,architecture,cpus,memory,zone\nm1,on,Deployed,ann,amd64,4,8192,default\n"),
        ["x86_64 None None"]
    );
}

#[test]
fn a_number_that_could_mean_two_things_is_not_guessed_at() {
    let text = "hostname;vcpu;memory_gb;disk_gb\nh1;32;256;16.384\n";
    let problem = read(text, None).unwrap_err();
    assert!(problem.starts_with("hosts.csv, line 2: disk_gb: '16.384' could be"), "{problem}");
    let disk = |mark| read(text, Some(mark)).unwrap()[0].disk_gb.unwrap().to_string();
    assert_eq!([disk(DecimalMark::Comma), disk(DecimalMark::Point)], ["16384", "16.384"]);
    assert_eq!(sizes("hostname;disk_gb\nh1;16 384,125\n"), ["h1 0/0/16384.125"]);
}

#[test]
fn a_cluster_that_is_spelt_in_two_ways_is_not_taken_for_two() {
    let nodes = "app,cluster,type,host,vcpu,memory,disk\n,,,,cores,GB,GB\n\
                 a.b.c,db,content,h1,1,2,3\na.b.c,DB,content,h2,1,2,3\n";
    let tables = Tables::read(Source::new("hosts.csv", CLEAN), Some(Source::new("nodes.csv", nodes)), None).unwrap();
    let problem = tables.inventory(true).unwrap_err().to_string();
    assert_eq!(problem, "nodes.csv, line 4: 'a.b.c DB' differs from 'a.b.c db' only in letter case; spell both alike");
}

#[test]
fn labels_and_pools_are_lists_in_one_cell() {
    let text = "hostname,labels,pool\nh1,\"Disk = NVMe; gpu-ready\",10.0.0.1-10.0.0.2 10.0.1.0/30\n";
    let host = &read(text, None).unwrap()[0];
    assert_eq!(format!("{:?}", host.labels), "Some({disk: nvme, gpu-ready: true})");
    assert_eq!(format!("{:?}", host.pool), "Some([10.0.0.1, 10.0.0.2, 10.0.1.1, 10.0.1.2])");
}

#[test]
fn errors_are_reported_at_their_line() {
    for (text, expected) in [
        ("hostname,vcpu\nh1,4\n\nh2,many\n", "line 4: vcpu: 'many' is not a number"),
        ("Fleet\nhostname,vcpu,memroy_gb\nh1,4,8\n", "line 2: unknown column 'memroy_gb'; did you mean 'memory_gb'?"),
        ("hostname,vcpu,disk_gb\nh1,4,2 cores\n", "line 2: disk_gb: '2 cores' is not a number"),
        ("hostname,vcpu,memory\nh1,16,2048\n", "line 2: memory: 2048 could be GB or MB; put the unit in the title"),
        (
            "hostname,vcpu,ram\nh1,16,64\nh2,16,65536\n",
            "line 3: ram: 65536 looks like MB, and 64 in another row like GB",
        ),
        ("hostname,vcpu,memory,disk\nh1,16,65536,40000\n", "line 2: disk: 40000 could be GB or MB"),
        ("hostname,vcpu,memory_gb,disk\nh1,16,64,500000\n", "line 2: disk: 500000 could be GB or MB"),
        ("hostname,bandwidth\nh1,1000\n", "line 2: bandwidth: 1000 could be Gbps or Mbps"),
        ("hostname,memory_gb\n,MB\nh1,512\n", "line 2: the unit 'mb' does not suit the column 'memory_gb'"),
        ("hostname,status\nh1,Burn-in\n", "line 2: status: it is not known whether a machine that is 'Burn-in'"),
        ("hostname,status\nh1,\n", "line 2: status is empty"),
        ("hostname,status\nh1,Planned\n", "no machine in it is in service: h1 (Planned)"),
        ("hostname,arch\nh1,ppc64el/generic\n", "line 2: architecture: 'ppc64el/generic' is not a valid"),
        ("hostname,rack\nh1,#N/A\n", "line 2: failure_domain: '#N/A' is a spreadsheet's error"),
        ("hostname,labels\nh1,disk=ssd; Disk=hdd\n", "line 2: labels: the label 'disk' has two values"),
        ("{\"results\": []}", "this JSON is not what `noderepo hosts --json` prints"),
        ("hostname,vcpu\nh1,2,5\n", "line 2: this row has more cells than the header"),
        ("hostname,vcpu,rack\nh1,4,#REF!\n", "line 2: failure_domain: '#REF!' is a spreadsheet's error"),
        ("hostname,vcpu\n,4\n", "line 2: hostname is empty"),
        ("hostname,vcpu,vcpu\nh1,4,8\n", "line 1: two columns give vcpu"),
        ("hostname,pool\nh1,10.0.0.0/8\n", "line 2: pool: this is over 4096 addresses"),
        ("hostname,model\nh1,\"open\nh2,closed\n", "line 2: a quote is opened here"),
        ("h1,4,8\n", "no header row with the column 'hostname'"),
        ("hostname,vcpu\n", "no rows below its header"),
        ("application,cluster,host\na.b.c,db,h1\n", "this is a table of nodes"),
    ] {
        let problem = read(text, None).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mangled_table_is_read_or_refused_by_name(at in 0..CLEAN.len(), noise in "[,;\"\n\t.é 0-9e-]{0,6}", cut in 0..9_usize) {
        let (before, after) = CLEAN.split_at(at);
        let text = format!("{before}{noise}{}", after.get(cut..).unwrap_or_default());
        let outcome = Tables::read(Source::new("hosts.csv", &text), None, None).and_then(|it| it.inventory(false));
        if let Err(problem) = outcome {
            prop_assert!(problem.to_string().starts_with("hosts.csv"));
            prop_assert!(problem.excerpt().is_none_or(|excerpt| excerpt.contains("hosts.csv")));
        }
    }
}
