//! What every session with one of our tables gets.

use datafusion::prelude::SessionContext;

use crate::{cache, pushdown_guard};

/// Changes none of DataFusion's settings, and does nothing the second time.
pub fn prepare(context: &SessionContext) {
    let state = context.state_ref();
    let mut state = state.write();
    pushdown_guard::add_to(&mut state);
    cache::add_default(state.config_mut());
}
