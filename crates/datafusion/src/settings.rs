//! The settings without which DataFusion 55 gives wrong rows.

use datafusion::common::Result;
use datafusion::prelude::SessionContext;

/// The dynamic filter of a `MIN` or `MAX` rejects rows that the query's other aggregates need, and a
/// join that carries a limit lets any dynamic filter pass beneath it. Our scan avoids both among our
/// own tables, but not in a query that also reads a table of another kind.
pub fn turn_off_dynamic_filters(context: &SessionContext) -> Result<()> {
    let state = context.state_ref();
    let mut state = state.write();
    let options = state.config_mut().options_mut();
    options.set("datafusion.optimizer.enable_aggregate_dynamic_filter_pushdown", "false")?;
    options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")
}
