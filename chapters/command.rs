//! The command's servers and bots, for the checkpoints that run them. They are no part of the
//! library, so such a checkpoint compiles them itself, with the learner's files under `--mine`.

#![allow(dead_code, unused_imports, reason = "each checkpoint uses a different part")]

#[path = "../src/bin/strandline/cli/mod.rs"]
pub mod cli;
#[path = "../src/bin/strandline/load/mod.rs"]
pub mod load;
#[path = "../src/bin/strandline/servers/mod.rs"]
pub mod servers;
