use std::time::Duration;

use super::terminal::{brief, grouped, printable};

#[test]
fn numbers_are_grouped_in_thousands() {
    let shown = [0, 999, 1000, 100_005, 1_000_000].map(grouped);
    assert_eq!(shown, ["0", "999", "1,000", "100,005", "1,000,000"]);
}

#[test]
fn durations_keep_three_figures_across_the_units() {
    let shown =
        [1_234, 27_449, 99_960, 999_600, 12_000_000_000].map(Duration::from_nanos).map(brief);
    assert_eq!(shown, ["1.23 µs", "27.4 µs", "100 µs", "1.00 ms", "12.0 s"]);
}

#[test]
fn control_characters_are_spelt_out_and_other_text_is_kept() {
    assert_eq!(printable("\x1b[2J\r\u{9b}\t안녕 \"é\""), "\\u{1b}[2J\\r\\u{9b}\t안녕 \"é\"");
}
