//! Indexes, counts and sizes that are wrong change no answer and fail no read.

use marquetry::error::ErrorKind::Corrupt;
use marquetry::error::Remedy;
use marquetry::prune::{Context, PageIndexPruner, Pruner, Step};
use marquetry::scan::{Order, Scan};
use marquetry::selection::AccessPlan;
use marquetry::types::Bytes;
use marquetry::write::WriteOptions;
use marquetry::{Batch, Column, OpenOptions, ParquetFile, col};
use marquetry_format as format;
use marquetry_jobs::merge::Concat;

use crate::model::Datum;
use crate::support::*;

const ROWS: i64 = 100;
const ID: usize = 0;
const WORD: usize = 1;
const LIST: usize = 2;

/// Half the words and some lists are null. The first page's lists are longer than the others.
fn table() -> Batch {
    let words =
        (0..ROWS).map(|id| (id % 2 == 0).then_some(["north", "south", "west"][id as usize % 3]));
    let mut offsets = vec![0];
    for id in 0..ROWS {
        offsets.push(offsets[id as usize] + if id < 3 { 2 } else { i32::from(id < 80) });
    }
    let items = integers(0..offsets[ROWS as usize].into());
    let lists = Column::from_lists(offsets, items, Some((0..ROWS).map(|id| id < 80).collect()));
    batch([
        ("id", integers(0..ROWS)),
        ("word", Column::from_options(words).unwrap()),
        ("list", lists.unwrap()),
    ])
}

fn sample() -> Bytes {
    write(&table(), WriteOptions::default().all_columns(|column| column.page_rows(20)))
}

fn details(footer: &mut format::FileMetaData, leaf: usize) -> &mut format::ColumnMetaData {
    footer.row_groups[0].columns[leaf].meta_data.as_mut().unwrap()
}

/// The same scan from a blocking source and, where that is built in, from an async one.
fn check(bytes: &Bytes, query: impl Fn(Scan) -> Scan, expected: &[Datum], case: &str) {
    assert!(try_rows(query(open(bytes).scan())).expect(case) == expected, "{case}");
    #[cfg(feature = "async")]
    futures_executor::block_on(async {
        use futures_util::TryStreamExt;
        let file = OpenOptions::default().open_async(Recorder::open(bytes).1).await.unwrap();
        let stream = query(file.scan()).stream().await.expect(case);
        let batches: Vec<Batch> = stream.try_collect().await.expect(case);
        assert!(batches.iter().flat_map(Datum::rows).eq(expected.iter().cloned()), "{case}");
    });
}

fn reads_right(bytes: &Bytes, case: &str) {
    let all = Datum::rows(&table());
    let reversed = Vec::from_iter(all.iter().rev().cloned());
    check(bytes, |scan| scan, &all, case);
    check(bytes, |scan| scan.morsel_rows(30).batch_size(7), &all, case);
    check(bytes, |scan| scan.limit(45), &all[..45], case);
    check(bytes, |scan| scan.order(Order::Reverse).limit(70), &reversed[..70], case);
    for id in [0, 19, 20, 40, 41, 99] {
        check(bytes, |scan| scan.filter(col("id").eq(id)), &all[id..=id], case);
    }
    check(bytes, |scan| scan.filter(col("id").gt(39)).morsel_rows(20), &all[40..], case);
    check(bytes, |scan| scan.filter(col("id").lt(40)).morsel_rows(20), &all[..40], case);
    let picked = [99, 5, 60].map(|id| all[id].clone());
    let take = |scan: Scan| scan.take([99, 5, 60]).filter(col("id").ge(0)).morsel_bytes(1);
    check(bytes, take, &picked, case);
    let around = [&all[5..6], &all[40..41]].concat();
    check(
        bytes,
        |scan| scan.filter(col("id").eq(5).or(col("id").eq(40))).batch_size(1),
        &around,
        case,
    );
    let nulls = Vec::from_iter(all.iter().skip(1).step_by(2).cloned());
    check(bytes, |scan| scan.filter(col("word").is_null()), &nulls, case);
    let words = Vec::from_iter(all.iter().step_by(2).cloned());
    check(bytes, |scan| scan.filter(!col("word").is_null()), &words, case);
    marquetry_jobs::inspect::inspect(&open(bytes), None).expect(case);
}

fn is_set_aside(bytes: &Bytes, case: &str) {
    reads_right(bytes, case);
    assert!(!marquetry_jobs::inspect::verify(&open(bytes), |_| {}).is_empty(), "{case} verifies");
    let copy =
        output_of!(Concat::new(vec![open(bytes)]).unwrap(), WriteOptions::default()).unwrap();
    reads_right(&copy.source().read_range(0..copy.size()).unwrap(), case);
}

#[test]
fn a_bad_offset_index_is_set_aside() {
    type Change = fn(&mut Vec<format::PageLocation>);
    let changes: [(&str, Change); 7] = [
        ("sizes without headers", |pages| {
            pages.iter_mut().for_each(|page| page.compressed_page_size -= 9)
        }),
        ("every page at row 0", |pages| pages.iter_mut().for_each(|page| page.first_row_index = 0)),
        ("a page starts a row late", |pages| pages[2].first_row_index += 1),
        ("a page starts a row early", |pages| pages[2].first_row_index -= 1),
        ("a page is missing", |pages| _ = pages.remove(1)),
        ("a page is misplaced", |pages| {
            pages[1].compressed_page_size += 3;
            pages[2].offset += 3;
            pages[2].compressed_page_size -= 3;
        }),
        ("no pages", Vec::clear),
    ];
    for (case, change) in changes {
        for leaf in [ID, WORD, LIST] {
            let bytes = tamper(&sample(), |footer, body| {
                change_offset_index(footer, body, leaf, |index| change(&mut index.page_locations));
            });
            is_set_aside(&bytes, &format!("{case} in leaf {leaf}"));
        }
    }
    let astray = tamper(&sample(), |footer, _| {
        footer.row_groups[0].columns[ID].offset_index_offset = Some(1 << 40);
        footer.row_groups[0].columns[WORD].column_index_offset = Some(4);
    });
    is_set_aside(&astray, "indexes that are not there");
}

#[test]
fn a_renamed_pruner_does_not_get_an_index_that_proved_false() {
    struct Renamed;
    impl Pruner for Renamed {
        fn name(&self) -> &str {
            "renamed"
        }

        fn prune(&self, context: &Context<'_>, plan: &AccessPlan) -> marquetry::Result<Step> {
            PageIndexPruner.prune(context, plan)
        }
    }
    let late = tamper(&sample(), |footer, body| {
        change_offset_index(footer, body, ID, |index| index.page_locations[2].first_row_index += 1);
    });
    let query = |scan: Scan| scan.pruners([]).add_pruner(Renamed).filter(col("id").eq(40));
    check(&late, query, &Datum::rows(&table())[40..=40], "a page starts a row late");
}

#[test]
fn the_offsets_of_a_writer_that_counts_values_as_rows_are_not_used() {
    let bytes = tamper(&sample(), |footer, body| {
        footer.created_by = Some("parquet-go version latest".into());
        change_offset_index(footer, body, LIST, |index| {
            index.page_locations[1..].iter_mut().for_each(|page| page.first_row_index += 3);
        });
    });
    check(&bytes, |scan| scan.filter(col("id").eq(30)), &Datum::rows(&table())[30..31], "one list");
    is_set_aside(&bytes, "parquet-go");
}

#[test]
fn rows_that_a_false_index_may_have_pruned_between_two_morsels_are_an_error() {
    let bytes = tamper(&sample(), |footer, body| {
        change_offset_index(footer, body, ID, |index| index.page_locations[2].first_row_index += 1);
    });
    let filter = || col("id").lt(5).or(col("id").gt(39));
    let query = |file: ParquetFile| file.scan().filter(filter()).morsel_rows(20);
    assert_eq!(try_rows(query(open(&bytes))).unwrap_err().remedy(), Some(Remedy::IgnorePageIndex));
    let without = OpenOptions::default().use_page_index(false).open_source(bytes).unwrap();
    assert!(ids(query(without)).into_iter().eq((0..5).chain(40..ROWS)));
}

#[test]
fn a_bad_column_index_is_set_aside() {
    type Change = fn(&mut format::ColumnIndex);
    let changes: [(&str, usize, Change); 6] = [
        ("an entry for the dictionary", ID, |index| {
            index.null_pages.insert(0, false);
            index.min_values.insert(0, index.min_values[0].clone());
            index.max_values.insert(0, index.max_values[4].clone());
            index.null_counts = None;
        }),
        ("no null_pages", ID, |index| index.null_pages.clear()),
        ("bounds that miss the chunk's", ID, |index| {
            index.max_values[4] = 90i64.to_le_bytes().into()
        }),
        ("a null page in a chunk without nulls", ID, |index| {
            index.null_pages[1] = true;
            index.null_counts = None;
        }),
        ("fewer nulls than the chunk's", WORD, |index| index.null_counts = Some(vec![0; 5])),
        ("a null page with more rows than nulls", WORD, |index| index.null_pages[1] = true),
    ];
    for (case, leaf, change) in changes {
        is_set_aside(
            &tamper(&sample(), |footer, body| change_column_index(footer, body, leaf, change)),
            case,
        );
    }
}

#[test]
fn a_count_or_size_that_can_lose_no_row_is_tolerated() {
    type Change = fn(&mut format::FileMetaData);
    let changes: [(&str, Change); 9] = [
        ("a stale count of rows", |footer| footer.num_rows = 4),
        ("a count without nulls", |footer| {
            details(footer, WORD).num_values = 50;
            details(footer, WORD).statistics =
                Some(format::Statistics { null_count: Some(50), ..Default::default() });
        }),
        ("a list's count without nulls", |footer| details(footer, LIST).num_values = 83),
        ("a count that is too high", |footer| details(footer, WORD).num_values = 150),
        ("a null count that its histogram denies", |footer| {
            details(footer, WORD).statistics.as_mut().unwrap().null_count = Some(0);
        }),
        ("a size without the dictionary", |footer| {
            let word = details(footer, WORD);
            word.total_compressed_size -=
                word.data_page_offset - word.dictionary_page_offset.unwrap();
        }),
        ("a size of one byte", |footer| details(footer, LIST).total_compressed_size = 1),
        ("a size that reaches the next chunk", |footer| {
            details(footer, ID).total_compressed_size += 200
        }),
        ("a size beyond the file", |footer| details(footer, LIST).total_compressed_size = 1 << 40),
    ];
    for (case, change) in changes {
        is_set_aside(&tamper(&sample(), |footer, _| change(footer)), case);
    }
}

#[test]
fn a_count_that_may_hide_rows_is_refused() {
    let lost = tamper(&sample(), |footer, _| footer.num_rows = 200);
    assert_eq!(ParquetFile::new(lost.clone()).unwrap_err().remedy(), Some(Remedy::IgnoreRowCount));
    let file = OpenOptions::default().check_row_count(false).open_source(lost).unwrap();
    assert!(ids(file.scan()).into_iter().eq(0..ROWS));

    // The list has enough values for this count, but it is no witness.
    let invented = tamper(&sample(), |footer, _| footer.row_groups[0].num_rows = 101);
    assert_fails(ParquetFile::new(invented), Corrupt, "100 values for 101 rows");

    // Both counts of rows end at a page, and only the chunks know better.
    let short = open(&tamper(&sample(), |footer, _| {
        footer.num_rows = 80;
        footer.row_groups[0].num_rows = 80;
    }));
    for column in ["id", "word", "list"] {
        assert_fails(
            try_rows(short.scan().columns([column])),
            Corrupt,
            "more than the row group's 80",
        );
    }
    // The next chunk's pages must not make up for what is lacking.
    let long = open(&tamper(&sample(), |footer, _| {
        footer.num_rows = 120;
        footer.row_groups[0].num_rows = 120;
    }));
    assert_fails(try_rows(long.scan().columns(["id"])), Corrupt, "20 values short");
}
