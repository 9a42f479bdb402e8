//! The footer key `ARROW:schema`: an Arrow IPC schema message in base 64. Arrow's readers use it to
//! refine the Parquet types, so each of its fields is a *hint* about a field of the file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use planus::{ReadAsRoot, Vector};
pub use polars_arrow_format::ipc;

/// The key in the footer.
pub const KEY: &str = "ARROW:schema";

/// Starts an IPC message since Arrow 0.15, before its length.
const CONTINUATION: [u8; 4] = [0xff; 4];
const MOST_DEPTH: usize = 256;

/// Key-value metadata, in its stored order.
pub type Entries = Vec<(String, String)>;

/// An Arrow schema that can be edited.
#[derive(Debug, Clone, PartialEq)]
pub struct ArrowSchema {
    /// The top-level fields.
    pub fields: Vec<Hint>,
    /// Usually a copy of the footer's other keys. pyarrow prefers this copy to the footer. Entries that are not
    /// UTF-8 are left out, and so survive only in the footer itself.
    pub entries: Entries,
}

/// One field of an [`ArrowSchema`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hint {
    /// The field's name.
    pub name: String,
    /// Whether it may be null.
    pub nullable: bool,
    /// Its type, or that of its values if it is a dictionary. A stored schema always has one.
    pub data_type: Option<ipc::Type>,
    /// Its keys, if it is a dictionary.
    pub keys: Option<Keys>,
    /// The fields of a nested type.
    pub children: Vec<Hint>,
    /// Its own metadata, which includes any extension type.
    pub entries: Entries,
    /// Whether `entries` lacks some that are not UTF-8, which pyarrow allows.
    pub lacks_entries: bool,
}

/// The keys of a field that is a dictionary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Keys {
    id: i64,
    /// The width of a key.
    pub bits: i32,
    /// Whether keys are signed.
    pub signed: bool,
    /// Whether the order of the dictionary's entries has a meaning.
    pub ordered: bool,
}

impl ArrowSchema {
    /// `None` if `text` is malformed, or has a type from a later version of Arrow.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let with_length = bytes.strip_prefix(&CONTINUATION).unwrap_or(&bytes);
        let message = ipc::MessageRef::read_as_root(with_length.get(4..)?).ok()?;
        let ipc::MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
        let mut reader = Reader { budget: bytes.len().saturating_mul(32) };
        Some(Self {
            fields: reader.hints(schema.fields().ok()?, 0)?,
            entries: reader.entries(schema.custom_metadata().ok()?)?,
        })
    }

    /// Whether [`Self::to_text`] would lose some of a field's metadata.
    pub fn is_incomplete(&self) -> bool {
        fn any(hints: &[Hint]) -> bool {
            hints.iter().any(|hint| hint.lacks_entries || any(&hint.children))
        }
        any(&self.fields)
    }

    /// The value to store under [`KEY`].
    pub fn to_text(&self) -> Vec<u8> {
        let schema = ipc::Schema {
            fields: Some(self.fields.iter().map(Hint::to_field).collect()),
            custom_metadata: key_values(&self.entries),
            ..Default::default()
        };
        let message = ipc::Message {
            version: ipc::MetadataVersion::V5,
            header: Some(ipc::MessageHeader::Schema(Box::new(schema))),
            ..Default::default()
        };
        let mut bytes = planus::Builder::new().finish(&message, None).to_vec();
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let length = (bytes.len() as u32).to_le_bytes();
        STANDARD.encode([&CONTINUATION, &length, &bytes[..]].concat()).into()
    }

    /// Sets its copy of a footer key, or removes it if there is no `value`. Arrow's metadata is text,
    /// so a value that is not UTF-8 is removed too.
    pub fn set_entry(&mut self, key: &[u8], value: Option<&[u8]>) {
        let entry =
            str::from_utf8(key).ok().zip(value.and_then(|value| str::from_utf8(value).ok()));
        let entry = entry.map(|(key, value)| (key.to_owned(), value.to_owned()));
        self.entries.retain(|old| old.0.as_bytes() != key || Some(old) == entry.as_ref());
        self.entries.extend(entry.filter(|entry| !self.entries.contains(entry)));
    }
}

impl Hint {
    /// The value of one key of its metadata.
    pub fn entry(&self, key: &str) -> Option<&str> {
        self.entries.iter().find(|entry| entry.0 == key).map(|entry| &*entry.1)
    }

    fn to_field(&self) -> ipc::Field {
        let dictionary = |keys: Keys| ipc::DictionaryEncoding {
            id: keys.id,
            index_type: Some(Box::new(ipc::Int { bit_width: keys.bits, is_signed: keys.signed })),
            is_ordered: keys.ordered,
            ..Default::default()
        };
        ipc::Field {
            name: Some(self.name.clone()),
            nullable: self.nullable,
            type_: self.data_type.clone(),
            dictionary: self.keys.map(dictionary).map(Box::new),
            children: Some(self.children.iter().map(Self::to_field).collect()),
            custom_metadata: key_values(&self.entries),
        }
    }
}

fn key_values(entries: &Entries) -> Option<Vec<ipc::KeyValue>> {
    let key_value = |(key, value)| ipc::KeyValue { key: Some(key), value: Some(value) };
    (!entries.is_empty()).then(|| entries.iter().cloned().map(key_value).collect())
}

type Tables<'a, T> = Option<Vector<'a, planus::Result<T>>>;

/// Copies a schema out of its buffer. FlatBuffers lets tables and strings be shared, so a small buffer
/// can describe a huge tree. The reader gives up once it has copied `budget` bytes.
struct Reader {
    budget: usize,
}

impl Reader {
    fn text(&mut self, text: planus::Result<Option<&str>>) -> Option<String> {
        let text = text.ok()?.unwrap_or_default();
        self.budget = self.budget.checked_sub(size_of::<String>() + text.len())?;
        Some(text.to_owned())
    }

    fn entries(&mut self, entries: Tables<'_, ipc::KeyValueRef<'_>>) -> Option<Entries> {
        let mut read = Entries::new();
        for entry in entries.into_iter().flatten() {
            let entry = entry.ok()?;
            match (entry.key(), entry.value()) {
                (key @ Ok(_), value @ Ok(_)) => read.push((self.text(key)?, self.text(value)?)),
                _ => self.budget = self.budget.checked_sub(size_of::<String>())?,
            }
        }
        Some(read)
    }

    fn hints(&mut self, fields: Tables<'_, ipc::FieldRef<'_>>, depth: usize) -> Option<Vec<Hint>> {
        if depth == MOST_DEPTH {
            return None;
        }
        fields.into_iter().flatten().map(|field| self.hint(field.ok()?, depth)).collect()
    }

    fn hint(&mut self, field: ipc::FieldRef<'_>, depth: usize) -> Option<Hint> {
        let data_type = match field.type_().ok()?? {
            // Parquet cannot hold a union.
            ipc::TypeRef::Union(_) => return None,
            ipc::TypeRef::Timestamp(stored) => ipc::Type::Timestamp(Box::new(ipc::Timestamp {
                unit: stored.unit().ok()?,
                timezone: Some(self.text(stored.timezone())?).filter(|zone| !zone.is_empty()),
            })),
            other => other.try_into().ok()?,
        };
        let keys = |dictionary: ipc::DictionaryEncoding| {
            let ipc::Int { bit_width, is_signed } = dictionary
                .index_type
                .map_or(ipc::Int { bit_width: 32, is_signed: true }, |int| *int);
            Keys {
                id: dictionary.id,
                bits: bit_width,
                signed: is_signed,
                ordered: dictionary.is_ordered,
            }
        };
        let dictionary = field.dictionary().ok()?.map(TryInto::try_into).transpose().ok()?;
        let stored_entries = field.custom_metadata().ok()?;
        let entries = self.entries(stored_entries)?;
        Some(Hint {
            lacks_entries: entries.len() < stored_entries.map_or(0, |stored| stored.len()),
            name: self.text(field.name())?,
            nullable: field.nullable().ok()?,
            data_type: Some(data_type),
            keys: dictionary.map(keys),
            children: self.hints(field.children().ok()?, depth + 1)?,
            entries,
        })
    }
}
