//! The values that flags take, as people write them.
//!
//! Letter case and outer spaces are ignored. What could be read two ways, such as `1,5` or
//! `100.000`, is refused.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use super::terminal::grouped;

/// A value, or the end of the sentence "--flag cannot be TEXT: ".
pub type Parsed<T> = Result<T, String>;

/// Units, each as its spellings and its size.
type Units = &'static [(&'static [&'static str], u128)];

const COUNTS: Units = &[(&[""], 1), (&["k"], 1_000), (&["m"], 1_000_000)];

const BYTES: Units = &[
    (&["", "b"], 1),
    (&["k", "kb"], 1_000),
    (&["m", "mb"], 1_000_000),
    (&["g", "gb"], 1_000_000_000),
    (&["ki", "kib"], 1 << 10),
    (&["mi", "mib"], 1 << 20),
    (&["gi", "gib"], 1 << 30),
];

const SECOND: u128 = 1_000_000_000;
const NANOSECONDS: Units = &[
    (&["us", "µs"], SECOND / 1_000_000),
    (&["ms"], SECOND / 1_000),
    (&["", "s", "sec"], SECOND),
    (&["m", "min"], 60 * SECOND),
    (&["h"], 3_600 * SECOND),
];

/// A count of at least 1: `100000`, `100k`, `100_000`, `100,000` or `1.5m`.
pub fn count(text: &str) -> Parsed<usize> {
    let count = quantity(text, COUNTS, Fraction::Refuse);
    positive(count.ok_or("expected a count, such as 500, 100k or 100,000")?)
}

/// Reads a [`count`] that is at most `most`.
pub fn count_up_to(most: usize) -> impl Fn(&str) -> Parsed<usize> {
    move |text| at_most(count(text)?, most)
}

/// A size of at least 1 byte: `4096`, `64KiB` or `1.5GiB`. `k` and `kB` are 1,000 bytes. One
/// like `1.1GiB` is rounded down to whole bytes.
pub fn size(text: &str) -> Parsed<usize> {
    let size = quantity(text, BYTES, Fraction::RoundDown);
    positive(size.ok_or("expected a size, such as 4096, 64KiB or 1GiB")?)
}

/// Reads a [`size`] that is at most `most`.
pub fn size_up_to(most: usize) -> impl Fn(&str) -> Parsed<usize> {
    move |text| at_most(size(text)?, most)
}

/// A duration, which may be zero: `500ms`, `30s`, `2m`, `1h`, or bare seconds.
pub fn duration(text: &str) -> Parsed<Duration> {
    let nanos = quantity(text, NANOSECONDS, Fraction::Refuse)
        .ok_or("expected a duration, such as 500ms, 30s or 2m")?;
    let seconds = u64::try_from(nanos / SECOND).map_err(|_| "that is too long")?;
    Ok(Duration::new(seconds, (nanos % SECOND) as u32))
}

/// Reads one of the words in `choices`, as the value that stands beside it.
pub fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let text = tidy(text).replace('_', "-");
        let found = choices.iter().find(|(word, _)| *word == text);
        found.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            format!("expected one of {}", words.join(", "))
        })
    }
}

/// Every address that `HOST:PORT` stands for, IPv4 first. There is at least one. A bare port is on
/// 127.0.0.1, so that nothing faces the network unless that is asked for.
pub fn addresses(text: &str) -> Parsed<Vec<SocketAddr>> {
    let text = tidy(text);
    let (host, port) = text.rsplit_once(':').unwrap_or(("", &text));
    let has_bare_colons = host.contains(':') && !host.starts_with('[');
    if has_bare_colons || port.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("expected an address, such as 9000, localhost:9000 or [::1]:9000".into());
    }
    let port: u16 = port.parse().map_err(|_| "a port is at most 65535")?;
    if host.is_empty() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]);
    }
    let mut found: Vec<SocketAddr> = text.to_socket_addrs().into_iter().flatten().collect();
    found.sort_by_key(SocketAddr::is_ipv6);
    found.dedup();
    if found.is_empty() { Err(format!("no host {host:?} was found")) } else { Ok(found) }
}

/// The first of [`addresses`].
pub fn address(text: &str) -> Parsed<SocketAddr> {
    addresses(text).map(|found| found[0])
}

/// A value that a script read from a file may bring the file's BOM and line end with it.
fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').trim().to_lowercase()
}

/// What to do with a quantity that is no whole number of the smallest unit.
#[derive(PartialEq)]
enum Fraction {
    Refuse,
    RoundDown,
}

/// A number and one of `units`, in the smallest unit. The sums are done in integers, because 0.1
/// has no exact float. Too large a number gives `u128::MAX`.
fn quantity(text: &str, units: Units, inexact: Fraction) -> Option<u128> {
    let text = tidy(text);
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let &(_, unit) = units.iter().find(|(spellings, _)| spellings.contains(&unit))?;
    let Some((whole, fraction)) = number.trim_end().split_once('.') else {
        return Some(whole_number(number.trim_end())?.saturating_mul(unit));
    };
    // In much of the world, 100.000 is a hundred thousand.
    if unit == 1 || fraction.len() > 18 {
        return None;
    }
    let whole = if whole.is_empty() { 0 } else { whole_number(whole)? };
    let (part, scale) = (digits(fraction)? * unit, 10u128.pow(fraction.len() as u32));
    (part % scale == 0 || inexact == Fraction::RoundDown)
        .then(|| whole.saturating_mul(unit).saturating_add(part / scale))
}

/// Digits, with `_` anywhere between them or `,` between thousands.
fn whole_number(text: &str) -> Option<u128> {
    if let Some((first, rest)) = text.split_once(',') {
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !leads || rest.split(',').any(|group| group.len() != 3) {
            return None;
        }
        return digits(&text.replace(',', ""));
    }
    digits(&text.replace('_', ""))
}

fn digits(text: &str) -> Option<u128> {
    let valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    valid.then(|| text.parse().unwrap_or(u128::MAX))
}

fn positive(number: u128) -> Parsed<usize> {
    match usize::try_from(number) {
        Ok(0) => Err("the least is 1".into()),
        Ok(number) => Ok(number),
        Err(_) => Err("that is too large".into()),
    }
}

fn at_most(number: usize, most: usize) -> Parsed<usize> {
    if number <= most { Ok(number) } else { Err(format!("the most is {}", grouped(most as u64))) }
}
