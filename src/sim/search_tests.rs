//! Where a search spends its budget, and what a pass says.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::fault_tests::echo_host;
use super::{self as sim, Coverage, Fault, Host, Simulation, TcpStream};
use crate::io::Actor;
use crate::net::{Lines, NetworkService};

#[test]
fn a_search_that_runs_out_says_how_deep_it_got() {
    let scenario = || {
        sim::note(sim::choose(3) + sim::choose(3));
        Ok(())
    };
    let search =
        |depth, runs| Simulation::new().depth(depth).preemptions(0).max_runs(runs).check(scenario);
    assert_eq!(search(2, 9).to_string(), "9 runs passed: every run that there is");
    let bounded = "5 runs passed: all within the bound (depth 1; preemptions: at most 0)";
    assert_eq!(search(1, 9).to_string(), bounded);
    let coverages = [search(2, 9), search(1, 9), search(2, 8)].map(|report| report.coverage());
    assert_eq!(coverages, [Coverage::Complete, Coverage::WithinBound, Coverage::Sample]);
    assert!(search(2, 5).to_string().contains("a sample (all to depth 1, some deeper"));
    assert!(search(2, 4).to_string().contains("a sample (all to depth 0, some deeper"));
}

#[test]
fn a_budget_that_is_too_small_reaches_the_whole_scenario_and_every_kind_of_fault() {
    for bad_round in [0, 11, 19] {
        let search = Simulation::new().with([Fault::Reset]).depth(1).max_runs(100);
        let failure = search.run(move || {
            let mut stream = TcpStream::connect(echo_host().addr(7))?;
            for round in 0..20 {
                if writeln!(stream, "a line that can be split in many places")
                    .and_then(|()| stream.read_line())
                    .is_err()
                {
                    assert_ne!(round, bad_round);
                    break;
                }
            }
            Ok(())
        });
        assert_eq!(failure.unwrap_err().faults(), [Fault::Reset]);
    }
}

/// Two clients claim one seat, and the server awaits between its look and its change.
fn two_claims() -> io::Result<()> {
    fn claim(server: Host) -> io::Result<String> {
        let mut stream = TcpStream::connect(server.addr(9000))?;
        stream.write_all(b"mine\n").and_then(|()| stream.read_line())
    }
    let server = sim::host("server", || {
        let service = NetworkService::builder().threads(2).start()?;
        let seat = Actor::new(service.context(), false);
        service.listen_async("0.0.0.0:9000", Lines::default(), async move |mut connection| {
            connection.recv().await?;
            let is_taken = seat.ask(|is_taken| *is_taken).await.unwrap();
            seat.post(|is_taken| *is_taken = true);
            Ok(connection.send(is_taken.to_string()).await?)
        })?;
        service.run_until_signal()
    });
    let [ann, bob] = ["ann", "bob"].map(|name| sim::client(name, move || claim(server)));
    assert_ne!(ann.join(), bob.join());
    Ok(())
}

#[test]
fn the_default_search_goes_beyond_its_bound_and_shrinks_what_it_finds_there() {
    let failure = Simulation::new().max_runs(200).run(two_claims).unwrap_err();
    assert!(failure.replay_line().matches('-').count() <= 4, "{failure}");

    let story = failure.to_string();
    let rows: Vec<&str> =
        story.lines().filter(|row| row.contains("! PREEMPTED: thread ")).collect();
    assert_eq!(rows.len(), failure.replay_line().matches("-t").count(), "{story}");
    assert!(rows.iter().all(|row| row.contains(".rs:")), "{story}");
}

#[test]
fn the_default_search_has_no_more_than_two_faults_that_cost_time() {
    let report = Simulation::new().max_runs(100).check(|| {
        let mut stream = TcpStream::connect(echo_host().addr(7))?;
        for _ in 0..10 {
            writeln!(stream).and_then(|()| stream.read_line())?;
        }
        assert!(sim::now() < Duration::from_secs(5));
        Ok(())
    });
    assert!(report.to_string().contains("40 random ones"), "{report}");
}

#[test]
fn the_first_failure_in_order_is_reported_although_a_later_one_ends_sooner() {
    let failure = Simulation::new().run(|| {
        let choice = sim::choose(9);
        (0..if choice == 3 { 3000 } else { 0 }).for_each(sim::note);
        assert!(choice < 3, "choice {choice}");
        Ok(())
    });
    let failure = failure.unwrap_err();
    assert_eq!((failure.report().runs(), failure.replay_line()), (4, "s2-a0.3"));
}

#[test]
fn a_scenario_that_does_not_repeat_itself_does_not_pass() {
    for simulation in [Simulation::new().depth(0), Simulation::new().seeds(0..3)] {
        let runs = AtomicUsize::new(0);
        let failure = simulation.run(move || {
            let padding = "the difference comes after all that a story shows";
            writeln!(
                TcpStream::connect(echo_host().addr(7))?,
                "{padding} {}",
                runs.fetch_add(1, SeqCst)
            )
        });
        assert!(failure.unwrap_err().message().contains("not deterministic"));
    }
}

#[test]
fn a_case_that_no_run_reaches_fails_the_simulation() {
    let scenario = || {
        sim::sometimes("two sixes", sim::choose(7) + sim::choose(7) == 12);
        Ok(())
    };
    let failure = Simulation::new().depth(1).run(scenario).unwrap_err();
    assert!(failure.message().contains("two sixes") && failure.report().runs() == 13, "{failure}");
    Simulation::new().depth(2).check(scenario);
}

#[test]
fn time_passes_for_whoever_polls_and_not_much_too_fast() {
    use crate::explore::{Instant, thread};
    use crate::task::{block_on, sleep};
    const WAIT: Duration = Duration::from_secs(5);

    Simulation::new().depth(0).check(|| {
        let start = Instant::now();
        while start.elapsed() < WAIT {
            thread::yield_now();
        }
        let service = NetworkService::builder().threads(1).start()?;
        let (sender, ready) = std::sync::mpsc::channel();
        service.context().spawn(async move {
            sleep(WAIT).await;
            sender.send(())
        });
        block_on(service.context().spawn(async move {
            while ready.try_recv().is_err() {
                sleep(Duration::ZERO).await;
            }
        }))?;
        assert_eq!(start.elapsed().as_secs(), 10);
        Ok(())
    });
}
