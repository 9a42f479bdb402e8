//! Typed rows with conversions, the standard library's types, and attributes that reshape a struct.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use marquetry::Record;
use marquetry::error::ErrorKind::{Misuse, Unsupported};
use marquetry::record::{Conversion, ConversionError};
use marquetry::schema::{DataType, TimeUnit};

use crate::support::*;

struct AsText;

impl Conversion<Ipv4Addr> for AsText {
    type Stored = String;

    fn store(address: &Ipv4Addr) -> Result<String, ConversionError> {
        Ok(address.to_string())
    }

    fn load(text: String) -> Result<Ipv4Addr, ConversionError> {
        Ok(text.parse()?)
    }
}

#[derive(Record, Debug, PartialEq)]
#[parquet(with = Self)]
enum Answer {
    Code(u8),
    Silence,
}

impl Conversion<Self> for Answer {
    type Stored = Option<u8>;

    fn store(answer: &Self) -> Result<Option<u8>, ConversionError> {
        Ok(if let Self::Code(code) = answer { Some(*code) } else { None })
    }

    fn load(code: Option<u8>) -> Result<Self, ConversionError> {
        Ok(code.map_or(Self::Silence, Self::Code))
    }
}

#[derive(Record, Debug, PartialEq)]
#[parquet(rename_all = "camelCase")]
struct Peer {
    #[parquet(with = AsText, default = Ipv4Addr::UNSPECIFIED)]
    remote_address: Ipv4Addr,
}

#[derive(Record, Debug, PartialEq)]
struct Request {
    answers: Vec<Answer>,
    #[parquet(flatten)]
    peer: Peer,
    took: Option<Duration>,
    ports: BTreeSet<u16>,
    names: Arc<HashSet<String>>,
    total: Box<i128>,
    #[parquet(id = 1, element_ids = [2, 3, 4])]
    hops: BTreeMap<i32, Vec<i32>>,
}

#[test]
fn they_are_stored_as_plain_values_and_come_back() {
    let mut requests = [Request {
        answers: vec![Answer::Code(7), Answer::Silence],
        peer: Peer { remote_address: Ipv4Addr::LOCALHOST },
        took: Some(Duration::new(3, 4)),
        ports: [443, 80].into(),
        names: Arc::new(["a".into()].into()),
        total: Box::new(-(10i128.pow(20))),
        hops: BTreeMap::new(),
    }];
    let stored = Request::to_batch(&requests).unwrap();
    assert_eq!(
        stored.rows().next().unwrap().to_string(),
        "{answers: [7, null], remoteAddress: 127.0.0.1, took: {secs: 3, nanos: 4}, \
         ports: [80, 443], names: [a], total: -100000000000000000000, hops: []}"
    );
    let file = open(&write(&stored, Default::default()));
    assert_eq!(file.scan().records::<Request>().unwrap().into_vec().unwrap(), requests);
    let names = (1..=4).map(|id| file.schema().field_by_id(id).unwrap().name());
    assert_eq!(Vec::from_iter(names), ["hops", "key", "value", "element"]);
    *requests[0].total = i128::MAX;
    assert_fails(Request::to_batch(&requests), Misuse, "total");

    let bad = batch([("remoteAddress", strings(["1.1.1.1", "one"]))]);
    assert_fails(Peer::from_batch(&bad), Unsupported, "row 1: invalid IPv4");
    let none = Peer::from_batch(&batch([("id", integers([1]))])).unwrap();
    assert_eq!(none[0].remote_address, Ipv4Addr::UNSPECIFIED);
}

#[test]
fn flattening_cannot_repeat_a_name() {
    #[derive(Record)]
    struct Both {
        #[parquet(flatten)]
        from: Peer,
        #[parquet(flatten)]
        to: Peer,
    }
    assert_fails(Both::schema(), Misuse, "two fields are called \"remoteAddress\"");
}

#[test]
fn times_are_cut_only_when_asked() {
    #[derive(Record)]
    struct Cut {
        #[parquet(unit = "millis", truncate)]
        at: Option<SystemTime>,
    }
    #[derive(Record, Debug, PartialEq)]
    struct Exact {
        #[parquet(unit = "millis")]
        at: SystemTime,
    }
    #[derive(Record, Debug, PartialEq)]
    struct Counted {
        #[parquet(timestamp, unit = "micros")]
        at: Option<i64>,
    }
    let before_1970 = |micros| SystemTime::UNIX_EPOCH - Duration::from_micros(micros);
    assert_fails(Exact::to_batch(&[Exact { at: before_1970(1500) }]), Misuse, "does not fit");
    let cut = Cut::to_batch(&[Cut { at: Some(before_1970(1500)) }]).unwrap();
    assert_eq!(cut.columns()[0].values::<i64>().unwrap(), [-2]);
    assert_eq!(Exact::from_batch(&cut).unwrap(), [Exact { at: before_1970(2000) }]);
    assert_eq!(Counted::from_batch(&cut).unwrap(), [Counted { at: Some(-2000) }]);

    let counted = Counted::to_batch(&[Counted { at: Some(5) }]).unwrap();
    let column = &counted.columns()[0];
    assert_eq!(*column.data_type(), DataType::Timestamp { unit: TimeUnit::Micros, utc: true });
    assert_eq!(column.values::<i64>().unwrap(), [5]);
}
