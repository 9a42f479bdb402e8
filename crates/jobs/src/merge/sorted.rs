use std::io::Write;

use super::edits::Edits;
use super::inputs::{Inputs, Method, write_all};
use super::interleave::Interleaved;
use super::tournament::SortedInput;
use marquetry::column::Batch;
use marquetry::error::Result;
use marquetry::metadata::SortingColumn;
use marquetry::scan::Scan;
use marquetry::schema::Schema;
use marquetry::write::{FileWriter, WriteOptions};

/// What a round reads at most, and what a batch of the output holds.
const BUDGET_BYTES: usize = 32 << 20;

/// Combines sorted files into one sorted file, holding up to two batches for each. Rows with equal
/// keys come out in the order of their inputs.
#[derive(Debug)]
pub struct Merge {
    inputs: Inputs,
    order: Vec<SortingColumn>,
    prefix_len: usize,
    cuts_by_size_alone: bool,
}

impl Merge {
    /// Checks that the columns of `inputs` [mean the same](super::Agreement), and that they have one
    /// sort order and one partition prefix. They are files or scans, as for a [`Rewrite`](super::Rewrite::new).
    /// The order is that of the files, up to the first key that is not read, and each scan has to keep to it.
    ///
    /// # Errors
    ///
    /// `Misuse`, naming the file and the column, if they do not. Reading the dictionaries of ordered
    /// columns can fail as any read can. Otherwise as [`Scan::reader`].
    pub fn new(inputs: Vec<impl Into<Scan>>) -> Result<Self> {
        let inputs = Inputs::new(inputs, Method::Interleave, Edits::default())?;
        for (index, stated) in inputs.stated.iter().enumerate() {
            if stated.order.as_ref().is_some_and(Vec::is_empty) {
                let refusal = error!(
                    Misuse,
                    "it declares no sort order to merge by among the columns that are read"
                );
                return Err(inputs.locate(index, refusal));
            }
        }
        Ok(Self {
            order: inputs.order()?,
            prefix_len: inputs.prefix_len()?,
            inputs,
            cuts_by_size_alone: false,
        })
    }

    /// Whether row groups are cut by size alone. The output then keeps the partition prefix only if
    /// that still holds, and otherwise says 0. Default: they are also cut where the prefix changes.
    #[must_use]
    pub fn cut_by_size_alone(self, by_size: bool) -> Self {
        Self { cuts_by_size_alone: by_size, ..self }
    }

    /// As [`Rewrite::in_parts`](super::Rewrite::in_parts).
    ///
    /// # Errors
    ///
    /// As [`Self::new`].
    pub fn in_parts(self) -> Result<Self> {
        Ok(Self { inputs: self.inputs.in_parts()?, ..self })
    }

    /// As [`Rewrite::for_encryption`](super::Rewrite::for_encryption).
    ///
    /// # Errors
    ///
    /// As [`Self::new`], and `Misuse` if `encryption` does not fit the schema.
    pub fn for_encryption(self, encryption: &marquetry::encryption::Encryption) -> Result<Self> {
        let inputs = self.inputs.for_encryption(encryption)?;
        Ok(Self { order: inputs.order()?, inputs, ..self })
    }

    /// The output's schema.
    pub fn schema(&self) -> &Schema {
        &self.inputs.output.schema
    }

    /// What the inputs say that the output will not, as sentences for a person.
    pub fn notes(&self) -> &[String] {
        &self.inputs.report.notes
    }

    /// Adds the inputs' order, partition prefix, key-value metadata and bloom filters.
    ///
    /// # Errors
    ///
    /// `Misuse` if `options` declare an order or a prefix of their own, and otherwise as
    /// [`Rewrite::options`](super::Rewrite::options).
    pub fn options(&self, options: WriteOptions) -> Result<WriteOptions> {
        ensure!(
            options.declared_order().is_empty() && options.declared_prefix().is_none(),
            Misuse,
            "a merge takes its order and prefix from its inputs"
        );
        let options =
            self.inputs.carry_over(options)?.sorted_by(self.inputs.sort_keys(&self.order));
        Ok(match self.prefix_len {
            0 => options,
            len if self.cuts_by_size_alone || self.order.is_empty() => {
                options.maybe_partition_prefix(len)
            }
            len => options.partition_prefix(len),
        })
    }

    /// Every row in order, with the fields of [`Self::schema`]. A row costs about log₂(inputs)
    /// comparisons. They end after the first error.
    ///
    /// # Errors
    ///
    /// `Corrupt`, naming the file, if its scan is not in the order that it declares. Otherwise as any
    /// read.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        let scans = self.inputs.scans.iter().cloned().enumerate();
        let inputs = scans.map(|(index, input)| SortedInput {
            name: self.inputs.name(index),
            scans: Box::new(std::iter::once(Ok(input.scan))),
            index_column: input.index_column,
        });
        Interleaved::new(inputs.collect(), self.schema().fields(), &self.order, BUDGET_BYTES)
    }

    /// Writes every row in order, and tells `progress` how many more have been written.
    ///
    /// # Errors
    ///
    /// As [`Self::batches`] and any write, and `Misuse` if `writer` does not have [`Self::schema`].
    pub fn run(
        &self,
        writer: &mut FileWriter<impl Write>,
        progress: impl FnMut(u64),
    ) -> Result<()> {
        self.inputs.check_writer(writer)?;
        write_all(self.batches()?, writer, progress)
    }
}
