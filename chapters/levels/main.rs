//! Writes the book's levels, as HTML and as Markdown, to the folder that is given. The book's build
//! runs it from the root of the checkout, where the levels' own source files can be read.

mod board;
#[cfg(test)]
mod level_tests;
mod page;
mod play;

mod abandoned_operation;
mod bell_in_the_gap;
mod cancel_and_fire;
mod early_acknowledgement;
mod group_commit;
mod late_announcement;
mod late_dispatch;
mod lock_order;
mod lost_update;
mod notify_without_the_mutex;
mod potion_and_hit;
mod read_and_reset;
mod retried_payment;
mod sleeping_consumer;
mod split_read;
mod stale_message;
mod stolen_plate;
mod stranded_job;
mod torn_record;
mod wake_during_poll;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use page::Level;

/// A page shows one with `{{#level NAME}}`.
const LEVELS: &[(&str, Level)] = &[
    ("abandoned_operation", abandoned_operation::LEVEL),
    ("bell_in_the_gap", bell_in_the_gap::LEVEL),
    ("cancel_and_fire", cancel_and_fire::LEVEL),
    ("early_acknowledgement", early_acknowledgement::LEVEL),
    ("group_commit", group_commit::LEVEL),
    ("late_announcement", late_announcement::LEVEL),
    ("late_dispatch", late_dispatch::LEVEL),
    ("lock_order", lock_order::LEVEL),
    ("lost_update", lost_update::LEVEL),
    ("notify_without_the_mutex", notify_without_the_mutex::LEVEL),
    ("potion_and_hit", potion_and_hit::LEVEL),
    ("read_and_reset", read_and_reset::LEVEL),
    ("retried_payment", retried_payment::LEVEL),
    ("sleeping_consumer", sleeping_consumer::LEVEL),
    ("split_read", split_read::LEVEL),
    ("stale_message", stale_message::LEVEL),
    ("stolen_plate", stolen_plate::LEVEL),
    ("stranded_job", stranded_job::LEVEL),
    ("torn_record", torn_record::LEVEL),
    ("wake_during_poll", wake_during_poll::LEVEL),
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("name a folder for the levels")?);
    fs::create_dir_all(&folder)?;
    for (name, level) in LEVELS {
        let [html, markdown] =
            level.html_and_markdown().map_err(|why| format!("level {name}: {why}"))?;
        fs::write(folder.join(format!("{name}.html")), html)?;
        fs::write(folder.join(format!("{name}.md")), markdown)?;
    }
    Ok(())
}
