//! The peers that Python drives, in a process that does one piece of work each time it is asked.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::race::Result;

pub struct Python {
    process: RefCell<Child>,
    answers: RefCell<BufReader<ChildStdout>>,
}

pub struct Answer {
    pub time: Duration,
    /// What the work counted: rows, or bytes.
    pub count: u64,
}

impl Python {
    pub fn start() -> Result<Self> {
        let mut process = Command::new("python")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers.py"))
            .env("POLARS_MAX_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(process.stdout.take().ok_or("Python has no output")?);
        Ok(Self { process: process.into(), answers: answers.into() })
    }

    /// Calls a function of `peers.py`.
    pub fn call(&self, function: &str, arguments: &Value) -> Result<Answer> {
        let mut process = self.process.borrow_mut();
        let requests = process.stdin.as_mut().ok_or("Python has no input")?;
        writeln!(requests, "{}", json!([function, arguments]))?;
        let mut line = String::new();
        self.answers.borrow_mut().read_line(&mut line)?;
        let (seconds, count) = serde_json::from_str(&line)?;
        Ok(Answer { time: Duration::from_secs_f64(seconds), count })
    }

    pub fn time(&self, function: &str, arguments: &Value) -> Result<Duration> {
        Ok(self.call(function, arguments)?.time)
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.get_mut().wait();
    }
}
