//! The registry that gives counters, gauges and histograms their names (chapter 7).
//!
//! Invariant: a name and its labels stand for one series, of one kind. The lock guards only the
//! names: whoever holds a series updates it without coming back here.

use std::fmt;

use super::{Counter, Gauge, Histogram, prometheus};
use crate::sync::{Arc, Mutex, Weak};
use crate::vec_map::VecMap;

impl Gauge {
    /// Makes the level `level`. It takes a lock, so in a hot path prefer [`add`](Self::add).
    pub fn set(&self, level: i64) {
        // Two that both read the old level would both add their difference.
        static SETTING: Mutex<()> = Mutex::new(());
        let _alone = SETTING.lock().unwrap();
        self.add(level.wrapping_sub(self.get()));
    }
}

/// A set of named series that can be printed for Prometheus. Clones share it.
///
/// Ask for a series once and keep the handle: asking takes a lock, and updating does not. Asking
/// again with the same name and labels gives the same series, and the first help text stands. Series
/// are never removed, so label values should come from a small, fixed set.
///
/// A name is ASCII letters, digits, `_` and `:`, and does not start with a digit. A label's name has
/// no `:` and does not start with `__`. Label values and help may be any text.
///
/// ```
/// let metrics = strandline::observe::Metrics::new();
/// let idle = metrics.counter_with("closed_total", "Sessions closed.", &[("reason", "idle")]);
/// idle.increment();
/// assert!(metrics.prometheus().contains("closed_total{reason=\"idle\"} 1\n"));
/// ```
#[derive(Clone, Default)]
pub struct Metrics {
    families: Arc<Mutex<VecMap<String, Family>>>,
    collectors: Arc<Mutex<Vec<Weak<dyn Collector>>>>,
}

/// Keeps counts in a cheaper way of its own, and adds them to their series when those are read.
pub(crate) trait Collector: Send + Sync {
    fn collect(&self);
}

/// The series that share a name.
#[derive(Clone)]
struct Family {
    help: String,
    kind: &'static str,
    /// By their labels, as printed.
    series: VecMap<String, Series>,
}

#[derive(Clone)]
enum Series {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
}

impl Series {
    fn kind(&self) -> &'static str {
        match self {
            Self::Counter(_) => "counter",
            Self::Gauge(_) => "gauge",
            Self::Histogram(_) => "histogram",
        }
    }
}

impl Metrics {
    /// The `Content-Type` to serve [`prometheus`](Self::prometheus) with.
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The counter called `name`, which by custom ends in `_total`.
    ///
    /// # Panics
    ///
    /// If the name is not valid, or is taken by another kind of series.
    #[track_caller]
    pub fn counter(&self, name: &str, help: &str) -> Counter {
        self.counter_with(name, help, &[])
    }

    /// The counter called `name` that has these `(label, value)` pairs, in any order.
    ///
    /// # Panics
    ///
    /// As [`counter`](Self::counter), and if a label's name is not valid or is given twice.
    #[track_caller]
    pub fn counter_with(&self, name: &str, help: &str, labels: &[(&str, &str)]) -> Counter {
        self.collect();
        match self.series(name, help, labels, Series::Counter(Counter::new())) {
            Series::Counter(counter) => counter,
            _ => unreachable!("a family has one kind"),
        }
    }

    /// The gauge called `name`.
    ///
    /// # Panics
    ///
    /// If the name is not valid, or is taken by another kind of series.
    #[track_caller]
    pub fn gauge(&self, name: &str, help: &str) -> Gauge {
        match self.series(name, help, &[], Series::Gauge(Gauge::new())) {
            Series::Gauge(gauge) => gauge,
            _ => unreachable!("a family has one kind"),
        }
    }

    /// The histogram called `name`, which by custom ends in `_seconds`. It is printed with one
    /// bucket for each doubling from about 1 µs to about 69 s.
    ///
    /// # Panics
    ///
    /// If the name is not valid, or is taken by another kind of series. A histogram also takes
    /// `NAME_bucket`, `NAME_sum` and `NAME_count`.
    #[track_caller]
    pub fn histogram(&self, name: &str, help: &str) -> Histogram {
        match self.series(name, help, &[], Series::Histogram(Histogram::new())) {
            Series::Histogram(histogram) => histogram,
            _ => unreachable!("a family has one kind"),
        }
    }

    /// Every series, sorted by name, in Prometheus's text format.
    pub fn prometheus(&self) -> String {
        self.collect();
        // A copy of the handles, so that the summing is done outside the lock.
        let families = self.families.lock().unwrap().clone();
        let mut text = String::new();
        for (name, family) in families {
            text += &prometheus::header(&name, &family.help, family.kind);
            for (labels, series) in family.series {
                text += &match series {
                    Series::Counter(counter) => format!("{name}{labels} {}\n", counter.get()),
                    Series::Gauge(gauge) => format!("{name}{labels} {}\n", gauge.get()),
                    Series::Histogram(latency) => prometheus::histogram(&name, &latency.snapshot()),
                };
            }
        }
        text
    }

    pub(crate) fn add_collector(&self, collector: Weak<dyn Collector>) {
        let mut collectors = self.collectors.lock().unwrap();
        collectors.retain(|other| other.strong_count() > 0);
        collectors.push(collector);
    }

    /// Brings every series up to date.
    pub(crate) fn collect(&self) {
        let collectors = self.collectors.lock().unwrap().clone();
        collectors.iter().filter_map(Weak::upgrade).for_each(|collector| collector.collect());
    }

    #[track_caller]
    fn series(&self, name: &str, help: &str, labels: &[(&str, &str)], new: Series) -> Series {
        // The panic comes after the lock is released, or one bad name would poison it for everyone.
        match self.find_or_insert(name, help, labels, new) {
            Ok(series) => series,
            Err(reason) => panic!("cannot register the metric {name:?}: {reason}"),
        }
    }

    fn find_or_insert(
        &self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
        new: Series,
    ) -> Result<Series, String> {
        prometheus::check_name(name)?;
        let labels = prometheus::labels(labels)?;
        let kind = new.kind();

        let mut families = self.families.lock().unwrap();
        for (other, family) in families.iter() {
            let clashes = (other == name && family.kind != kind)
                || (family.kind == "histogram" && prometheus::is_part_of_histogram(name, other))
                || (kind == "histogram" && prometheus::is_part_of_histogram(other, name));
            if clashes {
                return Err(format!("it clashes with the {} {other:?}", family.kind));
            }
        }
        let new_family = || Family { help: help.to_owned(), kind, series: VecMap::new() };
        let family = families.or_insert_with(name.to_owned(), new_family);
        Ok(family.series.or_insert_with(labels, || new).clone())
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let families = self.families.lock().unwrap();
        let names: Vec<&String> = families.iter().map(|(name, _)| name).collect();
        f.debug_tuple("Metrics").field(&names).finish()
    }
}
