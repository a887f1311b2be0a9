//! A log as each version wrote it. Every later release must still read these bytes.

use super::fixture::{LOG, alone, durable_log, put_log};
use super::format::{FILE_HEADER, file_header};
use super::{Task, Wal};

/// Tasks 7 and 8, in a log that has been compacted. The checksums are zlib's.
const VERSION_1: &[u8] = b"\
    STRNDWAL\x01\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00\xd9\xf7\xce\xca\
    \x0f\x00\x00\x00\x76\xc4\x01\xd8\xbe\x67\xe3\xf5\x01\x03\x00\x00\x00adaconnect\
    \x08\x00\x00\x00\x38\xad\xea\x92\xaf\x33\x68\xe8\x01\x03\x00\x00\x00bob";

/// The same tasks, written as one batch.
const VERSION_2: &[u8] = b"\
    STRNDWAL\x02\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00\x29\x25\x50\xbd\
    \x0f\x00\x00\x00\x76\xc4\x01\xd8\xbe\x67\xe3\xf5\x01\x03\x00\x00\x00adaconnect\
    \x08\x00\x00\x80\x38\xad\xea\x92\x3d\x83\x8e\x59\x01\x03\x00\x00\x00bob";

fn tasks() -> [(u64, Task); 2] {
    [(7, Task::new("ada", "connect")), (8, Task::new("bob", ""))]
}

#[test]
fn the_sample_of_each_version_is_read_and_left_as_the_newest_version() {
    alone(|| {
        for sample in [VERSION_1, VERSION_2] {
            put_log(sample);
            let (_, recovery) = Wal::open(LOG).unwrap();
            let found = recovery.records().map(|(number, it)| (number, Task::decode(it).unwrap()));
            assert_eq!(found.collect::<Vec<_>>(), tasks());
            assert_eq!(recovery.torn_bytes(), 0);
            assert_eq!(durable_log(), [&VERSION_2[..FILE_HEADER], &sample[FILE_HEADER..]].concat());
        }
    });
}

#[test]
fn the_version_2_sample_is_what_is_written() {
    alone(|| {
        put_log(&file_header(7));
        let (wal, _) = Wal::open(LOG).unwrap();
        for (number, task) in tasks() {
            assert_eq!(wal.stage(&task.encode()).unwrap(), number);
            assert_eq!(task.encoded_length(), task.encode().len());
        }
        wal.commit().unwrap();
        assert_eq!(durable_log(), VERSION_2);
    });
}

#[test]
fn a_record_that_is_no_version_1_task_is_not_taken_for_one() {
    let cut_key = b"\x01\x04\0\0\0ada";
    for record in [&b""[..], b"\x01\0", b"\x02\0\0\0\0", cut_key, b"\x01\x01\0\0\0\xff"] {
        assert_eq!(Task::decode(record), None, "{record:?}");
    }
}
