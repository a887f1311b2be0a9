//! The bytes of a log, version 2 (chapter 9).
//!
//! ```text
//! file     "STRNDWAL" | version: u32 | first sequence number: u64 | CRC of those | records…
//! record   length: u32 | CRC of the payload | CRC of those two | payload
//! ```
//!
//! Integers are little-endian. Records are numbered by their place in the file. The top bit of a
//! length says that the record was written in one batch with the one before. Version 1 never set it.
//!
//! Invariant: every byte is under a checksum, and a length is checked before it is believed. So a
//! damaged length cannot pass for a record that was cut short, nor zeros for an empty record.

use std::ops::Range;
use std::path::Path;

use super::StoreError;
use super::checksum::crc32;

const MAGIC: &[u8; 8] = b"STRNDWAL";
pub(super) const VERSION: u32 = 2;
pub(super) const VERSION_OFFSET: usize = MAGIC.len();
pub(super) const FILE_HEADER: usize = 24;
pub(super) const RECORD_HEADER: usize = 12;
pub(super) const MAX_RECORD: usize = 16 << 20;
const SAME_BATCH: u32 = 1 << 31;
/// The least that a disk writes on its own.
const BLOCK: usize = 512;

/// The start of a log whose first record has the sequence number `first`.
pub(super) fn file_header(first: u64) -> Vec<u8> {
    header_of_version(VERSION, first)
}

fn header_of_version(version: u32, first: u64) -> Vec<u8> {
    let mut header = [&MAGIC[..], &version.to_le_bytes(), &first.to_le_bytes()].concat();
    header.extend(crc32(&header).to_le_bytes());
    header
}

/// Whether `log` is empty, or ends within the header of a new log.
pub(super) fn is_unfinished(log: &[u8]) -> bool {
    let is_start = |version| header_of_version(version, 1).starts_with(log);
    log.len() < FILE_HEADER && (1..=VERSION).any(is_start)
}

/// Checks the header of `log`, and returns the sequence number of its first record.
pub(super) fn read_file_header(log: &[u8], path: &Path) -> Result<u64, StoreError> {
    if !log.starts_with(MAGIC) {
        return Err(StoreError::Foreign { path: path.into() });
    }
    let damaged = || StoreError::Damaged { path: path.into(), offset: 0 };
    let header = log.get(..FILE_HEADER).ok_or_else(damaged)?;
    // The version comes before the checksum, which another version may keep somewhere else.
    let version = u32_at(header, VERSION_OFFSET);
    if !(1..=VERSION).contains(&version) {
        return Err(StoreError::UnknownVersion { path: path.into(), version });
    }
    let first = u64::from_le_bytes(header[12..20].try_into().unwrap());
    if first == 0 || header != header_of_version(version, first) {
        return Err(damaged());
    }
    Ok(first)
}

// ANCHOR: write_record
/// Adds one record to a batch. The payload is at most [`MAX_RECORD`] long.
pub(super) fn write_record(batch: &mut Vec<u8>, payload: &[u8]) {
    let start = batch.len();
    let mark = if start == 0 { 0 } else { SAME_BATCH };
    batch.extend((payload.len() as u32 | mark).to_le_bytes());
    batch.extend(crc32(payload).to_le_bytes());
    batch.extend(crc32(&batch[start..]).to_le_bytes());
    batch.extend(payload);
}
// ANCHOR_END: write_record

// ANCHOR: parsed
/// What some bytes start with.
pub(super) enum Parsed<'a> {
    /// An intact record, with this payload.
    Record(&'a [u8]),
    /// An intact header for a payload of this length, which is cut short or fails its checksum.
    BadPayload(usize),
    /// No intact header.
    BadHeader,
}
// ANCHOR_END: parsed

/// Looks at the start of `bytes`, which may be empty.
pub(super) fn read_record(bytes: &[u8]) -> Parsed<'_> {
    let Some((header, rest)) = bytes.split_at_checked(RECORD_HEADER) else {
        return Parsed::BadHeader;
    };
    let length = (u32_at(header, 0) & !SAME_BATCH) as usize;
    if length > MAX_RECORD || crc32(&header[..8]) != u32_at(header, 8) {
        return Parsed::BadHeader;
    }
    match rest.get(..length) {
        Some(payload) if crc32(payload) == u32_at(header, 4) => Parsed::Record(payload),
        _ => Parsed::BadPayload(length),
    }
}

/// Whether a power cut explains the bad record at `bad`, although others follow it. That is so if
/// one of its blocks was never written, and the others are of its own batch. A later batch would
/// prove that this one had been synced.
pub(super) fn is_torn_batch(log: &[u8], bad: Range<usize>) -> bool {
    let mut at = bad.end;
    while at < log.len() {
        at += match read_record(&log[at..]) {
            Parsed::BadHeader => 1,
            _ if u32_at(log, at) & SAME_BATCH == 0 => return false,
            Parsed::Record(payload) => RECORD_HEADER + payload.len(),
            Parsed::BadPayload(length) => RECORD_HEADER + length,
        };
    }
    let is_unwritten = |block: usize| {
        let bytes = log.get((block * BLOCK).max(bad.start)..(block + 1) * BLOCK);
        bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    };
    (bad.start / BLOCK..bad.end.div_ceil(BLOCK)).any(is_unwritten)
}

fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap())
}
