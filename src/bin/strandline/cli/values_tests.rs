use std::time::Duration;

use super::terminal::grouped;
use super::values::{address, count, count_up_to, duration, one_of, size};
use crate::contract::{Case, generate};

/// `text` as someone might type it, or a script might read it from a file.
fn roughen(case: &mut Case, text: &str) -> String {
    let text = if case.one_in(2) { text.to_uppercase() } else { text.to_owned() };
    format!("{}{text}{}", case.pick(&["", " ", "\u{feff}"]), case.pick(&["", " ", "\r\n"]))
}

#[test]
fn every_spelling_of_a_count_gives_that_count() {
    generate(500, |case| {
        let number = 1 + case.below(50_000_000);
        let commas = grouped(number as u64);
        let thousands = format!("{}.{:03}k", number / 1000, number % 1000);
        for text in [number.to_string(), commas.replace(',', "_"), commas, thousands] {
            assert_eq!(count(&roughen(case, &text)), Ok(number), "{text}");
        }
    });
}

#[test]
fn every_unit_multiplies_exactly() {
    generate(500, |case| {
        let (number, gap) = (1 + case.below(100_000), case.pick(&["", " "]));
        let (unit, bytes) = case.pick(&[("", 1), ("kB", 1000), ("KiB", 1 << 10), ("MiB", 1 << 20)]);
        assert_eq!(size(&roughen(case, &format!("{number}{gap}{unit}"))), Ok(number * bytes));

        let (unit, millis) = case.pick(&[("", 1000), ("ms", 1), ("s", 1000), ("m", 60_000)]);
        let text = format!("{}.{}{gap}{unit}", number / 10, number % 10);
        let exact = Duration::from_millis(number as u64 * millis) / 10;
        assert_eq!(duration(&roughen(case, &text)), Ok(exact), "{text}");
    });
}

#[test]
fn what_could_be_read_two_ways_is_refused() {
    for text in ["1,5", "100.000", "0,500", "1,00,000", "1.5", "1.0005k", "1e5", "-1", "+", "k", ""]
    {
        assert!(count(text).unwrap_err().contains("such as"), "{text}");
    }
    for text in ["1,5s", "1m30s", "-1s", "s", ".", "5 parsecs"] {
        assert!(duration(text).unwrap_err().contains("such as"), "{text}");
    }
}

#[test]
fn a_number_out_of_range_is_told_which_end_it_passed() {
    assert_eq!(count("0"), Err("the least is 1".into()));
    assert_eq!(count_up_to(1024)("2k"), Err("the most is 1,024".into()));
    assert_eq!(size(&format!("{}GiB", "9".repeat(50))), Err("that is too large".into()));
    assert_eq!(duration(&format!("{}h", u64::MAX)), Err("that is too long".into()));
    assert_eq!(duration("0"), Ok(Duration::ZERO));
}

#[test]
fn no_text_makes_a_reader_panic_and_nothing_without_a_digit_is_a_number() {
    let pieces = ["0", "7", "99999999999999999999", ".", ",", "_", " ", "-", "k", "gib", "µs", "İ"];
    generate(3000, |case| {
        let text: String = (0..case.below(7)).map(|_| case.pick(&pieces)).collect();
        let accepted = count(&text).is_ok() | size(&text).is_ok() | duration(&text).is_ok();
        assert!(!accepted || text.contains(|c: char| c.is_ascii_digit()), "{text:?}");
    });
}

#[test]
fn an_address_without_a_host_is_on_loopback() {
    for text in ["9000", ":9000", "127.0.0.1:9000", "LocalHost:9000", " 9000\r\n"] {
        assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:9000", "{text}");
    }
    assert_eq!(address("[::1]:0").unwrap().to_string(), "[::1]:0");
}

#[test]
fn an_address_needs_a_port_in_range() {
    for text in ["localhost", "127.0.0.1", "::1", "[::1]", "localhost:", "http://localhost:80"] {
        assert!(address(text).unwrap_err().contains("such as"), "{text}");
    }
    assert_eq!(address("70000"), Err("a port is at most 65535".into()));
}

#[test]
fn a_choice_ignores_letter_case_and_lists_the_others_when_wrong() {
    let read = one_of(&[("shared", 1), ("per-worker", 2)]);
    assert_eq!(read("Per_Worker"), Ok(2));
    assert_eq!(read("both"), Err("expected one of shared, per-worker".into()));
}

#[test]
fn a_size_that_is_no_whole_number_of_bytes_is_rounded_down() {
    assert_eq!(size("1.1GiB"), Ok(1_181_116_006));
    assert_eq!(size("0.3KiB"), Ok(307));
    assert!(size("1.5").is_err() && size("0.0001KiB").is_err());
}
