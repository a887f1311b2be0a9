use std::time::Duration;

use super::Histogram;
use super::histogram::{bucket_of, range_of};
use super::per_thread_tests::check_the_slots;
use crate::contract::{generate, promise_eq};
use crate::explore::Explorer;
use crate::sync::thread;

/// Every small value, and the values at, next to and between all the powers of two.
fn edges() -> impl Iterator<Item = u64> {
    let near = |power: u64| [power - 1, power, power + 1, power + power / 32, power + power / 3];
    (0..200).chain((8..64).flat_map(move |bit| near(1 << bit))).chain([u64::MAX])
}

mod buckets {
    use super::*;

    /// The number of the bucket that holds `nanos`. Buckets are numbered from 0 with no gaps: 63
    /// holds 63, 64 holds 64 and 65, 96 holds 128 to 131, and the last, 1,919, ends at `u64::MAX`.
    #[test]
    fn the_first_doublings_are_numbered_as_documented() {
        let known = [
            (0, 0, 0),
            (63, 63, 63),
            (64, 64, 65),
            (95, 126, 127),
            (96, 128, 131),
            (190, 992, 1007),
        ];
        for (bucket, lowest, highest) in known {
            assert_eq!(range_of(bucket), lowest..=highest, "the range of bucket {bucket}");
            assert_eq!(
                [lowest, highest].map(bucket_of),
                [bucket; 2],
                "the buckets of {lowest} and {highest}"
            );
        }
    }

    /// The nanoseconds that `bucket` holds: the inverse of `bucket_of`.
    #[test]
    fn the_ranges_tile_every_u64_and_lead_back_to_their_buckets() {
        let mut next = 0;
        for bucket in 0..1920 {
            let (lowest, highest) = range_of(bucket).into_inner();
            assert_eq!(u128::from(lowest), next, "the start of bucket {bucket}");
            assert!(highest - lowest <= lowest / 32, "bucket {bucket} is too wide");
            assert_eq!(
                [lowest, highest].map(bucket_of),
                [bucket; 2],
                "the buckets of {lowest} and {highest}"
            );
            next = u128::from(highest) + 1;
        }
        assert_eq!(next, 1 << 64, "the last bucket must end at u64::MAX");
    }
}

mod recording {
    use super::*;

    #[test]
    fn generated_records_on_any_threads_are_counted_and_summed() {
        let edges: Vec<_> = edges().map(Duration::from_nanos).collect();
        let long = [u64::MAX / 2 + 1, u64::MAX].map(Duration::from_nanos);
        generate(400, |case| {
            let (histogram, mut buckets, mut sum) =
                (Histogram::new(), std::collections::BTreeMap::new(), 0_u64);
            while case.more(4) {
                let near_an_edge = case.pick(&edges);
                let duration = case.pick(&[
                    near_an_edge,
                    near_an_edge,
                    long[0],
                    long[1],
                    long[1] + edges[9],
                    Duration::MAX,
                ]);
                let is_elsewhere = case.one_in(2);
                case.note(format_args!("record({duration:?}), on another thread: {is_elsewhere}"));
                match is_elsewhere {
                    true => {
                        std::thread::scope(|scope| _ = scope.spawn(|| histogram.record(duration)))
                    }
                    false => histogram.record(duration),
                }
                let nanos = duration.as_nanos().try_into().unwrap_or(u64::MAX);
                *buckets
                    .entry(Duration::from_nanos(*range_of(bucket_of(nanos)).start()))
                    .or_insert(0) += 1;
                sum = sum.saturating_add(nanos);
                let snapshot = histogram.snapshot();
                promise_eq!(
                    snapshot
                        .buckets()
                        .map(|(range, count)| (*range.start(), count))
                        .collect::<Vec<_>>(),
                    Vec::from_iter(buckets.clone()),
                    "Counts one duration. Sums what all threads have recorded so far, and leaves it in place."
                );
                promise_eq!(
                    snapshot.sum(),
                    Duration::from_nanos(sum),
                    "Durations, and their sum, stop at `u64::MAX` nanoseconds (584 years)."
                );
            }
        });
    }

    fn race_in_one_slot(nanos: [u64; 2]) {
        let histogram = Histogram::crowded();
        let recorders = nanos.map(|nanos| {
            let histogram = histogram.clone();
            thread::spawn(move || histogram.record(Duration::from_nanos(nanos)))
        });
        recorders.into_iter().for_each(|recorder| recorder.join().unwrap());
        let snapshot = histogram.snapshot();
        promise_eq!(snapshot.count(), 2, "Counts one duration.");
        promise_eq!(
            snapshot.sum(),
            Duration::from_nanos(nanos[0].saturating_add(nanos[1])),
            "Durations, and their sum, stop at `u64::MAX` nanoseconds (584 years)."
        );
    }

    #[test]
    fn generated_races_in_one_slot_are_counted_and_summed() {
        generate(20, |case| {
            let [one, other] = [(); 2].map(|()| case.pick(&[7, 7, u64::MAX / 2 + 1, u64::MAX]));
            // The first pair share a bucket too.
            for nanos in [[one, one], [one, other]] {
                case.note(format_args!("two threads in one slot record {nanos:?} nanoseconds"));
                Explorer::new().preemptions(2).check(move || race_in_one_slot(nanos));
            }
        });
    }

    #[test]
    fn a_snapshot_has_the_records_of_every_thread_and_leaves_them_in_place() {
        for histogram in [Histogram::new(), Histogram::crowded()] {
            std::thread::scope(|scope| {
                for micros in 1..=4 {
                    let histogram = histogram.clone();
                    let duration = Duration::from_micros(micros);
                    scope.spawn(move || (0..1000).for_each(|_| histogram.record(duration)));
                }
            });
            let snapshot = histogram.snapshot();
            assert_eq!((snapshot.count(), snapshot.sum()), (4000, Duration::from_millis(10)));
            assert_eq!(histogram.snapshot(), snapshot);
        }
    }

    #[test]
    fn a_record_keeps_to_its_threads_slot_and_a_snapshot_changes_none() {
        let record = |histogram: &Histogram| histogram.record(Duration::from_nanos(7));
        check_the_slots(Histogram::new, record, |it| assert_eq!(it.snapshot().count(), 3));
    }

    /// Only a grade counts allocations, since counting would slow every other test down.
    #[cfg(feature = "mine")]
    #[allow(unsafe_code, reason = "a counting allocator")]
    mod allocating {
        use std::alloc::{GlobalAlloc, Layout, System};
        use std::cell::Cell;

        use super::*;

        thread_local!(static BYTES: Cell<usize> = const { Cell::new(0) });

        struct Counting;

        // SAFETY: every call goes to the system's allocator unchanged.
        unsafe impl GlobalAlloc for Counting {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                BYTES.set(BYTES.get() + layout.size());
                // SAFETY: the caller keeps `alloc`'s contract.
                unsafe { System.alloc(layout) }
            }

            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
                // SAFETY: the caller keeps `dealloc`'s contract, and the block came from `System`.
                unsafe { System.dealloc(block, layout) }
            }
        }

        #[global_allocator]
        static ALLOCATOR: Counting = Counting;

        /// A thread's first record allocates 15 KiB for its buckets. Later ones take no lock and
        /// allocate nothing.
        #[test]
        fn only_a_threads_first_record_allocates_buckets() {
            let histogram = Histogram::new();
            BYTES.set(0);
            histogram.record(Duration::ZERO);
            histogram.snapshot();
            let bytes = BYTES.replace(0);
            assert!(bytes < 100_000, "one record and a snapshot allocated {bytes} bytes");
            edges().for_each(|nanos| histogram.record(Duration::from_nanos(nanos)));
            assert_eq!(BYTES.get(), 0, "the bytes that later records allocated");
        }
    }
}
