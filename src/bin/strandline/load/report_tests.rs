use std::time::Duration;

use strandline::observe::{Histogram, HistogramSnapshot};

use crate::load::report::{Report, histogram};

fn micros(times: &[u64]) -> HistogramSnapshot {
    let histogram = Histogram::new();
    times.iter().for_each(|&time| histogram.record(Duration::from_micros(time)));
    histogram.snapshot()
}

fn slow_but_sound() -> Report {
    Report {
        connections: 10,
        server_processes: Some(1),
        connect_time: Duration::from_secs(2),
        round_trips: micros(&[500, 500]),
        frames: 100,
        frame_time: Duration::from_secs(4),
        worker_imbalance_percent: Some(1.5),
        clean_closes: 10,
        ..Report::default()
    }
}

#[test]
fn json_has_every_key_and_null_for_what_was_not_measured() {
    let expected = concat!(
        r#"{"connections": 10, "failed": 0, "server_processes": 1, "connects_per_second": 5, "#,
        r#""rtt_mean_us": 500.0, "rtt_p50_us": 503.8, "rtt_p99_us": 503.8, "frames": 100, "#,
        r#""frames_lost": 0, "frames_per_second": 25, "bytes_per_session": null, "#,
        r#""worker_imbalance_percent": 1.50, "clean_closes": 10}"#,
    );
    assert_eq!(slow_but_sound().json(), expected);
    assert!(
        Report::default().json().contains(r#""connects_per_second": null, "rtt_mean_us": null"#)
    );
}

#[test]
fn a_missed_mark_is_shown_and_does_not_fail_the_run() {
    let table = slow_but_sound().table();
    let row = |label| table.lines().find(|line| line.contains(label)).unwrap();
    assert!(row("mean").contains("missed") && row("imbalance").contains("met"), "{table}");
    assert_eq!(slow_but_sound().verdict(), Ok(()));
}

#[test]
fn one_failed_bot_lost_frame_or_unclean_close_fails_the_run() {
    for report in [
        Report { failed: 1, ..slow_but_sound() },
        Report { frames_lost: 1, ..slow_but_sound() },
        Report { clean_closes: 9, ..slow_but_sound() },
    ] {
        assert_eq!(report.verdict().unwrap_err().status(), 1);
    }
}

#[test]
fn a_histogram_has_a_row_for_each_doubling_and_shows_a_lone_outlier() {
    let text = histogram("", &micros(&[[20; 999].as_slice(), &[100]].concat()));
    let bars: Vec<usize> = text.lines().skip(1).map(|row| row.matches('#').count()).collect();
    assert_eq!(bars, [40, 0, 1], "{text}");
    assert_eq!(histogram("", &micros(&[])).lines().count(), 1);
}
