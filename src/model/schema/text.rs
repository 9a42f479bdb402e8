//! Prints and parses the `message { … }` text form of a schema.

use std::fmt;
use std::str::FromStr;

use marquetry_format::{ConvertedType, SchemaElement};

use super::interpret::annotated_type;
use super::{EdgeAlgorithm, LogicalType, Node, Repetition, Schema, TimeUnit};
use crate::base::error::{Error, Result};
use crate::base::lexer::{Lexer, Name};
use crate::base::limits::Limits;
use crate::base::types::PhysicalType;

const REPETITIONS: [(&str, Repetition); 3] = [
    ("required", Repetition::Required),
    ("optional", Repetition::Optional),
    ("repeated", Repetition::Repeated),
];
const UNITS: [(&str, TimeUnit); 3] =
    [("MILLIS", TimeUnit::Millis), ("MICROS", TimeUnit::Micros), ("NANOS", TimeUnit::Nanos)];
const BOOLEANS: [(&str, bool); 2] = [("true", true), ("false", false)];
const ALGORITHMS: [(&str, i32); 5] =
    [("SPHERICAL", 0), ("VINCENTY", 1), ("THOMAS", 2), ("ANDOYER", 3), ("KARNEY", 4)];
const PLAIN_ANNOTATIONS: [(&str, LogicalType); 14] = [
    ("STRING", LogicalType::String),
    ("ENUM", LogicalType::Enum),
    ("JSON", LogicalType::Json),
    ("BSON", LogicalType::Bson),
    ("UUID", LogicalType::Uuid),
    ("FLOAT16", LogicalType::Float16),
    ("DATE", LogicalType::Date),
    ("INTERVAL", LogicalType::Interval),
    ("UNKNOWN", LogicalType::Null),
    ("LIST", LogicalType::List),
    ("MAP", LogicalType::Map),
    ("MAP_KEY_VALUE", LogicalType::MapKeyValue),
    ("FILE", LogicalType::File),
    ("UNRECOGNIZED", LogicalType::Unrecognized),
];
/// Names of legacy converted types, with their Thrift enum values. These are parsed but never
/// printed.
const CONVERTED_NAMES: [(&str, i32); 13] = [
    ("UTF8", 0),
    ("TIME_MILLIS", 7),
    ("TIME_MICROS", 8),
    ("TIMESTAMP_MILLIS", 9),
    ("TIMESTAMP_MICROS", 10),
    ("UINT_8", 11),
    ("UINT_16", 12),
    ("UINT_32", 13),
    ("UINT_64", 14),
    ("INT_8", 15),
    ("INT_16", 16),
    ("INT_32", 17),
    ("INT_64", 18),
];
const PHYSICAL_TYPES: [(&str, PhysicalType); 8] = [
    ("boolean", PhysicalType::Boolean),
    ("int32", PhysicalType::Int32),
    ("int64", PhysicalType::Int64),
    ("int96", PhysicalType::Int96),
    ("float", PhysicalType::Float),
    ("double", PhysicalType::Double),
    ("binary", PhysicalType::ByteArray),
    ("byte_array", PhysicalType::ByteArray),
];

fn spelling<T: PartialEq>(table: &[(&'static str, T)], value: &T) -> &'static str {
    table.iter().find(|entry| entry.1 == *value).map_or("", |entry| entry.0)
}

impl fmt::Display for LogicalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let crs_of = |crs: &Option<String>| {
            crs.as_deref().map(|crs| Name(crs).to_string()).unwrap_or_default()
        };
        match self {
            Self::Integer { bits, signed } => write!(f, "INTEGER({bits},{signed})"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Self::Time { unit, utc } => write!(f, "TIME({},{utc})", spelling(&UNITS, unit)),
            Self::Timestamp { unit, utc } => {
                write!(f, "TIMESTAMP({},{utc})", spelling(&UNITS, unit))
            }
            Self::Variant { version: None } => f.write_str("VARIANT"),
            Self::Variant { version: Some(version) } => write!(f, "VARIANT({version})"),
            Self::Geometry { crs: None } => f.write_str("GEOMETRY"),
            Self::Geometry { crs } => write!(f, "GEOMETRY({})", crs_of(crs)),
            Self::Geography { crs: None, algorithm: None } => f.write_str("GEOGRAPHY"),
            Self::Geography { crs, algorithm: None } => write!(f, "GEOGRAPHY({})", crs_of(crs)),
            Self::Geography { crs, algorithm: Some(EdgeAlgorithm(id)) } => {
                match spelling(&ALGORITHMS, id) {
                    "" => write!(f, "GEOGRAPHY({},{id})", crs_of(crs)),
                    name => write!(f, "GEOGRAPHY({},{name})", crs_of(crs)),
                }
            }
            plain => f.write_str(spelling(&PLAIN_ANNOTATIONS, plain)),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {}", Name(self.root().name()))?;
        print_children(self.root(), 0, f)
    }
}

fn print_children(group: &Node, indent: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    writeln!(f, " {{")?;
    for node in &group.children {
        let kind = node.physical_type.map_or("group".to_owned(), |storage| storage.to_string());
        write!(
            f,
            "{:indent$}  {} {kind} {}",
            "",
            spelling(&REPETITIONS, &node.repetition),
            Name(&node.name)
        )?;
        if let Some(annotation) = &node.logical_type {
            write!(f, " ({annotation})")?;
        }
        if let Some(id) = node.id {
            write!(f, " = {id}")?;
        }
        match node.physical_type {
            Some(_) => f.write_str(";")?,
            None => print_children(node, indent + 2, f)?,
        }
        writeln!(f)?;
    }
    write!(f, "{:indent$}}}", "")
}

/// Parses the `message name { … }` form that a schema's `Display` prints.
///
/// # Errors
///
/// `Misuse` if the text is not a schema, or if an annotation is not valid for its physical type.
/// The message points at the position. `Limit` if groups nest more deeply than the default
/// [`Limits`] allow.
impl FromStr for Schema {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser(Lexer::new(text));
        parser.0.expect("message")?;
        let name =
            if parser.0.rest().starts_with('{') { "schema".into() } else { parser.name()? };
        let children = parser.children(1)?;
        parser.0.expect_end("the end of the schema")?;
        Ok(Self::from_root(Node::group(&name, Repetition::Required, children)))
    }
}

struct Parser<'a>(Lexer<'a>);

impl Parser<'_> {
    fn children(&mut self, depth: usize) -> Result<Vec<Node>> {
        self.0.expect("{")?;
        let mut children = Vec::new();
        while !self.0.eat("}") {
            Limits::default().schema_depth.check(depth)?;
            children.push(self.node(depth)?);
        }
        self.0.eat(";");
        Ok(children)
    }

    fn node(&mut self, depth: usize) -> Result<Node> {
        let repetition = self.one_of(&REPETITIONS, "required, optional, repeated or `}`")?;
        let physical_type = if self.0.eat("group") { None } else { Some(self.physical_type()?) };
        let mut node = Node { physical_type, ..Node::group(&self.name()?, repetition, Vec::new()) };
        let position = self.0.position();
        node.logical_type = self.bracketed(Self::annotation)?;
        if let (Some(annotation), Some(storage)) = (&node.logical_type, physical_type)
            && *annotation != LogicalType::Unrecognized
            && annotated_type(annotation, storage).is_none()
        {
            let error = error!(Misuse, "{annotation} does not fit {storage}");
            return Err(self.0.point(position, error));
        }
        if self.0.eat("=") {
            node.id = Some(self.number()?);
        }
        match physical_type {
            Some(_) => self.0.expect(";")?,
            None => node.children = self.children(depth + 1)?,
        }
        Ok(node)
    }

    fn physical_type(&mut self) -> Result<PhysicalType> {
        let sized = self.0.eat("fixed_len_byte_array");
        if !sized && !self.0.eat("unknown") {
            return self.one_of(&PHYSICAL_TYPES, "a physical type or `group`");
        }
        match self.bracketed(Self::number)? {
            Some(width @ 1..) if sized => Ok(PhysicalType::FixedLenByteArray(width as usize)),
            Some(id) if !sized => Ok(PhysicalType::Unknown(id)),
            _ => Err(self.0.expected("a positive length in brackets before this")),
        }
    }

    fn annotation(&mut self) -> Result<LogicalType> {
        if let Ok(id) = self.one_of(&CONVERTED_NAMES, "") {
            let element = SchemaElement {
                converted_type: Some(ConvertedType(id)),
                ..SchemaElement::default()
            };
            return Ok(LogicalType::read(&element).unwrap_or(LogicalType::Unrecognized));
        }
        let unit = |parser: &mut Self| parser.one_of(&UNITS, "MILLIS, MICROS or NANOS");
        let boolean = |parser: &mut Self| parser.one_of(&BOOLEANS, "true or false");
        if self.0.eat("INTEGER") || self.0.eat("INT") {
            let (bits, signed) = self.pair(Self::number, boolean)?;
            Ok(LogicalType::Integer { bits, signed })
        } else if self.0.eat("DECIMAL") {
            let (precision, scale) = self.pair(Self::number, Self::number)?;
            Ok(LogicalType::Decimal { precision, scale })
        } else if self.0.eat("TIME") {
            let (unit, utc) = self.pair(unit, boolean)?;
            Ok(LogicalType::Time { unit, utc })
        } else if self.0.eat("TIMESTAMP") {
            let (unit, utc) = self.pair(unit, boolean)?;
            Ok(LogicalType::Timestamp { unit, utc })
        } else if self.0.eat("VARIANT") {
            Ok(LogicalType::Variant { version: self.bracketed(Self::number)? })
        } else if self.0.eat("GEOMETRY") {
            Ok(LogicalType::Geometry { crs: self.bracketed(Self::name)? })
        } else if self.0.eat("GEOGRAPHY") {
            let (crs, algorithm) = self.bracketed(Self::geography)?.unwrap_or_default();
            Ok(LogicalType::Geography { crs, algorithm })
        } else {
            self.one_of(&PLAIN_ANNOTATIONS, "a logical type")
        }
    }

    fn geography(&mut self) -> Result<(Option<String>, Option<EdgeAlgorithm>)> {
        let crs = if self.0.rest().starts_with(',') { None } else { Some(self.name()?) };
        if !self.0.eat(",") {
            return Ok((crs, None));
        }
        // An algorithm that `ALGORITHMS` does not name is written as a number.
        let id = self.one_of(&ALGORITHMS, "").or_else(|_| self.number())?;
        Ok((crs, Some(EdgeAlgorithm(id))))
    }

    /// Parses a name. Other tools print any name without quotes, so an unquoted name extends to the
    /// next space or delimiter.
    fn name(&mut self) -> Result<String> {
        if let Some(name) = self.0.quoted('"')? {
            return Ok(name);
        }
        match self.0.take_while(|c| !c.is_whitespace() && !"(){};=,".contains(c)) {
            "" => Err(self.0.expected("a name")),
            name => Ok(name.to_owned()),
        }
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        let before = self.0.clone();
        let digits = self.0.take_while(|c| c.is_ascii_digit() || c == '-');
        digits.parse().map_err(|_| before.expected("a whole number in range"))
    }

    fn one_of<T: Clone>(&mut self, table: &[(&str, T)], what: &str) -> Result<T> {
        for (word, meaning) in table {
            if self.0.eat(word) {
                return Ok(meaning.clone());
            }
        }
        Err(self.0.expected(what))
    }

    fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if !self.0.eat("(") {
            return Ok(None);
        }
        let value = inside(self)?;
        self.0.expect(")")?;
        Ok(Some(value))
    }

    fn pair<A, B>(
        &mut self,
        first: impl FnOnce(&mut Self) -> Result<A>,
        second: impl FnOnce(&mut Self) -> Result<B>,
    ) -> Result<(A, B)> {
        let pair = self.bracketed(|parser| {
            let first = first(parser)?;
            parser.0.expect(",")?;
            let second = second(parser)?;
            Ok((first, second))
        })?;
        pair.ok_or_else(|| self.0.expected("`(`"))
    }
}
