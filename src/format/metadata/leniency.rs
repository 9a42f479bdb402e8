//! The options that relax how a file is checked and interpreted.

/// The checks that the caller has turned off, and the metadata that the caller wants ignored. By
/// default, every check runs and nothing is ignored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Leniency {
    pub(crate) skips_checksums: bool,
    pub(crate) string_as_binary: bool,
    pub(crate) ignores_row_count: bool,
    pub(crate) ignores_page_index: bool,
    pub(crate) dates: Dates,
}

/// Whether scans and statistics rebase legacy-calendar values to the Gregorian calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Dates {
    #[default]
    Rebased,
    AsStored,
}
