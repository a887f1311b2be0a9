//! What becomes of a timer queue's thread and its timers at a shutdown.

use super::*;

#[test]
fn generated_races_to_set_cancel_and_stop_have_one_order() {
    let far = |timers: &TimerQueue| timers.once(Duration::MAX, || ()).ok();
    let new = move || {
        let timers = start();
        ([(); 2].map(|()| far(&timers).unwrap()), timers)
    };
    // The model has a flag for each live timer, or is `None` after the stop.
    let cancel = |model: &mut Option<Vec<bool>>, timer: usize| {
        model.as_mut().is_some_and(|live| std::mem::take(&mut live[timer]))
    };
    let test = || {
        ModelTest::new(new, Some(vec![true; 2]))
            .op_with("cancel", [0, 1], |it, timer: usize| it.0[timer].cancel(), cancel)
            .op(
                "once",
                move |it| far(&it.1).is_some(),
                |model| model.as_mut().map(|live| live.push(true)).is_some(),
            )
            .op(
                "len",
                |it| it.1.len(),
                |model| model.iter().flatten().filter(|&&live| live).count(),
            )
            .op("stop", |it| it.1.stop(), |model| *model = None)
    };
    let sentences = [
        (
            " once(",
            "Arms a timer under a new id, unless the queue is stopped, and sees to it that the thread does not sleep past it.",
        ),
        ("", "Cancels the timer, and says whether that was in time."),
    ];
    check_model(test().size(2, 2).draw(0, cases(25)), &sentences);
    check_model(test().explorer(every_schedule()).size(2, 1).draw(0, cases(20)), &sentences);
}

#[test]
fn a_timer_that_races_with_stop_is_refused_or_dropped_unfired() {
    explore(|| {
        let (timers, owned) = (start(), Arc::new(()));
        let held = Arc::clone(&owned);
        let callback = move || panic!("fired early, holding {held:?}");
        let setter = spawn_with(&timers, |timers| timers.once(SECOND, callback).ok());
        timers.stop();
        assert!(setter.join().unwrap().is_none_or(|timer| !timer.cancel()));
        assert_eq!(Arc::strong_count(&owned), 1, "the stopped queue still holds the callback");
        assert!(matches!(timers.once(SECOND, || ()), Err(ScheduleError::Stopped(_))));
    });
}

#[test]
fn stop_waits_for_a_running_callback_and_does_not_arm_it_again() {
    walk_through(|| {
        let (timers, log, start) = (start(), Log::new(), Instant::now());
        let slow = |_| {
            thread::sleep(5 * SECOND);
            Continue(())
        };
        let timer = timers.repeat(SECOND, stamp(&log, slow)).unwrap();
        thread::sleep(2 * SECOND);
        timers.stop();
        assert_eq!((start.elapsed().as_secs(), log.entries()), (6, vec![1]));
        assert!(timers.is_empty());
        drop(timers);
        assert!(!timer.cancel());
    });
}

#[test]
fn a_callback_may_drop_the_queue() {
    walk_through(|| {
        let (timers, log) = (start(), Log::new());
        let (last, survived) = (Arc::clone(&timers), log.job("survived"));
        let callback = move || {
            drop(last);
            survived();
        };
        timers.once(SECOND, callback).unwrap();
        timers.once(SECOND, log.job("fired after the stop")).unwrap();
        drop(timers);
        thread::sleep(2 * SECOND);
        assert_eq!(log.entries(), ["survived"]);
    });
}
