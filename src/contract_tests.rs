use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::contract::{cases, generate, promise, promise_eq};

#[test]
fn a_failing_case_is_shrunk_and_names_its_sentence() {
    let last = Mutex::new(Vec::new());
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        generate(100, |case| {
            let items = case.list(40, |case| case.below(100));
            items.clone_into(&mut last.lock().unwrap());
            let large = items.iter().filter(|&&item| item >= 70).count();
            promise_eq!(large.min(2), large, "It counts them all.");
        });
    }));
    let message = *outcome.unwrap_err().downcast::<String>().unwrap();
    assert!(message.ends_with("\"It counts them all.\"\n`large.min(2)` is 2, and should be 3"));
    assert_eq!(*last.lock().unwrap(), [70, 70, 70]);
}

#[test]
fn the_cases_differ_from_each_other_and_are_the_same_every_time() {
    let draw = || {
        let drawn = Mutex::new(Vec::new());
        generate(50, |case| {
            let number = case.below(1 << 30);
            promise!(!drawn.lock().unwrap().contains(&number), "No case comes twice.");
            drawn.lock().unwrap().push(number);
        });
        drawn.into_inner().unwrap()
    };
    assert_eq!((draw().len(), draw()), (cases(50), draw()));
}
