use super::unexplored::first;

#[test]
fn every_way_to_name_an_unexplored_type_is_found_with_its_replacement() {
    for (work, instead) in [
        ("use std::sync::Mutex;", "Mutex"),
        ("use std::sync::{Arc, Condvar as Bell};", "Condvar"),
        ("use std::{fmt, sync::{Arc, atomic::{Ordering, AtomicBool}}};", "atomic::AtomicBool"),
        ("use std::sync::atomic; static N: atomic::AtomicU8 = x();", "atomic::AtomicU8"),
        ("use std::sync::{self as s}; struct A(s::RwLock<u8>);", "RwLock"),
        ("use std::sync::*;", "{Condvar, Mutex}"),
        ("fn f() { let (a, b) = ::std::sync::mpsc::channel(); }", "{Condvar, Mutex}"),
        ("fn f() { g(2 * std::time::Instant::now().elapsed()) }", "Instant"),
        ("use std::thread;", "thread"),
        ("fn f() { core::hint::spin_loop() }", "hint::spin_loop"),
    ] {
        let found = first(&format!("//! Docs.\n{work}"), "").expect(work);
        assert_eq!((found.line, found.instead), (2, format!("crate::sync::{instead}")), "{work}");
    }
}

#[test]
fn comments_strings_and_harmless_imports_are_let_through() {
    let work = r#"
        /// std::thread::scope(|_| ());
        use std::sync::{Arc, PoisonError, atomic::Ordering::SeqCst};
        use std::time::Duration;
        use crate::sync::{Mutex, thread};
        fn f() { thread::spawn(|| "std::sync::Mutex"); std::thread::panicking(); }
    "#;
    assert_eq!(first(work, ""), None);
}

#[test]
fn what_the_reference_uses_is_allowed() {
    assert_eq!(first("use std::thread::{ThreadId};", "use std::thread::ThreadId;"), None);
    assert!(first("use std::thread::spawn;", "use std::thread::ThreadId;").is_some());
}
