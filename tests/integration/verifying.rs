use marquetry::error::ErrorKind::Corrupt;
use marquetry::metadata::PARTITION_PREFIX_KEY;
use marquetry::types::Bytes;
use marquetry::write::{StatisticsLevel, WriteOptions};
use marquetry_format as format;
use marquetry_jobs::inspect::{inspect, verify, verify_prefix};

use crate::support::*;

fn sample() -> Bytes {
    write(
        &batch([("id", integers(0..100))]),
        WriteOptions::default()
            .sorted_by(["id"])
            .column("id", |id| id.page_rows(10).bloom_filter(0.01)),
    )
}

#[test]
fn every_false_claim_is_caught() {
    let caught = |words, change: &dyn Fn(&mut format::FileMetaData, &mut Vec<u8>)| {
        assert_fails(
            verify(&open(&tamper(&sample(), change)), |_| {}).pop().map_or(Ok(()), Err),
            Corrupt,
            words,
        );
    };
    let statistics = |words, change: fn(&mut format::Statistics)| {
        caught(words, &|footer, _| change(first_chunk(footer).statistics.as_mut().unwrap()))
    };
    statistics("gives the maximum as 98, but it is 99", |stored| {
        stored.max_value = Some(98i64.to_le_bytes().into())
    });
    statistics("gives the minimum as -1", |stored| {
        stored.min_value = Some((-1i64).to_le_bytes().into())
    });
    statistics("minimum above its maximum", |stored| {
        stored.min_value = Some(100i64.to_le_bytes().into())
    });
    statistics("counts 1 nulls", |stored| stored.null_count = Some(1));
    statistics("distinct", |stored| stored.distinct_count = Some(99));
    caught("the footer claims 7 rows", &|footer, _| footer.num_rows = 7);
    caught("counts 99 values", &|footer, _| first_chunk(footer).num_values = 99);
    caught("but its pages take", &|footer, _| first_chunk(footer).total_compressed_size += 1);
    caught("declared sort order", &|footer, _| {
        footer.row_groups[0].sorting_columns.as_mut().unwrap()[0].descending = true
    });
    caught("bloom filter lacks", &|footer, body| {
        body[first_chunk(footer).bloom_filter_offset.unwrap() as usize + 20..][..64].fill(0)
    });

    let bounds = |words, change: fn(&mut format::ColumnIndex)| {
        caught(words, &|footer, body| change_column_index(footer, body, 0, change));
    };
    bounds("page 3: the column index gives the minimum as 31", |index| {
        index.min_values[3] = 31i64.to_le_bytes().into()
    });
    bounds("all null", |index| index.null_pages[0] = true);
    bounds("not in the order", |index| index.boundary_order = format::BoundaryOrder::DESCENDING);
    let offsets = |words, change: fn(&mut format::OffsetIndex)| {
        caught(words, &|footer, body| change_offset_index(footer, body, 0, change));
    };
    offsets("exactly the rows", |index| index.page_locations[2].first_row_index += 1);
    offsets("puts the page at", |index| index.page_locations[2].compressed_page_size -= 1);
}

#[test]
fn the_prefix_is_proved_by_bounds_or_else_by_data() {
    let claiming = |values: [i64; 2], level| {
        let options = WriteOptions::default()
            .sorted_by(["id"])
            .all_columns(|column| column.statistics(level));
        Recorder::open(&tamper(&write(&batch([("id", integers(values))]), options), |footer, _| {
            footer.key_value_metadata = Some(vec![format::KeyValue {
                key: PARTITION_PREFIX_KEY.into(),
                value: Some("1".into()),
            }]);
        }))
    };
    for (level, reads) in [(StatisticsLevel::Chunk, 0), (StatisticsLevel::None, 1)] {
        let (file, recorder) = claiming([4, 4], level);
        verify_prefix(&file).unwrap();
        assert_eq!(recorder.reads().len(), reads);
        assert_fails(verify_prefix(&claiming([4, 5], level).0), Corrupt, "row group 0, column id");
    }
    assert_fails(
        verify_prefix(&claiming([4, 5], StatisticsLevel::Page).0),
        Corrupt,
        "(min 4, max 5)",
    );
}

#[test]
fn a_report_lists_the_first_and_last_pages() {
    let report = inspect(&open(&sample()), Some(3)).unwrap();
    let column = &report.row_groups[0].columns[0];
    let pages = Vec::from_iter(
        column.pages.iter().map(|page| (page.first_row, page.bounds.max.as_deref().unwrap())),
    );
    assert_eq!((column.num_pages, pages), (Some(10), vec![(0, "9"), (10, "19"), (90, "99")]));
    #[cfg(feature = "serde")]
    assert_eq!(report, serde_json::from_str(&serde_json::to_string(&report).unwrap()).unwrap());
}
