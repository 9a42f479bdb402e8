//! `src/jobs` compiles as part of another crate, which sees only the public API. So a user can
//! build whatever a job does. The small codecs for JSON and `ARROW:schema` come along, on the same
//! terms.
#![allow(dead_code, unused_imports, reason = "compiling is the test")]

use marquetry::*;

macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        marquetry::Error::new(marquetry::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            bail!($($error)+);
        }
    }};
}

#[path = "../src/jobs/mod.rs"]
mod jobs;

#[path = "../src/base"]
mod base {
    pub(crate) mod json;
}

#[path = "../src/format"]
mod format {
    pub(crate) mod metadata {
        pub(crate) mod arrow_schema;
        mod flatbuffer;
    }
}

mod model {
    pub(crate) use marquetry::schema;
}

#[test]
fn a_job_built_outside_the_library_runs() {
    let file = ParquetFile::open("testdata/trips.parquet").unwrap();
    assert_eq!(jobs::inspect::inspect(&file, None).unwrap().num_rows, 8);
}
