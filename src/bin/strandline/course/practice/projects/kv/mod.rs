//! The stages of the project `kv`. Redis itself passes every one that `--at` can run.

mod crashes;
mod resp;
mod strings;
mod tools;
mod waiting;

use super::{Project, stage};

pub const KV: Project = Project {
    name: "kv",
    title: "A server for Redis clients",
    after: 18,
    uses_library: true,
    stages: &[
        stage("PING and ECHO", "ch15_sessions", strings::ping),
        stage("GET, SET and DEL", "ch13_strands", strings::get_and_set),
        stage("Split and pipelined requests", "ch15_sessions", strings::pipelining),
        stage("Errors", "ch15_sessions", strings::errors),
        stage("Counters", "ch13_strands", strings::counters),
        stage("Expiry", "ch06_timers", strings::expiry),
        stage("Lists", "ch13_strands", waiting::lists),
        stage("Waiting for a list", "ch15_sessions", waiting::blocking),
        stage("Publish and subscribe", "ch16_session_map", waiting::publishing),
        stage("Surviving kill -9", "ch09_wal", crashes::survival),
        stage("Killed while writing", "ch09_wal", crashes::killed_while_writing),
        stage("redis-cli and redis-benchmark", "ch19_stress", tools::real_clients),
    ],
};
