//! Carrying tables to a Ballista scheduler, and scans to its executors.

use std::sync::Arc;

use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, internal_datafusion_err, plan_datafusion_err};
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension, from_proto,
    to_proto,
};
use datafusion_proto::protobuf::{FileScanExecConf, PhysicalExprNode};
use prost::Message;

use crate::files::Footers;
use crate::listing::Listing;
use crate::scan::Scan;
use crate::source::Source;
use crate::{Expr, ParquetTable};

/// Ballista's own codecs, extended to [`ParquetTable`] and its scans. The client, the scheduler and
/// every executor need it as both their logical and their physical codec, as `examples/cluster.rs`
/// shows, and need the same version of it.
#[derive(Debug, Default)]
pub struct BallistaCodec {
    logical: BallistaLogicalExtensionCodec,
    physical: BallistaPhysicalExtensionCodec,
    encrypted: Option<Footers>,
}

impl BallistaCodec {
    /// One that opens [encrypted tables](ParquetTable::open_encrypted) with `decryption`. No key is
    /// ever sent, so the scheduler and each executor need their own. Whoever can send them a query
    /// can read what those keys open.
    ///
    /// # Errors
    ///
    /// If DataFusion cannot make a cache.
    #[cfg(feature = "encryption")]
    pub fn with_decryption(decryption: marquetry::encryption::Decryption) -> Result<Self> {
        Ok(Self { encrypted: Some(Footers::encrypted(decryption)?), ..Self::default() })
    }

    fn footers(&self, needs_keys: bool, context: &TaskContext) -> Result<Footers> {
        if !needs_keys {
            return Ok(Footers::of(&context.runtime_env()));
        }
        self.encrypted.clone().ok_or_else(|| {
            plan_datafusion_err!(
                "the table is encrypted: BallistaCodec::with_decryption takes keys"
            )
        })
    }
}

/// Starts our messages. No Protocol Buffers message starts with a zero, and since slices are
/// shared out by rules that a version may change, versions must not mix.
const MARK: &[u8] = concat!("\0marquetry ", env!("CARGO_PKG_VERSION"), "\0").as_bytes();

#[derive(Message)]
struct TableMessage {
    #[prost(string, tag = 1)]
    url: String,
    #[prost(string, optional, tag = 2)]
    glob: Option<String>,
    #[prost(string, repeated, tag = 3)]
    keys: Vec<String>,
    #[prost(bool, tag = 4)]
    is_encrypted: bool,
}

#[derive(Message)]
struct ScanMessage {
    #[prost(message, required, tag = 1)]
    files: FileScanExecConf,
    #[prost(message, repeated, tag = 2)]
    filters: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = 3)]
    hints: Vec<PhysicalExprNode>,
    #[prost(bool, tag = 4)]
    is_encrypted: bool,
}

fn encode(message: &impl Message, out: &mut Vec<u8>) -> Result<()> {
    out.extend([MARK, &message.encode_to_vec()].concat());
    Ok(())
}

/// `None` for a message that is not ours.
fn decode<T: Message + Default>(bytes: &[u8]) -> Result<Option<T>> {
    if bytes.first() != MARK.first() {
        return Ok(None);
    }
    let message = bytes
        .strip_prefix(MARK)
        .ok_or_else(|| internal_datafusion_err!("the cluster mixes versions of marquetry"))?;
    T::decode(message).map(Some).map_err(|error| DataFusionError::External(error.into()))
}

impl LogicalExtensionCodec for BallistaCodec {
    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(ParquetTable { table: listing, has_keys, .. }) = table.downcast_ref() else {
            return self.logical.try_encode_table_provider(name, table, out);
        };
        let url = &listing.table_paths()[0];
        let keys = &listing.options().table_partition_cols;
        let glob = url.get_glob().as_ref().map(ToString::to_string);
        let keys = keys.iter().map(|key| key.0.clone()).collect();
        encode(&TableMessage { url: url.to_string(), glob, keys, is_encrypted: *has_keys }, out)
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        let Some(TableMessage { url, glob, keys, is_encrypted }) = decode(bytes)? else {
            return self.logical.try_decode_table_provider(bytes, name, schema, context);
        };
        let url =
            glob.iter().try_fold(ListingTableUrl::parse(url)?, |url, glob| url.with_glob(glob))?;
        let stored = schema.fields().iter().filter(|field| !keys.contains(field.name()));
        let schema = Arc::new(Schema::new(Vec::from_iter(stored.cloned())));
        let listing = Listing::new(url, &context.runtime_env());
        let footers = self.footers(is_encrypted, context)?;
        Ok(Arc::new(ParquetTable::new(listing, schema, keys, footers)?))
    }

    fn try_encode(&self, node: &Extension, out: &mut Vec<u8>) -> Result<()> {
        self.logical.try_encode(node, out)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[LogicalPlan],
        context: &TaskContext,
    ) -> Result<Extension> {
        self.logical.try_decode(bytes, inputs, context)
    }

    fn try_encode_file_format(
        &self,
        out: &mut Vec<u8>,
        format: Arc<dyn FileFormatFactory>,
    ) -> Result<()> {
        self.logical.try_encode_file_format(out, format)
    }

    fn try_decode_file_format(
        &self,
        bytes: &[u8],
        context: &TaskContext,
    ) -> Result<Arc<dyn FileFormatFactory>> {
        self.logical.try_decode_file_format(bytes, context)
    }
}

impl PhysicalExtensionCodec for BallistaCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let ours = node
            .downcast_ref::<DataSourceExec>()
            .and_then(DataSourceExec::downcast_to_file_source::<Source>);
        let Some((scan, source)) = ours else {
            return self.physical.try_encode(node, out, converter);
        };
        let exprs = |exprs: &[Expr]| {
            exprs
                .iter()
                .map(|expr| converter.physical_expr_to_proto(expr, self))
                .collect::<Result<_>>()
        };
        // Dynamic filters stay behind, since nothing would update them.
        let message = ScanMessage {
            files: to_proto::serialize_file_scan_config(scan, self, converter)?,
            filters: exprs(&source.query.filters)?,
            hints: exprs(&source.query.hints)?,
            is_encrypted: source.query.footers.has_keys(),
        };
        encode(&message, out)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(ScanMessage { files, filters, hints, is_encrypted }) = decode(bytes)? else {
            return self.physical.try_decode(bytes, inputs, context, converter);
        };
        let schema = from_proto::parse_table_schema_from_proto(&files)?;
        let decoding = PhysicalPlanDecodeContext::new(context, self);
        let exprs = |exprs: &[PhysicalExprNode]| {
            exprs
                .iter()
                .map(|expr| {
                    converter.proto_to_physical_expr(expr, schema.table_schema(), &decoding)
                })
                .collect::<Result<_>>()
        };
        let mut source = Source::new(schema.clone(), self.footers(is_encrypted, context)?);
        source.query.filters = exprs(&filters)?;
        source.query.hints = exprs(&hints)?;
        let mut scan = from_proto::parse_protobuf_file_scan_config(
            &files,
            &decoding,
            converter,
            Arc::new(source),
        )?;
        // This keeps each slice in its own partition, so that a task can be tried again alone.
        scan.preserve_order = true;
        Ok(Scan::plan(scan))
    }
}
