//! Timing contenders in turn, so that a busy machine slows all of them alike.

use std::path::Path;
use std::time::{Duration, Instant};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Contender<'a> {
    name: &'a str,
    run: Box<dyn FnMut() -> Result<Duration> + 'a>,
}

#[must_use]
pub struct Race<'a> {
    contenders: Vec<Contender<'a>>,
    least_time: Duration,
}

impl<'a> Race<'a> {
    pub fn new() -> Self {
        Self { contenders: Vec::new(), least_time: Duration::from_millis(500) }
    }

    /// Rounds go on until this much time has passed.
    pub fn lasting(self, least_time: Duration) -> Self {
        Self { least_time, ..self }
    }

    pub fn with(self, name: &'a str, mut work: impl FnMut() -> Result + 'a) -> Self {
        self.with_own_clock(name, move || {
            let start = Instant::now();
            work()?;
            Ok(start.elapsed())
        })
    }

    /// Adds one that times itself, as another process does.
    pub fn with_own_clock(
        mut self,
        name: &'a str,
        run: impl FnMut() -> Result<Duration> + 'a,
    ) -> Self {
        self.contenders.push(Contender { name, run: Box::new(run) });
        self
    }

    /// Each one's best time in at least `rounds` rounds.
    pub fn best_times(&mut self, rounds: usize) -> Result<Vec<Duration>> {
        let started = Instant::now();
        let mut best = vec![Duration::MAX; self.contenders.len()];
        let mut done = 0;
        while done < rounds || started.elapsed() < self.least_time {
            for (contender, best) in self.contenders.iter_mut().zip(&mut best) {
                *best = (contender.run)()?.min(*best);
            }
            done += 1;
        }
        Ok(best)
    }

    /// Records each one's best time in milliseconds. `WHO` leaves out those whose names it lacks,
    /// and `ROUNDS` sets an exact number of rounds: both serve a profiler.
    pub fn run(mut self, section: &str, case: &str) -> Result {
        if let Ok(wanted) = std::env::var("WHO") {
            self.contenders.retain(|one| wanted.split('+').any(|name| name == one.name));
        }
        let mut rounds = 5;
        if let Ok(exactly) = std::env::var("ROUNDS") {
            rounds = exactly.parse()?;
            self.least_time = Duration::ZERO;
        }
        let times = self.best_times(rounds)?;
        for (contender, time) in self.contenders.iter().zip(times) {
            record(section, case, contender.name, time.as_secs_f64() * 1e3);
        }
        Ok(())
    }
}

/// Whether to hold each side's output against the other's. A profile is better without it.
pub fn checks_answers() -> bool {
    std::env::var_os("WHO").is_none()
}

pub fn record(section: &str, case: &str, who: &str, value: f64) {
    let line = serde_json::json!({"section": section, "case": case, "who": who, "value": value});
    println!("{line}");
}

pub fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
