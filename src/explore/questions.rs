//! Puts a run's questions to its schedule, and then to its strategy.
//!
//! Invariant: a question with one option is no question, and gets no number.

use super::chooser::Topic;
use super::footprint::{CLOCK, Footprint};
use super::memory::Visible;
use super::schedule::{MEMORY, THREADS};
use super::simplify::{Answer, Turn};
use super::strategy::Strategy;
use super::world::World;

enum Question<'a> {
    Any,
    Spurious,
    Load(&'a [Visible]),
}

impl World {
    /// Picks one of `options`, of which the first `free` are not preemptions.
    pub fn choose(&mut self, topic: Topic, options: usize, free: usize) -> usize {
        self.ask(topic, options, free, Question::Any)
    }

    /// Decides whether a wait ends, or an exchange fails, for no reason.
    pub fn is_spurious(&mut self, topic: Topic) -> bool {
        self.rules.spurious_wakeups && self.ask(topic, 2, 1, Question::Spurious) == 1
    }

    /// Picks the store that an atomic operation sees.
    pub fn choose_store(&mut self, visible: &[Visible]) -> Visible {
        visible[self.ask(MEMORY, visible.len(), 1, Question::Load(visible))]
    }

    fn ask(&mut self, topic: Topic, options: usize, free: usize, question: Question<'_>) -> usize {
        if options == 1 {
            return 0;
        } else if let Strategy::Directed(director) = &self.strategy {
            return director.choose(options);
        }
        let (thread, event) = (self.running, self.event());
        let answer = self.chooser.choose(topic, options, free, |_| match &mut self.strategy {
            Strategy::Reduced(search) => match question {
                Question::Any => search.answer(event, options, !(u64::MAX << options.min(63))),
                Question::Spurious => search.answer_spurious(event, thread),
                Question::Load(stores) => {
                    search.answer_load(event, stores.iter().map(|it| it.source))
                }
            },
            Strategy::Guided(guide) => guide.answer(thread, topic).min(options - 1),
            other => other.answer(options, free),
        });
        self.answers.push(Answer { thread, topic, answer });
        self.preemptions += usize::from(answer >= free);
        answer
    }

    /// Picks one of `self.options`. Those are the `ready` threads, then any that have yielded, and
    /// last, if a deadline may pass early, the clock.
    pub fn choose_thread(&mut self, ready: usize, free: usize) -> usize {
        let Self { options, threads, chooser, strategy, .. } = self;
        let answer = match strategy {
            Strategy::Directed(_) if options.len() == 1 => 0,
            Strategy::Directed(director) => {
                let (answer, passed) = (director.choose(options.len()), &threads[options[0]]);
                if answer != 0 {
                    director.preempted(
                        passed.name.as_deref(),
                        passed.group,
                        passed.place,
                        options[0] == self.running,
                        self.clock,
                    );
                }
                answer
            }
            Strategy::Reduced(search) => {
                let footprint =
                    |t: usize| threads.get(t).map_or(Footprint::EVERYTHING, |it| it.next);
                let answer = search.pick(options, footprint, &self.events, self.retries);
                chooser.choose(THREADS, options.len(), free, |_| answer)
            }
            Strategy::Pct(pct) => chooser.choose(THREADS, options.len(), free, |number| {
                let early = (options.last() == Some(&CLOCK)).then_some(options.len() - 1);
                pct.pick(number, &options[..ready], early)
            }),
            Strategy::Guided(guide) => chooser.choose(THREADS, options.len(), free, |_| {
                let turn = guide.next(|turn| match turn {
                    Turn::Thread(t, count) => {
                        threads.get(t).is_some_and(|it| it.operations >= count)
                    }
                    Turn::Clock(time) => self.clock >= time,
                });
                let next = turn.map(|turn| if let Turn::Thread(t, _) = turn { t } else { CLOCK });
                options.iter().position(|&thread| Some(thread) == next).unwrap_or(0)
            }),
            other => {
                chooser.choose(THREADS, options.len(), free, |_| other.answer(options.len(), free))
            }
        };
        self.preemptions += usize::from(answer >= free);
        self.options[answer]
    }
}
