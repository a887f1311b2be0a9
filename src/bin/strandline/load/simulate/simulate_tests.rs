//! The command's flags and output, and a few lives of each server.

use std::io;

use strandline::sim;

use super::{SCENARIOS, SIMULATE, arena, run_seeds, seeds, simulation};

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

#[test]
fn every_server_keeps_its_promises_and_repeats_itself() {
    for &(name, scenario) in SCENARIOS {
        let [first, second] = [(); 2].map(|()| run_seeds(name, scenario, 0..2));
        assert!(first.failure.is_none(), "{name}: {}", first.failure.unwrap());
        assert_eq!(first.json(), second.json());
        assert!(first.json().starts_with(r#"{"runs": 2, "failures": 0, "virtual_seconds": "#));
    }
}

/// Chapter 18's exercise is graded by this.
#[test]
fn the_arena_loses_no_announced_hit_in_a_few_lives() {
    simulation().seeds(0..2).check(arena::arena);
}

#[test]
fn the_runs_end_at_the_first_failure() {
    let unlucky = || if sim::choose(20) == 7 { Err(io::Error::other("unlucky")) } else { Ok(()) };
    let totals = run_seeds("unlucky", unlucky, 0..1000);
    assert!(totals.runs < 1000 && totals.json().contains(r#""failures": 1"#), "{}", totals.json());
}

#[test]
fn a_seed_alone_is_one_run() {
    let seeds = |line| seeds(&SIMULATE.parse(&words(line)).unwrap());
    assert_eq!(seeds(""), Ok(0..500));
    assert_eq!(seeds("--seed 0"), Ok(0..1));
    assert_eq!(seeds("--seed 7 --seeds 1k"), Ok(7..1007));
}

#[test]
fn wrong_use_is_refused_before_anything_runs() {
    let lines = ["chess", "--seeds 0", "--seed x", "--seed 18446744073709551615", "--replay v9"];
    for line in lines.into_iter().chain(["--replay s1-c0.1", "--replay s2 --seed 1"]) {
        assert_eq!(SIMULATE.execute(&words(line)).unwrap_err().status(), 2, "{line}");
    }
}
