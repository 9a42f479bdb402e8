//! One condition on one leaf, evaluated on values or on statistics.

use std::ops::{Bound, Range};
use std::sync::Arc;

use super::accepted::Accepted;
use super::check::Check;
use super::pattern::{Case, Pattern, Token};
use super::promoted::before_promotion;
use super::value_set::{Cut, ValueSet};
use super::{Condition, Literal, slots};
use crate::base::error::Result;
use crate::base::types::Bitmap;
use crate::format::metadata::{ColumnChunkMetaData, FileMetaData};
use crate::format::statistics::Statistics;
use crate::model::column::{Column, Data, Value};
use crate::model::ordering::Key;
use crate::model::schema::{ColumnDescriptor, DataType};

/// A condition on one leaf: the set of values that pass, and whether null passes. Every comparison
/// is reduced to a `Test`, together with any `NOT`s that apply to it.
#[derive(Debug, Clone)]
pub struct Test {
    column: ColumnDescriptor,
    accepted: Arc<Accepted>,
    /// If present, the check decides which values pass. `accepted` is then a superset of those
    /// values, and is used only to prune.
    check: Option<Arc<dyn Check>>,
    accepts_null: bool,
}

impl Check for Pattern {
    fn evaluate(&self, column: &Column) -> Result<Bitmap> {
        Ok(match column.data() {
            Data::Views(strings) => self.evaluate_views(strings),
            _ => (0..column.len()).map(|slot| self.passes(column.bytes_at(slot))).collect(),
        })
    }
}

/// A set of up to this many ranges is cheap enough to merge with other sets again for each file.
const MOST_MERGED_RANGES: usize = 256;

impl Test {
    /// Makes a test of the leaf `stored`. The condition's literals are interpreted in the type of
    /// `wanted`, the leaf that `stored` is read as.
    pub(super) fn new(
        stored: &ColumnDescriptor,
        wanted: &ColumnDescriptor,
        condition: &Condition,
        negated: bool,
    ) -> Result<Self> {
        let accept = |ranges| {
            let set = ValueSet::of_comparisons(ranges, negated);
            Arc::new(Accepted::new(before_promotion(set, stored.data_type(), wanted.data_type())))
        };
        let bytes_of = |literal: &Literal| {
            literal.bytes(wanted.data_type()).ok_or_else(|| literal.mismatch(wanted))
        };
        let mut check: Option<Arc<dyn Check>> = None;
        let accepted = match condition {
            Condition::IsNull => accept(Vec::new()),
            Condition::Range(low, high) => {
                let start = cut_at(low, Cut::Start, wanted)?;
                let end = cut_at(high, Cut::End, wanted)?;
                accept(vec![start.zip(end).map(|(start, end)| start..end)])
            }
            Condition::In(list) => list.bind(stored, wanted, negated)?,
            Condition::StartsWith(prefix) => accept(vec![Some(starting_with(bytes_of(prefix)?))]),
            &Condition::Matches(ref written, case) => {
                let mut tokens = Vec::new();
                for token in written {
                    tokens.push(match token {
                        Token::Literal(literal) => Token::Literal(bytes_of(literal)?),
                        Token::One => Token::One,
                        Token::Any => Token::Any,
                    });
                }
                // Every match starts with the pattern's prefix, so that range can prune. Under
                // `NOT`, or in any letter case, any string may pass.
                let prefix = match tokens.first() {
                    Some(Token::Literal(prefix)) if !negated && case == Case::Exact => {
                        prefix.clone()
                    }
                    _ => Vec::new(),
                };
                let is_text = *wanted.data_type() == DataType::String;
                check = Some(Arc::new(Pattern::new(tokens, case, is_text, negated)));
                Arc::new(Accepted::new(ValueSet::new([starting_with(prefix)])))
            }
            Condition::Custom(condition) => {
                check = Some(condition.bind(stored, negated)?);
                Arc::new(Accepted::new(ValueSet::new([starting_with(Vec::new())])))
            }
        };
        let accepts_null = matches!(condition, Condition::IsNull) && !negated;
        Ok(Self { column: stored.clone(), accepted, check, accepts_null })
    }

    pub(super) fn with_check(self, check: Arc<dyn Check>) -> Self {
        Self { check: Some(check), ..self }
    }

    pub(super) fn for_file(self, file: &FileMetaData) -> Self {
        match self.check.as_ref().and_then(|check| check.for_file(&self.column, file)) {
            Some(check) => self.with_check(check),
            None => self,
        }
    }

    pub(super) fn check(&self) -> Option<&dyn Check> {
        self.check.as_deref()
    }

    /// Returns `true` if this is a test for a Variant's remainder, and the statistics of `chunk`
    /// show that there is none, so that no row can pass.
    ///
    /// Such a test is `OR`ed with a test of the typed leaf. Without this check, a pruner that only
    /// has an index of the typed leaf could never rule out any rows.
    pub(crate) fn is_ruled_out_in(&self, chunk: &ColumnChunkMetaData) -> bool {
        self.check.as_ref().is_some_and(|check| check.always_uses_statistics())
            && self.may_match_chunk(chunk).is_ok_and(|may_match| !may_match)
    }

    /// Returns `true` if [`Self::combine`] can take this test. Merging would lose a check, and
    /// would be slow for a long `IN` list.
    pub(super) fn can_merge(&self) -> bool {
        self.check.is_none() && self.set().ranges().len() <= MOST_MERGED_RANGES
    }

    /// Merges `tests` of one column into their `AND` if `all` is set, and otherwise into their
    /// `OR`.
    pub(super) fn combine(tests: &[Self], all: bool) -> Self {
        if let [only] = tests {
            return only.clone();
        }
        let sets = tests.iter().map(Self::set);
        let set = if all { ValueSet::intersection(sets) } else { ValueSet::union(sets) };
        let accepts_null = if all {
            tests.iter().all(Self::accepts_null)
        } else {
            tests.iter().any(Self::accepts_null)
        };
        Self {
            column: tests[0].column.clone(),
            accepted: Arc::new(Accepted::new(set)),
            check: None,
            accepts_null,
        }
    }

    fn set(&self) -> &ValueSet {
        self.accepted.set()
    }

    /// The leaf that is tested.
    pub fn column(&self) -> &ColumnDescriptor {
        &self.column
    }

    /// Returns `true` if a null passes.
    pub fn accepts_null(&self) -> bool {
        self.accepts_null
    }

    /// Returns the values that pass, if there are few enough to look up one by one, as for `=` or
    /// `IN`.
    pub fn values(&self) -> Option<Column> {
        self.listed().cloned()
    }

    pub(crate) fn listed(&self) -> Option<&Column> {
        self.accepted.listed(&self.column)
    }

    /// The bloom filter hashes of [`Self::values`].
    #[cfg(feature = "bloom_filter")]
    pub(crate) fn bloom_probe(&self) -> Option<&crate::format::bloom_filter::Probe> {
        self.accepted.probe(&self.column)
    }

    /// Returns a bit for each entry (chunk or page) of the leaf's `statistics`, set if a row there
    /// may pass. Each entry costs one binary search.
    ///
    /// # Errors
    ///
    /// `Misuse` if the statistics are not of the leaf's type.
    pub fn may_match(&self, statistics: &Statistics) -> Result<Bitmap> {
        let min = statistics.min_value();
        let max = statistics.max_value();
        self.check_type(min)?;
        if *min.data_type() == DataType::Null {
            return Ok(Bitmap::filled(self.accepts_null, min.len()));
        }
        let accepts_nan = self.accepts_nan();
        let may_match = |entry| {
            if self.accepts_null && !is_zero(statistics.null_count(), entry) {
                return true;
            }
            if statistics.all_null().get(entry) {
                return false;
            }
            // Min and max exclude NaN, so only the NaN count can rule NaN out.
            if accepts_nan && !is_zero(statistics.nan_count(), entry) {
                return true;
            }
            self.set().overlaps(min.key(entry), max.key(entry))
        };
        Ok((0..min.len()).map(may_match).collect())
    }

    /// Returns `true` if a row of `chunk` may pass, judging by all of the chunk's statistics in the
    /// footer.
    pub(crate) fn may_match_chunk(&self, chunk: &ColumnChunkMetaData) -> Result<bool> {
        if self.check.as_ref().is_some_and(|check| !check.may_match(chunk)) {
            return Ok(false);
        }
        let Ok(statistics) = Statistics::of_chunk(chunk) else { return Ok(true) };
        Ok(self.may_match(&statistics)?.get(0))
    }

    /// Returns `true` if the first entry of the leaf's `statistics` proves that every row there
    /// passes.
    pub(crate) fn must_match(&self, statistics: &Statistics) -> bool {
        let has_nans = self.column.data_type().is_float() && !is_zero(statistics.nan_count(), 0);
        let bounds = statistics.min_value().key(0).zip(statistics.max_value().key(0));
        // Writers differ on whether a null struct counts as a null of its leaves.
        let counts_all_nulls =
            self.column.is_top_level() || self.column.max_definition_level() == 0;
        let has_no_nulls = counts_all_nulls && is_zero(statistics.null_count(), 0);
        self.check.is_none()
            && (self.accepts_null || has_no_nulls)
            && (!has_nans || self.accepts_nan())
            && bounds.is_some_and(|(min, max)| self.set().covers(min, max))
    }

    fn accepts_nan(&self) -> bool {
        if !self.column.data_type().is_float() {
            return false;
        }
        let nan = Literal::from(f64::NAN).to_column(&self.column).ok().and_then(|nan| nan.key(0));
        self.set().overlaps(nan.clone(), nan)
    }

    /// Returns a bit for each slot of `column`, set if the slot passes. Each entry of a dictionary
    /// is tested only once, and a long `IN` list is looked up in a hash set.
    ///
    /// # Errors
    ///
    /// `Misuse` if `column` is not of the leaf's type. `BOX_INTERSECTS` also fails on a value or a
    /// dictionary entry that is not valid WKB.
    pub fn evaluate(&self, column: &Column) -> Result<Bitmap> {
        self.check_type(column)?;
        let mut passed = match column.data() {
            Data::Dictionary { keys, values } => {
                let entries = self.evaluate(values)?;
                Bitmap::testing(keys, |key| entries.get(key as usize))
            }
            _ => self.evaluate_slots(column)?,
        };
        if let Some(valid) = column.validity() {
            passed &= valid;
            if self.accepts_null {
                passed |= &!valid.clone();
            }
        }
        Ok(passed)
    }

    fn check_type(&self, column: &Column) -> Result<()> {
        let found = column.data_type();
        let wanted = self.column.data_type();
        ensure!(found == wanted, Misuse, "the test is for values of {wanted}, not of {found}");
        Ok(())
    }

    fn evaluate_slots(&self, column: &Column) -> Result<Bitmap> {
        // Convert strings to views, whose inline prefixes decide most comparisons.
        if let Data::Offsets { .. } = column.data() {
            return self.evaluate_slots(&column.clone().into_flat()?);
        }
        match &self.check {
            Some(check) => check.evaluate(column),
            None => Ok(slots::accepted_in(column, &self.accepted)),
        }
    }
}

/// Returns `true` if the count is known and is zero.
fn is_zero(counts: &Column, entry: usize) -> bool {
    matches!(counts.value(entry), Value::UInt(0))
}

/// Converts one bound of a range to a cut, or to `None` if the bound is null. `side` is
/// `Cut::Start` for a lower bound and `Cut::End` for an upper bound.
fn cut_at(bound: &Bound<Literal>, side: Cut, column: &ColumnDescriptor) -> Result<Option<Cut>> {
    let (literal, is_before) = match bound {
        Bound::Unbounded => return Ok(Some(side)),
        Bound::Included(literal) => (literal, side == Cut::Start),
        Bound::Excluded(literal) => (literal, side == Cut::End),
    };
    let equal = literal.equal_range(column)?;
    Ok(equal.map(|equal| if is_before { equal.start } else { equal.end }))
}

/// Returns the range of all strings that start with `prefix`.
fn starting_with(prefix: Vec<u8>) -> Range<Cut> {
    // The range ends at the prefix with trailing 0xFF bytes dropped and the last byte incremented.
    let end = match prefix.iter().rposition(|&byte| byte < u8::MAX) {
        Some(last) => {
            let mut next = prefix[..=last].to_vec();
            next[last] += 1;
            Cut::Before(Key::Bytes(next))
        }
        None => Cut::End,
    };
    Cut::Before(Key::Bytes(prefix))..end
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::Test;
    use crate::model::column::Column;
    use crate::skip::predicate::{Filter, Predicate, col};

    fn bound(predicate: &Predicate, leaf: &str) -> Test {
        let schema = format!("message m {{ {leaf}; }}").parse().unwrap();
        let filter = Filter::new(&Predicate::all([predicate.clone()]), &schema).unwrap();
        filter.tests()[0].clone()
    }

    #[test]
    fn a_list_is_bound_once_for_each_type_and_storage() {
        let list = col("x").is_in([1, 5, 9]);
        let first = bound(&list, "required int32 x (DECIMAL(5,0))");
        let shares = |test: Test| Arc::ptr_eq(&first.accepted, &test.accepted);
        assert!(shares(bound(&list, "required int32 a; optional int32 x (DECIMAL(5,0))")));
        assert!(!shares(bound(&list, "required int64 x (DECIMAL(5,0))")));
        assert!(!shares(bound(&list, "required int32 x (DECIMAL(5,1))")));
        assert!(!shares(bound(&!list.clone(), "required int32 x (DECIMAL(5,0))")));
    }

    #[test]
    fn a_long_list_stays_shared_beside_other_tests_of_its_column() {
        let schema = "message m { required int32 x; }".parse().unwrap();
        let list = col("x").is_in((0..1000).map(|number| number * 2));
        let alone = bound(&list, "required int32 x");
        let parts = [list, col("x").gt(5), col("x").lt(900)];
        for predicate in [Predicate::all(parts.clone()), Predicate::any(parts)] {
            let filter = Filter::new(&predicate, &schema).unwrap();
            let [_comparisons, list] = filter.tests()[..] else { panic!("{filter:?}") };
            assert!(Arc::ptr_eq(&alone.accepted, &list.accepted));
        }
        let short = col("x").is_in([1, 5, 9]).and(col("x").gt(5));
        assert_eq!(Filter::new(&short, &schema).unwrap().tests().len(), 1);
    }

    #[test]
    fn long_lists_and_many_ranges_pass_what_they_name() {
        let numbers = -500..500i32;
        let leaves = [
            ("required int32 x", Column::from(Vec::from_iter(numbers.clone()))),
            ("required double x", Vec::from_iter(numbers.clone().map(f64::from)).into()),
            ("required binary x (STRING)", {
                let texts = Vec::from_iter(numbers.clone().map(|number| number.to_string()));
                Column::from_values(texts.iter().map(String::as_str)).unwrap()
            }),
        ];
        // Scattered values use the hash set, and runs of integers use the binary search.
        for is_listed in [|number: i32| number % 7 == 0, |number: i32| number & 16 == 0] {
            let listed = numbers.clone().filter(|&number| is_listed(number));
            let list = col("x").is_in(listed.map(|number| number.to_string()));
            for (leaf, values) in &leaves {
                for (predicate, wanted) in [(list.clone(), true), (!list.clone(), false)] {
                    let expected = numbers.clone().map(|number| is_listed(number) == wanted);
                    let passed = bound(&predicate, leaf).evaluate(values).unwrap();
                    assert_eq!(passed, expected.collect(), "{leaf}");
                }
            }
        }
    }

    #[test]
    fn a_predicate_can_cross_threads_and_unwinding() {
        fn check<T: Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
        check::<Predicate>();
        check::<Filter>();
    }
}
