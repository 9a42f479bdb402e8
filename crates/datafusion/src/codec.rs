//! Carrying tables to a Ballista scheduler, and scans and writes to its executors.

use std::collections::BTreeMap;
use std::sync::Arc;

use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, internal_datafusion_err, plan_datafusion_err};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::logical_plan::from_proto::parse_sorts;
use datafusion_proto::logical_plan::to_proto::serialize_sorts;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension, from_proto,
    to_proto,
};
use datafusion_proto::protobuf::{
    self, FileScanExecConf, PhysicalExprNode, PhysicalSortExprNode, SortExprNodeCollection,
};
use prost::Message;

use crate::ParquetTable;
use crate::casts::Coercion;
use crate::files::Footers;
use crate::format::Format;
use crate::listing::Listing;
use crate::options::Overrides;
use crate::scan::Scan;
use crate::session::Formats;
use crate::sink::{Job, Sink};
use crate::source::Source;
use crate::table::Shape;

/// Ballista's own codecs, extended to [`ParquetTable`], its scans and writes. The client, the scheduler and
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
        Ok(Self {
            encrypted: Some(Footers::encrypted(crate::crypto::Decryptor::Given(decryption))?),
            ..Self::default()
        })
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
    #[prost(message, required, tag = 5)]
    coercion: CoercionMessage,
    #[prost(message, required, tag = 6)]
    format: FormatMessage,
    #[prost(message, repeated, tag = 7)]
    orders: Vec<SortExprNodeCollection>,
}

#[derive(Message)]
struct FormatMessage {
    #[prost(btree_map = "string, string", tag = 1)]
    overrides: BTreeMap<String, String>,
}

impl FormatMessage {
    fn new(overrides: &Overrides) -> Result<Self> {
        if overrides.has_any_keys() {
            return Err(keys_stay_here());
        }
        Ok(Self { overrides: overrides.0.clone() })
    }
}

fn keys_stay_here() -> DataFusionError {
    plan_datafusion_err!(
        "format.crypto is never sent to a cluster, which reads encrypted tables through \
         BallistaCodec::with_decryption, and writes none"
    )
}

#[derive(Message)]
struct CoercionMessage {
    #[prost(bool, tag = 1)]
    casts: bool,
    #[prost(string, optional, tag = 2)]
    int96_zone: Option<String>,
}

impl From<&Coercion> for CoercionMessage {
    fn from(coercion: &Coercion) -> Self {
        Self { casts: coercion.casts, int96_zone: coercion.int96_zone.as_deref().map(Into::into) }
    }
}

impl From<CoercionMessage> for Coercion {
    fn from(message: CoercionMessage) -> Self {
        Self { casts: message.casts, int96_zone: message.int96_zone.map(Into::into) }
    }
}

/// A scan has no input, and a write has one.
#[derive(Message)]
struct SinkMessage {
    #[prost(message, required, tag = 1)]
    config: protobuf::FileSinkConfig,
    #[prost(message, required, tag = 2)]
    format: protobuf::ParquetFormat,
    #[prost(string, tag = 3)]
    id: String,
    #[prost(message, repeated, tag = 4)]
    order: Vec<PhysicalSortExprNode>,
}

#[derive(Message)]
struct ScanMessage {
    #[prost(message, required, tag = 1)]
    files: FileScanExecConf,
    #[prost(message, repeated, tag = 2)]
    filters: Vec<PhysicalExprNode>,
    #[prost(bool, tag = 3)]
    is_encrypted: bool,
    #[prost(message, required, tag = 4)]
    coercion: CoercionMessage,
    #[prost(bool, tag = 5)]
    keeps_stored_calendar: bool,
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
        let Some(ParquetTable { table: files, listing, format }) = table.downcast_ref() else {
            return self.logical.try_encode_table_provider(name, table, out);
        };
        let url = &listing.url;
        let options = files.options();
        let mut orders = Vec::new();
        for order in &options.file_sort_order {
            orders.push(SortExprNodeCollection { sort_expr_nodes: serialize_sorts(order, self)? });
        }
        let message = TableMessage {
            url: url.to_string(),
            glob: url.get_glob().as_ref().map(ToString::to_string),
            keys: options.table_partition_cols.iter().map(|(name, _)| name.clone()).collect(),
            is_encrypted: format.footers.has_keys(),
            coercion: (&format.coercion).into(),
            format: FormatMessage::new(&format.overrides)?,
            orders,
        };
        encode(&message, out)
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        let Some(TableMessage { url, glob, keys, is_encrypted, coercion, format, orders }) =
            decode(bytes)?
        else {
            return self.logical.try_decode_table_provider(bytes, name, schema, context);
        };
        let url =
            glob.iter().try_fold(ListingTableUrl::parse(url)?, |url, glob| url.with_glob(glob))?;
        let mut shape = Shape::declared(&schema, &keys)?;
        for order in &orders {
            shape.orders.push(parse_sorts(&order.sort_expr_nodes, context, self)?);
        }
        let overrides = Overrides(format.overrides);
        let mut footers = self.footers(is_encrypted, context)?;
        footers.keeps_stored_calendar = overrides.keeps_stored_calendar()?;
        let format = Format::new(footers, overrides, coercion.into());
        let listing = Listing::new(url, &context.runtime_env());
        Ok(Arc::new(ParquetTable::new(listing, shape, Arc::new(format))?))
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
        match format.downcast_ref() {
            Some(Formats(overrides)) => encode(&FormatMessage::new(overrides)?, out),
            None => self.logical.try_encode_file_format(out, format),
        }
    }

    fn try_decode_file_format(
        &self,
        bytes: &[u8],
        context: &TaskContext,
    ) -> Result<Arc<dyn FileFormatFactory>> {
        match decode(bytes)? {
            Some(FormatMessage { overrides }) => Ok(Arc::new(Formats(Overrides(overrides)))),
            None => self.logical.try_decode_file_format(bytes, context),
        }
    }
}

impl PhysicalExtensionCodec for BallistaCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if let Some(write) = node.downcast_ref::<DataSinkExec>()
            && let Some(Sink { job, .. }) = write.sink().downcast_ref()
        {
            // DataFusion's message has no place for them, so the files would be plain.
            if job.options.crypto != Default::default() {
                return Err(keys_stay_here());
            }
            let order = write.sort_order().iter().flatten().cloned().map(Into::into);
            let message = SinkMessage {
                config: (&job.config).try_into()?,
                format: protobuf::ParquetFormat { options: Some((&job.options).try_into()?) },
                id: job.id.clone(),
                order: to_proto::serialize_physical_sort_exprs(order, self, converter)?,
            };
            return encode(&message, out);
        }
        let ours = node
            .downcast_ref::<DataSourceExec>()
            .and_then(DataSourceExec::downcast_to_file_source::<Source>);
        let Some((scan, source)) = ours else {
            return self.physical.try_encode(node, out, converter);
        };
        let filters = source
            .query
            .filters
            .iter()
            .map(|filter| converter.physical_expr_to_proto(filter, self));
        // Dynamic filters and subqueries stay behind, since nothing would fill them in.
        let message = ScanMessage {
            files: to_proto::serialize_file_scan_config(scan, self, converter)?,
            filters: filters.collect::<Result<_>>()?,
            is_encrypted: source.query.footers.has_keys(),
            coercion: (&source.query.coercion).into(),
            keeps_stored_calendar: source.query.footers.keeps_stored_calendar,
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
        let decoding = PhysicalPlanDecodeContext::new(context, self);
        if let [input] = inputs
            && let Some(SinkMessage { config, format, id, order }) = decode(bytes)?
        {
            let sent = format.options.unwrap_or_default();
            let mut options = TableParquetOptions::try_from(&sent)?;
            // DataFusion encodes these, but does not decode them.
            let entries =
                sent.key_value_metadata.into_iter().map(|(key, value)| (key, Some(value)));
            options.key_value_metadata = entries.collect();
            let job = Job { config: (&config).try_into()?, options, id };
            let order = from_proto::parse_physical_sort_exprs(
                &order,
                &decoding,
                &input.schema(),
                converter,
            )?;
            return Sink::plan(
                job,
                input.clone(),
                LexRequirement::new(order.into_iter().map(Into::into)),
            );
        }
        let Some(ScanMessage { files, filters, is_encrypted, coercion, keeps_stored_calendar }) =
            decode(bytes)?
        else {
            return self.physical.try_decode(bytes, inputs, context, converter);
        };
        let schema = from_proto::parse_table_schema_from_proto(&files)?;
        let mut source =
            Source::new(schema.clone(), self.footers(is_encrypted, context)?, coercion.into());
        source.query.footers.keeps_stored_calendar = keeps_stored_calendar;
        for filter in &filters {
            source.query.filters.push(converter.proto_to_physical_expr(
                filter,
                schema.table_schema(),
                &decoding,
            )?);
        }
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
