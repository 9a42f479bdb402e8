/// The checks that a caller has waived, and the claims that it wants ignored. By default, none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Leniency {
    pub(crate) skips_checksums: bool,
    pub(crate) string_as_binary: bool,
    pub(crate) ignores_row_count: bool,
    pub(crate) ignores_page_index: bool,
    pub(crate) dates: Dates,
}

/// What scans and statistics make of values in the legacy calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Dates {
    #[default]
    Rebased,
    AsStored,
}
