//! Checkpoint 6: cancelled timers that stay, ticks that drift, and a clock that jumps.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod marking_heap;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use checkpoint::{Checkpoint, commas, heading};
use marking_heap::MarkingHeap;
use strandline::exec::{JobQueue, TimerHandle, TimerHeap, TimerQueue};
use threaded_chat::{Event, Room, Server};

const HOUR: Duration = Duration::from_secs(3600);
const PERIOD: Duration = Duration::from_millis(10);
const WORK: Duration = Duration::from_millis(1);

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 6: timers");

    heading("Timers set and cancelled, behind one that is live");
    cancelled_timers(checkpoint.size(1_000_000, 10_000))?;

    heading("A tick every 10 ms, with 1 ms of work in it");
    drift(checkpoint.size(200, 12))?;

    heading("A 30 s timer, on a simulated clock that is set after 10 s");
    clock_that_jumps();

    heading("The chat, with an idle timeout");
    let server = Server::start(chat(Duration::from_millis(200))?)?;
    let (start, mut guest) = (Instant::now(), server.connect()?);
    assert_eq!(guest.hear()?.as_deref(), Some("bye: silent for 200ms"));
    assert_eq!(guest.hear()?, None);
    println!("{} said nothing, and was sent away after {:.1?}", guest.name(), start.elapsed());
    drop(guest);
    server.stop();

    let server = Server::start(chat(Duration::from_secs(30))?)?;
    let heard = server.converse(8, checkpoint.size(500, 20))?;
    println!("8 guests heard {} lines between them, all in one order", commas(heard));
    server.finish(checkpoint.serves());
    Ok(())
}

fn cancelled_timers(count: usize) -> io::Result<()> {
    let (mut marking, timers) = (MarkingHeap::default(), TimerQueue::start()?);
    let now = Instant::now();
    marking.insert(now + HOUR);
    timers.once(HOUR, || ()).unwrap();
    println!("cancelled   marked ids hold   TimerQueue has room for");
    for cancelled in 1..=count {
        let id = marking.insert(now + 2 * HOUR);
        marking.cancel(id);
        assert!(timers.once(2 * HOUR, || ()).unwrap().cancel());
        if cancelled % (count / 4) == 0 {
            assert_eq!((marking.next_deadline(), timers.len()), (Some(now + HOUR), 1));
            let (held, room) = (commas(marking.held()), timers.capacity());
            println!("{:>9} {held:>17} {room:>25}", commas(cancelled));
            assert!(room <= 16 + 1024, "memory must follow the live timers");
        }
    }
    Ok(())
}

fn drift(ticks: usize) -> io::Result<()> {
    let (start, mut slept) = (Instant::now(), Vec::new());
    // ANCHOR: sleeping
    for _ in 0..ticks {
        thread::sleep(PERIOD);
        slept.push(start.elapsed());
        thread::sleep(WORK);
    }
    // ANCHOR_END: sleeping

    let (timers, (stamp, stamps)) = (TimerQueue::start()?, mpsc::channel());
    let start = Instant::now();
    let tick = move || {
        let wanted = stamp.send(start.elapsed()).is_ok();
        thread::sleep(WORK);
        if wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    timers.repeat(PERIOD, tick).unwrap();
    let repeated: Vec<_> = stamps.into_iter().take(ticks).collect();

    println!("tick   late by, sleeping   late by, repeat");
    for tick in (1..=4).map(|quarter| quarter * ticks / 4) {
        let late = |stamps: &[Duration]| {
            let late = stamps[tick - 1].checked_sub(PERIOD * tick as u32);
            late.expect("a tick is never early").as_secs_f64() * 1000.0
        };
        println!("{tick:>4} {:>16.2} ms {:>14.2} ms", late(&slept), late(&repeated));
    }
    Ok(())
}

/// A `TimerHeap` believes whatever time it is told, so it can be shown a wall clock being set.
fn clock_that_jumps() {
    let origin = strandline::sync::Instant::now();
    for (name, jump) in [("left alone", 0), ("set back 1 h", -3600), ("set ahead 1 h", 3600)] {
        let clock = |passed: i64| {
            let shown = 3600 + passed + if passed >= 10 { jump } else { 0 };
            origin + Duration::from_secs(shown.unsigned_abs())
        };
        let mut heap = TimerHeap::new();
        heap.insert((clock(0) + Duration::from_secs(30)).into(), ());
        let fired = (0..7200).find(|&passed| heap.pop_due(clock(passed).into()).is_some());
        println!("{name:<14} fires after {:>5} s", commas(fired.expect("it fires in the end")));
    }
}

/// Every sign of life cancels the guest's timer and sets a new one.
fn chat(idle_timeout: Duration) -> io::Result<impl Fn(Event)> {
    let alarms = BTreeMap::<u64, TimerHandle>::new();
    let state = JobQueue::new((Room::default(), TimerQueue::start()?, alarms));
    Ok(move |event: Event| {
        state.push(move |(room, timers, alarms)| {
            let (client, stays) = (event.client().clone(), !matches!(event, Event::Left(_)));
            room.handle(event);
            if let Some(alarm) = alarms.remove(&client.id()) {
                alarm.cancel();
            }
            if stays {
                let id = client.id();
                let send_away = move || {
                    client.send(&format!("bye: silent for {idle_timeout:?}"));
                    client.disconnect();
                };
                alarms.insert(id, timers.once(idle_timeout, send_away).unwrap());
            }
        });
    })
}
