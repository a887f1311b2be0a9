//! The rules of Prometheus's text format, version 0.0.4 (chapter 7).
//!
//! Invariant: names are checked and all other text is escaped, so nothing that a caller passes can
//! end a line or forge a sample.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::HistogramSnapshot;
use crate::vec_map::VecMap;

/// A histogram's printed buckets end just below these powers of two, in nanoseconds. Its own buckets
/// end there too, so the counts are exact, and every scrape has the same bounds.
const PRINTED_DOUBLINGS: RangeInclusive<u32> = 10..=36;

pub(super) fn check_name(name: &str) -> Result<(), String> {
    if is_name(name) {
        return Ok(());
    }
    Err("a name is ASCII letters, digits, `_` and `:`, and does not start with a digit".to_owned())
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':')
}

/// Whether the histogram called `histogram` prints samples called `name`.
pub(super) fn is_part_of_histogram(name: &str, histogram: &str) -> bool {
    matches!(name.strip_prefix(histogram), Some("_bucket" | "_sum" | "_count"))
}

/// `{a="1",b="2"}`, sorted so that equal sets give equal text, or nothing if there are no labels.
pub(super) fn labels(labels: &[(&str, &str)]) -> Result<String, String> {
    let mut sorted = VecMap::new();
    for &(label, value) in labels {
        if !is_name(label) || label.contains(':') || label.starts_with("__") {
            return Err(format!(
                "the label {label:?} must be ASCII letters, digits and `_`, \
                 and not start with a digit or `__`"
            ));
        }
        let value = escape(value).replace('"', "\\\"");
        if sorted.insert(label, format!("{label}=\"{value}\"")).is_some() {
            return Err(format!("the label {label:?} is given twice"));
        }
    }
    let pairs: Vec<String> = sorted.values().cloned().collect();
    Ok(if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) })
}

/// The two lines that go ahead of a name's samples.
pub(super) fn header(name: &str, help: &str, kind: &str) -> String {
    format!("# HELP {name} {}\n# TYPE {name} {kind}\n", escape(help))
}

/// A histogram's samples. They come from one snapshot, as the last bucket must equal the count.
pub(super) fn histogram(name: &str, snapshot: &HistogramSnapshot) -> String {
    let mut text = String::new();
    for doubling in PRINTED_DOUBLINGS {
        let bound = Duration::from_nanos((1 << doubling) - 1);
        let within = snapshot.buckets().take_while(|(range, _)| *range.end() <= bound);
        let count: u64 = within.map(|(_, count)| count).sum();
        text += &format!("{name}_bucket{{le=\"{}\"}} {count}\n", seconds(bound));
    }
    let (sum, count) = (seconds(snapshot.sum()), snapshot.count());
    text + &format!(
        "{name}_bucket{{le=\"+Inf\"}} {count}\n{name}_sum {sum}\n{name}_count {count}\n"
    )
}

fn seconds(duration: Duration) -> String {
    format!("{}.{:09}", duration.as_secs(), duration.subsec_nanos())
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}
