//! Today's code beside an earlier release. `RELEASE_BENCH` names that release's build of this program.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::race::{Race, Result, name_of};
use crate::readers::{best_schema, schemas};

/// Runs `section` on `path` with both programs in turn, and records the times as `title`.
pub fn compare(title: &str, section: &str, rounds: usize, path: &Path) -> Result {
    let [offsets, _] = schemas(path)?;
    let strings = if best_schema(path)? == offsets { "offsets" } else { "views" };
    let time = |program: &Path| -> Result<Option<Duration>> {
        let output = Command::new(program)
            .args([section.as_ref(), path.as_os_str()])
            .envs([("WHO", "marquetry"), ("STRINGS", strings), ("ROUNDS", &rounds.to_string())])
            .output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let Some(first) = str::from_utf8(&output.stdout)?.lines().next() else { return Ok(None) };
        let millis = serde_json::from_str::<serde_json::Value>(first)?["value"].as_f64();
        Ok(millis.map(|millis| Duration::from_secs_f64(millis / 1e3)))
    };
    let release = std::env::var("RELEASE_BENCH")?;
    let today = std::env::current_exe()?;
    // Some sections do not apply to every file.
    if time(&today)?.is_none() {
        return Ok(());
    }
    let measured = |program: &Path| Ok(time(program)?.ok_or("nothing was measured")?);
    Race::new()
        .lasting(Duration::ZERO)
        .with_own_clock("release", || measured(release.as_ref()))
        .with_own_clock("marquetry", || measured(&today))
        .run(&format!("gain {title}"), &name_of(path))
}
