//! Shorthands for making a `marquetry::Error`.

/// `error!(Corrupt, "…")` makes an error of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        marquetry::Error::new(marquetry::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// `bail!(Corrupt, "…")` returns such an error.
macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

/// `ensure!(condition, Corrupt, "…")` returns one unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if let false = $condition {
            bail!($($error)+);
        }
    };
}
