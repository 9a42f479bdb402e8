//! How a run ends when it does not succeed.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use console::style;
use marquetry::error::ErrorKind;

use crate::output::escape;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Whoever read the output has had enough.
    ClosedPipe,
    /// A bad file or a failed check.
    File(String),
    /// A wrong call.
    Usage(String),
}

impl Failure {
    pub fn file(message: impl Display) -> Self {
        Self::File(escape(&message.to_string()).into_owned())
    }

    /// Keeps line breaks, since these messages point into the user's own text.
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string().split("\n  ").map(escape).collect::<Vec<_>>().join("\n  "))
    }

    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::File(message) => (message, 1),
            Self::Usage(message) => (message, 2),
        };
        _ = writeln!(io::stderr(), "{} {message}", style("error:").for_stderr().red().bold());
        ExitCode::from(status)
    }
}

impl From<marquetry::Error> for Failure {
    fn from(error: marquetry::Error) -> Self {
        if error.kind() == ErrorKind::Misuse { Self::usage(error) } else { Self::file(error) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::file(error) }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}
