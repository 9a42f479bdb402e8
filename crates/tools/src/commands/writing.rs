//! The subcommands that write a file.

use std::path::Path;

use marquetry::ParquetFile;
use marquetry::merge::{Concat, Merge, Rewrite};
use marquetry::schema::Schema;
use marquetry::write::{
    AtomicFile, FileWriter, PageVersion, SortKey, StatisticsLevel, WriteOptions,
};

use super::hints;
use crate::arguments::{self, Files, split_list};
use crate::failure::{Failure, Outcome};
use crate::input;
use crate::output::progress;

const BLOOM_FILTER_RATE: f64 = 0.01;

/// The files, and how many rows they hold.
fn open(files: &Files) -> Outcome<(Vec<ParquetFile>, u64)> {
    let files: Vec<_> =
        input::list(files)?.iter().map(input::Input::open).collect::<Result<_, _>>()?;
    let rows =
        files.iter().fold(0u64, |rows, file| rows.saturating_add(file.metadata().num_rows()));
    Ok((files, rows))
}

fn options(settings: &arguments::Rewrite, threads: usize) -> Outcome<WriteOptions> {
    let mut options = WriteOptions::default()
        .threads(threads)
        .compression(settings.compression)
        .all_columns(|column| {
            let column = settings
                .compression_level
                .into_iter()
                .fold(column, |column, level| column.compression_level(level));
            (settings
                .page_rows
                .into_iter()
                .fold(column, |column, rows| column.page_rows(rows.get())))
            .page_version(if settings.page_version == 1 {
                PageVersion::V1
            } else {
                PageVersion::V2
            })
            .dictionary(!settings.no_dictionary)
            .smallest_encoding(settings.smallest)
            .statistics(if settings.no_page_index {
                StatisticsLevel::Chunk
            } else {
                StatisticsLevel::Page
            })
        });
    for path in settings.bloom_filter.iter().flat_map(|list| split_list(list)) {
        options = options.column(path, |column| column.bloom_filter(BLOOM_FILTER_RATE));
    }
    if let Some(list) = &settings.sorted_by {
        options = options
            .sorted_by(split_list(list).map(str::parse).collect::<Result<Vec<SortKey>, _>>()?);
    }
    options = settings
        .row_group_rows
        .into_iter()
        .fold(options, |options, rows| options.row_group_rows(rows.get() as u64));
    Ok(settings.prefix_len.into_iter().fold(options, WriteOptions::partition_prefix))
}

/// Once the options are accepted, whatever is refused is the input's fault and not the call's.
fn write(
    path: &Path,
    schema: &Schema,
    options: WriteOptions,
    rows: u64,
    run: impl FnOnce(&mut FileWriter<AtomicFile>, &dyn Fn(u64)) -> marquetry::Result<()>,
) -> Outcome {
    let (mut writer, bar) = (FileWriter::create(path, schema, options)?, progress(rows));
    run(&mut writer, &|rows| bar.inc(rows))
        .and_then(|()| writer.finish())
        .map(drop)
        .map_err(Failure::file)
}

pub fn rewrite(settings: &arguments::Rewrite, threads: usize) -> Outcome {
    let (options, (files, rows)) = (options(settings, threads)?, open(&settings.files)?);
    let is_sorted = files
        .iter()
        .flat_map(|file| file.metadata().row_groups())
        .all(|group| !group.sorting_columns().is_empty());
    let keeps_claims =
        is_sorted && settings.row_group_rows.is_none() && settings.sorted_by.is_none();
    let options = hints::carry_over(&files, true, options)?;
    let job = Rewrite::new(files).map_err(Failure::file)?.keep_row_groups(keeps_claims);
    write(&settings.output, job.schema(), job.options(options)?, rows, |writer, progress| {
        job.run(writer, progress)
    })
}

pub fn merge(settings: &arguments::Rewrite, by_size: bool, threads: usize) -> Outcome {
    let (options, (files, rows)) = (options(settings, threads)?, open(&settings.files)?);
    let options = hints::carry_over(&files, true, options)?;
    let job = Merge::new(files).map_err(Failure::file)?.cut_by_size_alone(by_size);
    write(&settings.output, job.schema(), job.options(options)?, rows, |writer, progress| {
        job.run(writer, progress)
    })
}

pub fn concat(files: &Files, output: &Path) -> Outcome {
    let (files, rows) = open(files)?;
    let options = hints::carry_over(&files, false, WriteOptions::default().threads(1))?;
    let job = Concat::new(files).map_err(Failure::file)?;
    write(output, job.schema(), job.options(options)?, rows, |writer, progress| {
        job.run(writer, progress)
    })
}
