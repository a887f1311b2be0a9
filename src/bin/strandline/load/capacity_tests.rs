use std::collections::BTreeMap;

use crate::load::capacity::Machine;

const ROOMY: Machine = Machine {
    open_files: 1 << 20,
    system_files: None,
    threads: 2,
    ports: 28_232,
    addresses: (1 << 24) - 2,
    memory: Some(16 << 30),
};

#[test]
fn one_server_is_used_where_one_can_hold_everything() {
    assert_eq!(ROOMY.ceiling_for_stress().admit(100_000), Ok(100_000));
    assert_eq!(ROOMY.servers_for(100_000), 1);
}

#[test]
fn a_low_file_limit_is_met_with_more_processes_and_leaves_each_some_descriptors() {
    let machine = Machine { open_files: 20_000, ..ROOMY };
    assert_eq!(machine.servers_for(100_000), 6);
    assert!(machine.ceiling_for_stress().admit(100_000).is_ok());
    assert!(machine.ceiling_for_bots().admit(20_000).is_err());
}

#[test]
fn each_worker_is_left_three_descriptors() {
    let room = |threads| Machine { open_files: 1024, threads, ..ROOMY }.ceiling_for_bots();
    assert_eq!(room(1).connections - room(65).connections, 3 * 64);
}

#[test]
fn a_count_that_cannot_fit_is_refused_with_what_runs_out() {
    for (machine, cause) in [
        (Machine { open_files: 1024, ..ROOMY }, "may open 1,024 files"),
        (Machine { open_files: 3, ..ROOMY }, "room for 0"),
        (Machine { ports: 16_384, addresses: 1, ..ROOMY }, "16,384 ports"),
        (Machine { memory: Some(512 << 20), ..ROOMY }, "512 MiB of memory"),
    ] {
        let error = machine.ceiling_for_stress().admit(100_000).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn both_ends_of_every_connection_fit_under_the_whole_machines_file_limit() {
    // A Mac with 8 GB, on which other programs have 6,000 of the 30,720 files open.
    let (open_files, system_files) = (10_240, Some(24_720));
    let mac = Machine { open_files, system_files, ports: 16_384, addresses: 1, ..ROOMY };
    let ceiling = mac.ceiling_for_stress();
    assert_eq!(ceiling.connections, 10_815);
    assert!(ceiling.reason.contains("24,720 more files"), "{}", ceiling.reason);
}

#[test]
fn no_source_address_is_used_for_more_than_a_quarter_of_its_ports() {
    let mut uses = BTreeMap::new();
    for index in 0..100_000 {
        *uses.entry(ROOMY.source(index).unwrap()).or_insert(0) += 1;
    }
    assert!(uses.iter().all(|(source, &count)| source.is_loopback() && count <= ROOMY.ports / 4));
    assert_eq!(Machine { addresses: 1, ..ROOMY }.source(99_999), None);
}
