use marquetry::statistics::Statistics;
use marquetry::write::WriteOptions;
use marquetry::{Column, ParquetFile};
use marquetry_format as format;

use crate::filters::compare;
use crate::model::{Datum, tables};
use crate::support::*;

fn of_first(file: &ParquetFile) -> Statistics {
    Statistics::of_row_groups(file.metadata(), &file.schema().fields()[0]).unwrap()
}

#[test]
fn bounds_and_counts_are_those_of_the_data() {
    let mut exact_bounds = 0;
    for table in tables(150).filter(|table| !table.schema.fields()[0].data_type().is_nested()) {
        let (file, data_type) = (open(&table.bytes), table.schema.fields()[0].data_type());
        let statistics = of_first(&file);
        for group in file.metadata().row_groups() {
            let (index, rows) = (
                group.index(),
                &table.rows[group.first_row() as usize..][..group.num_rows() as usize],
            );
            let values = Vec::from_iter(rows.iter().filter_map(|row| row.part(0).bytes()));
            let count = |counts: &Column| {
                counts.iter::<u64>().unwrap().nth(index).unwrap().map(|count| count as usize)
            };
            assert!(
                count(statistics.null_count())
                    .is_none_or(|nulls| nulls == rows.len() - values.len())
            );
            let mut numbers = values.clone();
            numbers.sort_by(|a, b| compare(data_type, a, b));
            numbers.truncate(values.len() - count(statistics.nan_count()).unwrap_or(0));
            let sides = [
                (statistics.min_value(), statistics.is_min_exact(), numbers.first(), 1),
                (statistics.max_value(), statistics.is_max_exact(), numbers.last(), -1),
            ];
            for (bound, is_exact, actual, sign) in sides {
                let Datum::Leaf(bound) = Datum::at(bound, index) else { continue };
                let gap = compare(data_type, actual.unwrap(), &bound) as i8 * sign;
                let is_exact = is_exact.iter::<bool>().unwrap().nth(index) == Some(Some(true));
                assert!(gap == 0 || gap > 0 && !is_exact);
                exact_bounds += usize::from(is_exact);
            }
        }
    }
    assert!(exact_bounds > 100);
}

#[test]
fn nested_fields_and_pages_give_the_same_shape() {
    let file = ParquetFile::open("testdata/trips.parquet").unwrap();
    let stops =
        Statistics::of_row_groups(file.metadata(), file.schema().field("stops").unwrap()).unwrap();
    assert_eq!(stops.min_value().data_type(), file.schema().field("stops").unwrap().data_type());
    assert_eq!(stops.max_value().value(0).to_string(), "[{city: Turin, minutes: 18}]");
    assert_eq!(stops.null_count().value(0).to_string(), "[{city: 2, minutes: 2}]");

    let values = Column::from_options([Some(3), Some(1), None, None, Some(9), None]).unwrap();
    let file = open(&write(
        &batch([("x", values)]),
        WriteOptions::default().all_columns(|column| column.page_rows(2)),
    ));
    let pages = file
        .column_index(&file.metadata().row_group(0).unwrap().column(0).unwrap())
        .unwrap()
        .unwrap()
        .statistics();
    assert_eq!(*pages.min_value(), Column::from_options([Some(1), None, Some(9)]).unwrap());
    assert_eq!(pages.null_count().values::<u64>().unwrap(), [0, 2, 1]);
}

#[test]
fn suspect_bounds_arrive_as_unknown() {
    fn stored(footer: &mut format::FileMetaData) -> &mut format::Statistics {
        first_chunk(footer).statistics.as_mut().unwrap()
    }
    type Change = fn(&mut format::FileMetaData);
    let changes: [(Column, Change); 6] = [
        (integers([1, 2]), |footer| footer.column_orders = None),
        (integers([1, 2]), |footer| stored(footer).min_value = Some(3i64.to_le_bytes().into())),
        (integers([1, 2]), |footer| stored(footer).min_value = Some(vec![1])),
        (vec![1.0, 2.0].into(), |footer| {
            stored(footer).max_value = Some(f64::NAN.to_le_bytes().into())
        }),
        (strings(["a", "é"]), |footer| stored(footer).min_value = Some(vec![b'a', 0xc3])),
        (strings(["a", "é"]), |footer| {
            *stored(footer) = format::Statistics {
                min: Some("é".into()),
                max: Some("é".into()),
                ..Default::default()
            }
        }),
    ];
    for (values, change) in changes {
        let file =
            open(&tamper(&write(&batch([("x", values)]), WriteOptions::default()), |footer, _| {
                change(footer)
            }));
        let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
        assert_eq!(of_first(&file).min_value().null_count(), 1);
        assert!(
            chunk.raw_statistics().min_value.or(chunk.raw_statistics().deprecated_min).is_some()
        );
    }
}

#[test]
fn written_bounds_follow_the_rules_for_zeros_nans_and_long_text() {
    let raw = |values: Column, total_order| {
        let file = open(&write(
            &batch([("x", values)]),
            WriteOptions::default().all_columns(|column| column.total_order(total_order)),
        ));
        let chunk = file.metadata().row_group(0).unwrap().column(0).unwrap();
        let raw = chunk.raw_statistics();
        (
            raw.min_value.map(Vec::from).zip(raw.max_value.map(Vec::from)),
            raw.nan_count,
            chunk.column_index_range().is_some(),
        )
    };
    let pair = |min: f32, max: f32| Some((min.to_le_bytes().into(), max.to_le_bytes().into()));
    assert_eq!(raw(vec![0f32].into(), false), (pair(-0.0, 0.0), Some(0), true));
    // Readers that ignore the count of NaNs would rule the NaN out by the bounds.
    assert_eq!(raw(vec![0f32, f32::NAN].into(), false), (None, Some(1), false));
    assert_eq!(raw(vec![0f32, f32::NAN].into(), true), (pair(0.0, 0.0), Some(1), true));
    assert_eq!(raw(vec![f32::NAN].into(), false), (None, Some(1), false));
    assert_eq!(
        raw(vec![f32::NAN, -f32::NAN].into(), true),
        (pair(-f32::NAN, f32::NAN), Some(2), true)
    );
    let expected = (format!("a{}", "é".repeat(31)).into(), format!("a{}ê", "é".repeat(30)).into());
    assert_eq!(
        raw(strings([&*format!("a{}", "é".repeat(50))]), false),
        (Some(expected), None, true)
    );
}

#[test]
fn extremes_are_the_first_least_and_the_last_greatest_slot_in_every_layout() {
    let columns = [
        Column::from(vec![0i32, -7, 9, -7, 9, 1]),
        Column::from(vec![5u8, 1, 200, 1, 200, 7]),
        Column::from(vec![1.0, 0.0, f64::NAN, -0.0, -f64::NAN, f64::INFINITY]),
        Column::from_values(["a\0", "a", "zzzzz", "a", "zzzzz", "zz"]).unwrap(),
        Column::from_options([None, Some("a"), Some("b"), Some("a"), Some("b"), None]).unwrap(),
        Column::from_options([None, Some(1i64), Some(2), Some(1), Some(2), None]).unwrap(),
    ];
    for column in columns {
        for layout in LAYOUTS {
            let column = column.clone().with_layout(layout).unwrap();
            assert_eq!(column.extremes(), Some([1, 4]), "{column:?}");
            assert_eq!(column.slice(0..0).unwrap().extremes(), None);
        }
    }
}
