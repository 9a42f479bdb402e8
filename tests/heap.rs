//! What is allocated. The allocator counts for the whole process, so the tests take turns.

use std::sync::Mutex;

use marquetry::error::ErrorKind;
use marquetry::schema::Schema;
use marquetry::types::Bytes;
use marquetry::write::{FileWriter, WriteOptions};
use marquetry::{Batch, Column, ParquetFile};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn a_writer_copies_small_slices_and_knows_what_it_holds() {
    let _turn = TURN.lock();
    let columns: [fn(i64) -> Column; 2] = [
        |start| Vec::from_iter(start..start + (1 << 17)).into(),
        |start| Column::from_values(vec![&*format!("{start:0>4096}"); 256]).unwrap(),
    ];
    for column in columns {
        let batch = |number: i64| Batch::from_columns([("x", column(number << 17))]).unwrap();
        let schema = Schema::new(batch(0).fields().to_vec()).unwrap();
        let before = HEAP.current_usage();
        let mut writer =
            FileWriter::new(std::io::sink(), &schema, WriteOptions::default().threads(1)).unwrap();
        for number in 0..600 {
            writer.write(&batch(number).slice(0..10).unwrap()).unwrap();
        }
        let held = HEAP.current_usage() - before;
        let said = writer.memory_size();
        assert!(held < 32 << 20 && said.abs_diff(held) < held / 3, "{said} of {held}");
    }
}

/// A file whose footer has `start`, and then a list of ten million of one element.
fn with_long_list(start: &[u8], element_type: u8, element: &[u8]) -> Bytes {
    let header = [0xf0 | element_type, 0x80, 0xad, 0xe2, 0x04];
    let footer = [start, &header, &element.repeat(10_000_000), &[0; 8]].concat();
    [b"PAR1", &*footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat().into()
}

#[test]
fn a_long_list_in_a_footer_is_refused_before_it_is_read() {
    let _turn = TURN.lock();
    const STRUCT: u8 = 12;
    for (start, element, limit) in [
        // The schema's elements, each with an empty name.
        (&[0x29][..], &[0x48, 0, 0][..], "schema_width"),
        // The row groups, the key-value metadata and the column orders.
        (&[0x49], &[0x19, 0x0c, 0x16, 0, 0x16, 0, 0], "footer_bytes"),
        (&[0x59], &[0x18, 0, 0], "footer_bytes"),
        (&[0x79], &[0x1c, 0, 0], "footer_bytes"),
        // A row group's chunks, each of them empty.
        (&[0x49, 0x1c, 0x19], &[0], "footer_bytes"),
    ] {
        let bytes = with_long_list(start, STRUCT, element);
        HEAP.reset_peak_usage();
        let error = ParquetFile::new(bytes.clone()).unwrap_err();
        let allocated = HEAP.peak_usage() - HEAP.current_usage();
        assert!(allocated < 1 << 20, "{allocated} bytes for {start:x?}: {error}");
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(limit), "{error}");
    }
}

#[test]
fn a_batch_of_many_pieces_reserves_room_for_its_rows_once() {
    let _turn = TURN.lock();
    let text = "x".repeat(1000);
    let column = Column::from_values(vec![&*text; 8000]).unwrap();
    let batch = Batch::from_columns([("text", column)]).unwrap();
    let schema = Schema::new(batch.fields().to_vec()).unwrap();
    let options =
        WriteOptions::default().all_columns(|column| column.dictionary(false).page_rows(70));
    let mut bytes = Vec::new();
    let mut writer = FileWriter::new(&mut bytes, &schema, options).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
    let file = ParquetFile::new(Bytes::from(bytes)).unwrap();

    // Every other page is partly selected, and so starts a new piece.
    let scan = file.scan().threads(1).take((0..8000).filter(|row| row % 140 != 0));
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let batches = scan.layout(marquetry::column::Layout::Offsets).batches().unwrap();
    assert_eq!(batches.map(|batch| batch.unwrap().len()).sum::<usize>(), 8000 - 58);
    let allocated = HEAP.peak_usage() - before;
    assert!(allocated < 8 * 8000 * text.len(), "{allocated} bytes");
}
