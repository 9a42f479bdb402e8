//! Parquet's split-block bloom filter, which can prove that a chunk does not contain a value.

use marquetry_format::{
    self as format, BloomFilterAlgorithm, BloomFilterCompression, BloomFilterHash, Empty,
};
use xxhash_rust::xxh64::xxh64;

use crate::base::error::Result;
use crate::base::kernel::dispatch;
use crate::base::sizes::narrow;
use crate::base::types::PhysicalType;
use crate::format::metadata::ColumnChunkMetaData;
use crate::format::thrift::write_thrift;
#[cfg(feature = "encryption")]
use crate::format::{encryption::module_len, modules::Module};
use crate::model::column::{Column, Data, Rebase};
use crate::model::ordering::Key;
use crate::model::schema::{ColumnDescriptor, DataType};

/// The multipliers from the specification, one for each 32-bit word of a block.
const SALTS: [u32; 8] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
];
const BLOCK_BYTES: usize = 32;
/// The size of the largest filter that is built. Other readers reject larger ones.
const MAX_BYTES: usize = 128 << 20;

/// A bloom filter for one column. Values are converted to the column's physical type before they
/// are hashed.
///
/// ```
/// use marquetry::{Column, bloom_filter::BloomFilter, schema::Schema};
///
/// let schema: Schema = "message m { required int64 id; }".parse()?;
/// let mut filter = BloomFilter::new(schema.column("id")?, 1000, 0.01)?;
/// filter.insert(&Column::from(vec![7i64]))?;
/// assert!(filter.may_contain(7i32)? && !filter.may_contain(8)?);
/// # Ok::<(), marquetry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct BloomFilter {
    column: ColumnDescriptor,
    blocks: Vec<[u32; 8]>,
    /// The calendar rebase that a scan applies to this column, if any. The writer hashed the stored
    /// values, not the rebased ones.
    rebase: Option<Rebase>,
}

/// Parses and validates the header at the start of `bytes`. Returns the byte range of the bitset.
fn header(bytes: &[u8]) -> Result<std::ops::Range<usize>> {
    let (header, start) = format::decode::<format::BloomFilterHeader>(bytes)
        .map_err(|error| error!(Corrupt, "corrupt bloom filter: {error}"))?;
    let known = matches!(
        (header.algorithm, header.hash, header.compression),
        (
            BloomFilterAlgorithm::Block(_),
            BloomFilterHash::XxHash(_),
            BloomFilterCompression::Uncompressed(_)
        )
    );
    ensure!(known, Unsupported, "the bloom filter is of an unknown kind");
    let size = header.num_bytes;
    ensure!(
        size > 0 && (size as usize).is_multiple_of(BLOCK_BYTES),
        Corrupt,
        "a bloom filter cannot have {size} bytes"
    );
    Ok(start..start + size as usize)
}

/// Returns the expected false-positive rate when each block holds `load` values on average.
fn false_positive_rate(load: f64) -> f64 {
    // The number of values in a block follows a Poisson distribution. For each number, add its
    // probability times the chance that the probed bit is set in all eight words of the block.
    let mut chance = (-load).exp();
    let mut rate = 0.0;
    for values in 1..1000 {
        chance *= load / f64::from(values);
        rate += chance * (1.0 - (31.0f64 / 32.0).powi(values)).powi(8);
    }
    rate
}

/// Calls `visit` with the hash of each value. `stored` must already have the physical type.
pub(crate) fn hash_stored(stored: &Column, mut visit: impl FnMut(u64)) {
    match (stored.data(), stored.data_type().width()) {
        (Data::Fixed(bytes), Some(4)) => {
            bytes.as_chunks::<4>().0.iter().for_each(|value| visit(xxh64(value, 0)))
        }
        (Data::Fixed(bytes), Some(8)) => {
            bytes.as_chunks::<8>().0.iter().for_each(|value| visit(xxh64(value, 0)))
        }
        _ => (0..stored.len()).for_each(|index| visit(xxh64(stored.bytes_at(index), 0))),
    }
}

/// Values to look for, hashed once for any number of filters.
#[derive(Debug)]
pub(crate) enum Probe {
    /// The hashes of every byte representation that a writer may have used for the values.
    Hashes(Vec<u64>),
    /// Some value has too many possible representations to try, so no filter can rule it out.
    Undecidable,
}

impl Probe {
    /// Hashes `values` for a column of the physical type `storage`. `values` must have no nulls.
    pub(crate) fn new(values: &Column, storage: PhysicalType) -> Self {
        let data_type = values.data_type();
        let has_many_forms = matches!(
            (data_type, storage),
            (DataType::Decimal { .. }, PhysicalType::ByteArray)
                | (DataType::Int96 | DataType::Boolean, _)
        );
        let mut hashes = Vec::with_capacity(values.len());
        for index in 0..values.len() {
            if has_many_forms || data_type.is_float() && values.value(index).to_string() == "NaN" {
                return Self::Undecidable;
            }
            // A value that does not fit the physical type cannot be in any chunk.
            let Ok(stored) = values.sliced(index..index + 1).to_stored(storage) else { continue };
            let mut bytes = stored.bytes_at(0).to_vec();
            hashes.push(xxh64(&bytes, 0));
            // Some values have a second representation. A float zero has two signs, and writers
            // disagree on whether to sign-extend an 8-bit or 16-bit integer to INT32.
            match (data_type, values.key(index), &mut bytes[..]) {
                (_, Some(Key::Int(0)), [.., sign]) if data_type.is_float() => *sign ^= 0x80,
                (DataType::UInt8, _, [0x80..=0xff, high @ ..])
                | (DataType::UInt16, _, [_, 0x80..=0xff, high @ ..]) => high.fill(0xff),
                (DataType::Int8, _, [0x80..=0xff, high @ ..])
                | (DataType::Int16, _, [_, 0x80..=0xff, high @ ..]) => high.fill(0),
                _ => continue,
            }
            hashes.push(xxh64(&bytes, 0));
        }
        Self::Hashes(hashes)
    }
}

/// The chunk or column that a stored filter belongs to, for [`BloomFilter::parse`]. A reference to
/// either converts into this type.
#[derive(Debug, Clone, Copy)]
pub enum FilterOwner<'a> {
    /// A chunk of a Parquet file.
    Chunk(&'a ColumnChunkMetaData),
    /// A column, for a filter that is stored elsewhere.
    Column(&'a ColumnDescriptor),
}

impl<'a> From<&'a ColumnChunkMetaData> for FilterOwner<'a> {
    fn from(chunk: &'a ColumnChunkMetaData) -> Self {
        Self::Chunk(chunk)
    }
}

impl<'a> From<&'a ColumnDescriptor> for FilterOwner<'a> {
    fn from(column: &'a ColumnDescriptor) -> Self {
        Self::Column(column)
    }
}

impl BloomFilter {
    /// Creates an empty filter, sized to meet `false_positive_rate` once it holds `distinct_count`
    /// distinct values. The size is capped at 128 MiB.
    ///
    /// # Errors
    ///
    /// `Misuse` unless the rate is between 0 and 1.
    pub fn new(
        column: &ColumnDescriptor,
        distinct_count: u64,
        false_positive_rate: f64,
    ) -> Result<Self> {
        let rate = false_positive_rate;
        ensure!(
            rate > 0.0 && rate < 1.0,
            Misuse,
            "a false-positive rate must be between 0 and 1, not {rate}"
        );
        // Any number of blocks is legal, but some readers insist on a power of two.
        let mut blocks =
            narrow(distinct_count / 256).clamp(1, MAX_BYTES / BLOCK_BYTES).next_power_of_two();
        while blocks < MAX_BYTES / BLOCK_BYTES
            && self::false_positive_rate(distinct_count as f64 / blocks as f64) > rate
        {
            blocks *= 2;
        }
        Ok(Self { column: column.clone(), blocks: vec![[0; 8]; blocks], rebase: None })
    }

    /// Returns the total size of a stored filter, header included. `bytes` must start with the
    /// filter's header.
    ///
    /// # Errors
    ///
    /// `Corrupt` if the header is malformed or truncated, and `Unsupported` for an unknown
    /// algorithm, hash or compression.
    pub fn stored_size(bytes: &[u8]) -> Result<usize> {
        header(bytes).map(|bits| bits.end)
    }

    /// Parses a stored filter, header included, and copies the bitset.
    ///
    /// For a filter from a Parquet file, pass the chunk as `owner`, so that the filter is decrypted
    /// if the chunk is encrypted. For a filter that you stored yourself with [`Self::to_bytes`],
    /// pass the column.
    ///
    /// # Errors
    ///
    /// The errors of [`Self::stored_size`], `Corrupt` if the bitset is truncated, and
    /// `Authentication` if an encrypted filter was modified.
    pub fn parse<'a>(owner: impl Into<FilterOwner<'a>>, bytes: &[u8]) -> Result<Self> {
        match owner.into() {
            FilterOwner::Column(column) => Self::parse_plain(column, bytes),
            FilterOwner::Chunk(chunk) => Ok(Self {
                rebase: chunk.file().rebase(chunk.descriptor()),
                ..Self::decrypt(chunk, bytes)?
            }),
        }
    }

    fn parse_plain(column: &ColumnDescriptor, bytes: &[u8]) -> Result<Self> {
        let bits = header(bytes).map_err(|error| error.in_column(column.path()))?;
        Self::from_bits(column, bytes.get(bits))
    }

    /// Parses the filter of `chunk`, and decrypts it first if the chunk is encrypted. The header
    /// and the bitset are encrypted as two separate modules.
    fn decrypt(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<Self> {
        #[cfg(feature = "encryption")]
        if let Some(cipher) = chunk.cipher() {
            let decrypt = || {
                let len = header(&cipher.open(Module::BloomFilterHeader, bytes)?)?.len();
                let rest = module_len(bytes).and_then(|start| bytes.get(start..));
                let bits = cipher.open(Module::BloomFilterBits, rest.unwrap_or_default())?;
                Self::from_bits(chunk.descriptor(), bits.get(..len))
            };
            return decrypt().map_err(|error| chunk.locate(error));
        }
        Self::parse_plain(chunk.descriptor(), bytes)
    }

    /// Returns the stored size of the filter of `chunk`, as far as the filter's first `bytes` show.
    /// For an encrypted filter this may be only a lower bound: read that much, and call again.
    pub(crate) fn least_size(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> Result<usize> {
        #[cfg(feature = "encryption")]
        if chunk.is_encrypted() {
            // Prefer the length in the footer. That length is authenticated, and the length
            // prefixes of the two modules are not.
            let Some(header_len) = module_len(bytes).filter(|_| !chunk.has_bloom_filter_length())
            else {
                return Ok(bytes.len());
            };
            let bits_len = bytes.get(header_len..).and_then(module_len);
            return Ok(header_len.saturating_add(bits_len.unwrap_or(size_of::<u32>())));
        }
        Self::stored_size(bytes).map_err(|error| chunk.locate(error))
    }

    fn from_bits(column: &ColumnDescriptor, bits: Option<&[u8]>) -> Result<Self> {
        let Some(bits) = bits else {
            return Err(error!(Corrupt, "the bloom filter is cut short").in_column(column.path()));
        };
        let blocks = bits.chunks_exact(BLOCK_BYTES).map(bytemuck::pod_read_unaligned);
        Ok(Self { column: column.clone(), blocks: blocks.collect(), rebase: None })
    }

    /// Serializes the filter as a file stores it: the header, then a copy of the bitset.
    ///
    /// # Errors
    ///
    /// `Limit` if the header cannot be serialized as Thrift. No filter is large enough to cause
    /// this.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let header = format::BloomFilterHeader {
            num_bytes: (self.blocks.len() * BLOCK_BYTES) as i32,
            algorithm: BloomFilterAlgorithm::Block(Empty {}),
            hash: BloomFilterHash::XxHash(Empty {}),
            compression: BloomFilterCompression::Uncompressed(Empty {}),
        };
        let mut bytes = Vec::new();
        write_thrift(&header, &mut bytes)?;
        bytes.extend_from_slice(bytemuck::cast_slice(&self.blocks));
        Ok(bytes)
    }

    /// Inserts the non-null values of `values`, which must have the type of the filter's column.
    ///
    /// # Errors
    ///
    /// `Misuse` if `values` has another type, or a value does not fit the column's physical type.
    pub fn insert(&mut self, values: &Column) -> Result<()> {
        let mut hashes = Vec::with_capacity(values.len());
        hash_stored(&self.present(values)?.to_stored(self.column.physical_type())?, |hash| {
            hashes.push(hash)
        });
        self.insert_hashes(&hashes);
        Ok(())
    }

    pub(crate) fn insert_hashes(&mut self, hashes: &[u64]) {
        dispatch!(_k => for &hash in hashes {
            let (block, bits) = self.bits_of(hash);
            self.blocks[block].iter_mut().zip(bits).for_each(|(word, bit)| *word |= bit);
        });
    }

    pub(crate) fn column(&self) -> &ColumnDescriptor {
        &self.column
    }

    /// Returns `true` if the chunk may contain any of the non-null `values`, which must have the
    /// type of the filter's column. Each call hashes all the values.
    ///
    /// # Errors
    ///
    /// `Misuse` if `values` is of another type.
    pub fn may_contain_any(&self, values: &Column) -> Result<bool> {
        let values = self.present(values)?;
        Ok(self.hashed_others_for(&values)
            || self.may_match(&Probe::new(&values, self.column.physical_type())))
    }

    /// Returns `true` if any of `values` is a date or timestamp that the file's legacy calendar
    /// stores as a different number. The writer hashed that number, so the filter cannot rule the
    /// value out.
    pub(crate) fn hashed_others_for(&self, values: &Column) -> bool {
        self.rebase.is_some_and(|rebase| rebase.affects(values))
    }

    pub(crate) fn may_match(&self, probe: &Probe) -> bool {
        match probe {
            Probe::Hashes(hashes) => hashes.iter().any(|&hash| self.has_hash(hash)),
            Probe::Undecidable => true,
        }
    }

    /// Returns the index of the first of `values` that the filter rules out. `verify` passes a
    /// chunk's own values, so any such value is a false negative. `values` must have no nulls.
    pub(crate) fn first_absent(&self, values: &Column) -> Result<Option<usize>> {
        let stored = values.to_stored(self.column.physical_type())?;
        let is_absent = |&index: &usize| {
            !self.has_hash(xxh64(stored.bytes_at(index), 0))
                && matches!(self.may_contain_any(&values.sliced(index..index + 1)), Ok(false))
        };
        Ok((0..values.len()).find(is_absent))
    }

    fn has_hash(&self, hash: u64) -> bool {
        let (block, bits) = self.bits_of(hash);
        self.blocks[block].iter().zip(bits).all(|(word, bit)| word & bit != 0)
    }

    /// Checks that `values` has the type of the filter's column, and removes the nulls.
    fn present(&self, values: &Column) -> Result<Column> {
        let found = values.data_type();
        let wanted = self.column.data_type();
        ensure!(found == wanted, Misuse, "the filter is for values of {wanted}, not of {found}");
        values.validity().map_or_else(|| Ok(values.clone()), |valid| values.filter(valid))
    }

    /// Returns the block that the high half of `hash` selects, and the one bit that the low half
    /// selects in each of the block's eight words.
    #[inline(always)]
    fn bits_of(&self, hash: u64) -> (usize, [u32; 8]) {
        let block = ((hash >> 32) * self.blocks.len() as u64) >> 32;
        (block as usize, SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27)))
    }
}
