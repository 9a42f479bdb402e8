//! How a run ends when it does not succeed.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use console::style;
use marquetry::error::{ErrorKind, Remedy};

use crate::output::escape;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Whoever read the output has had enough.
    ClosedPipe,
    /// `diff` has printed differences.
    Different,
    /// A bad file or a failed check.
    File(String),
    /// A wrong call.
    Usage(String),
}

/// Names the flag that gets past `error`, in place of the library's option.
fn with_way_out(error: &marquetry::Error) -> String {
    let way_out = match error.remedy() {
        Some(Remedy::SkipChecksums) => "; --no-verify-checksums reads it unchecked",
        Some(Remedy::StringAsBinary) => "; --string-as-binary reads it as bytes",
        Some(Remedy::IgnoreRowCount) => "; --ignore-row-count reads what is there",
        Some(Remedy::IgnorePageIndex) => "; --ignore-page-index reads without it",
        Some(Remedy::RaiseLimit) => "; --no-limits lifts it",
        Some(Remedy::CoarserInt96Unit) => "; --int96-unit takes a coarser unit: us, ms or s",
        Some(Remedy::IgnoreArrowSchema) => "; --ignore-arrow-schema gives the plain types",
        Some(Remedy::GiveKeys) => "; --keys takes its keys",
        Some(Remedy::GiveAadPrefix) => "; \"aad_prefix\" in the file of --keys gives it",
        Some(Remedy::AllowPlainFiles) => "; --allow-plain reads it unchecked",
        Some(Remedy::AllowDecryption) => "; --encrypt-with encrypts it, and --decrypt allows that",
        Some(Remedy::KeepStoredCalendar) => "; --no-rebase reads it as stored",
        Some(Remedy::RemoveKey) => "; rewrite --remove-metadata drops that key and what it says",
        _ => "",
    };
    format!("{error:#}{way_out}")
}

impl Failure {
    pub fn file(message: impl Display) -> Self {
        Self::File(escape(&message.to_string()).into_owned())
    }

    /// An error of the library that is the file's fault, whatever its kind.
    pub fn of_file(error: marquetry::Error) -> Self {
        Self::file(with_way_out(&error))
    }

    /// Keeps line breaks, since these messages point into the user's own text.
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string().split("\n  ").map(escape).collect::<Vec<_>>().join("\n  "))
    }

    /// Calls a `hidden` path by the one that the user knows.
    pub fn renaming(self, hidden: &Path, known: &Path) -> Self {
        match self {
            Self::File(message) => {
                Self::file(message.replace(&*hidden.to_string_lossy(), &known.to_string_lossy()))
            }
            other => other,
        }
    }

    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Different => return ExitCode::FAILURE,
            Self::File(message) => (message, 1),
            Self::Usage(message) => (message, 2),
        };
        _ = writeln!(io::stderr(), "{} {message}", style("error:").for_stderr().red().bold());
        ExitCode::from(status)
    }
}

impl From<marquetry::Error> for Failure {
    fn from(error: marquetry::Error) -> Self {
        match error.kind() {
            ErrorKind::Misuse => Self::usage(with_way_out(&error)),
            _ => Self::of_file(error),
        }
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
