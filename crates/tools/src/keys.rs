//! The JSON file of `--keys` and `--encrypt-with`. No message quotes it: a key may stand anywhere in
//! one that is malformed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use json_event_parser::{JsonEvent, SliceJsonParser};
use marquetry::encryption::{AesKey, Algorithm, Decryption, Encryption, KeyRequest, KeySource};
use marquetry::schema::ColumnPath;
use marquetry_kms::{KeyMaker, KeyMaterial, KeyUnwrapper, LocalKeyService};
use serde_json::{Map, Value as Json};
use zeroize::{Zeroize, Zeroizing};

use crate::failure::{Failure, Outcome};
use crate::hive::is_same_name;
use crate::remote;

const MEMBERS: [&str; 9] = [
    "keys",
    "wrap_keys",
    "footer",
    "aad_prefix",
    "columns",
    "plain",
    "all_columns",
    "algorithm",
    "plaintext_footer",
];

/// Each key has its id as its metadata.
#[derive(Debug, Clone)]
pub struct Keys {
    /// Where the file is, with links followed.
    pub real_path: Option<PathBuf>,
    by_id: BTreeMap<String, AesKey>,
    /// The id of the footer's key.
    footer: Option<String>,
    /// Each with the id of its key.
    columns: Vec<(ColumnPath, String)>,
    plain: Vec<ColumnPath>,
    aad_prefix: Option<String>,
    algorithm: Algorithm,
    encrypts_all_columns: bool,
    has_plaintext_footer: bool,
    /// Whether the keys are master keys, which wrap new data keys (PKMT1).
    wraps_keys: bool,
}

/// Reads the file once, since it may be a pipe. Clap's own errors would quote the argument.
#[derive(Clone)]
pub struct KeysParser;

impl TypedValueParser for KeysParser {
    type Value = Keys;

    fn parse_ref(
        &self,
        _: &clap::Command,
        flag: Option<&clap::Arg>,
        path: &OsStr,
    ) -> Result<Keys, clap::Error> {
        Keys::read(path).map_err(|problem| {
            let flag = flag.and_then(clap::Arg::get_long).unwrap_or_default();
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("--{flag}: {problem}\n"))
        })
    }
}

/// The member `name`, if it is there, as `convert` takes it.
fn member<'a, T>(
    members: &'a Map<String, Json>,
    name: &str,
    expected: &str,
    convert: impl FnOnce(&'a Json) -> Option<T>,
) -> Result<Option<T>, String> {
    let wrong = || format!("{name:?} must be {expected}");
    members.get(name).map(|value| convert(value).ok_or_else(wrong)).transpose()
}

fn parse_key(id: &str, digits: &Json) -> Option<(String, AesKey)> {
    let digits = digits.as_str()?;
    let mut bytes = Zeroizing::new(vec![0; digits.len() / 2]);
    hex::decode_to_slice(digits, &mut bytes).ok()?;
    Some((id.to_owned(), AesKey::new(&bytes).ok()?.with_metadata(id)))
}

fn wipe(json: &mut Json) {
    match json {
        Json::String(text) => text.zeroize(),
        Json::Array(items) => items.iter_mut().for_each(wipe),
        Json::Object(members) => members.values_mut().for_each(wipe),
        _ => {}
    }
}

/// Of two members with one name only the last would count, and a column could lose its key.
fn check_names_differ(text: &str) -> Result<(), String> {
    let mut objects = Vec::new();
    let mut member = "";
    for event in SliceJsonParser::new(text.as_bytes()).map_while(Result::ok) {
        match event {
            JsonEvent::StartObject => objects.push(BTreeSet::new()),
            JsonEvent::EndObject => _ = objects.pop(),
            JsonEvent::ObjectKey(name) => {
                if objects.len() == 1 {
                    member = MEMBERS.into_iter().find(|known| *known == name).unwrap_or("a member");
                }
                if objects.last_mut().is_some_and(|names| !names.insert(name)) {
                    let place = if objects.len() == 1 { "" } else { "a name within " };
                    return Err(format!("{place}{member:?} stands twice"));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

impl Keys {
    fn read(path: &OsStr) -> Result<Self, String> {
        let bytes =
            std::fs::read(path).map_err(|error| format!("cannot read the file: {error}"))?;
        let bytes = Zeroizing::new(bytes);
        let text = Zeroizing::new(encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        let mut json: Json = serde_json::from_str(&text)
            .map_err(|error| format!("the file is not JSON: {error}"))?;
        let keys = check_names_differ(&text).and_then(|()| Self::from_json(&json));
        wipe(&mut json);
        Ok(Self { real_path: std::fs::canonicalize(path).ok(), ..keys? })
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        let is_known = |name: &String| MEMBERS.contains(&name.as_str());
        let Some(members) = json.as_object().filter(|members| members.keys().all(is_known)) else {
            return Err(format!("the file must be an object of only {}", MEMBERS.join(", ")));
        };
        let expected = "an object from ids to keys of 32, 48 or 64 hex digits";
        let by_id: Option<BTreeMap<_, _>> = member(members, "keys", expected, |keys| {
            keys.as_object()?.iter().map(|(id, digits)| parse_key(id, digits)).collect()
        })?;
        let by_id = by_id.ok_or_else(|| format!("\"keys\" is missing: it is {expected}"))?;
        let known_id =
            |id: &Json| id.as_str().filter(|id| by_id.contains_key(*id)).map(str::to_owned);
        let expected = "an object from columns to ids that are in \"keys\"";
        let columns = member(members, "columns", expected, |columns| {
            columns
                .as_object()?
                .iter()
                .map(|(path, id)| Some((ColumnPath::from(path).ignoring_case(), known_id(id)?)))
                .collect()
        })?;
        let plain = member(members, "plain", "a list of columns", |paths| {
            paths
                .as_array()?
                .iter()
                .map(|path| Some(ColumnPath::from(path.as_str()?).ignoring_case()))
                .collect()
        })?;

        let algorithm = member(members, "algorithm", "AES_GCM_V1 or AES_GCM_CTR_V1", |name| {
            let name = name.as_str()?;
            let is_named = |known: &Algorithm| known.to_string().eq_ignore_ascii_case(name);
            [Algorithm::AesGcm, Algorithm::AesGcmCtr].into_iter().find(is_named)
        })?;
        let flag = |name| member(members, name, "true or false", Json::as_bool);
        Ok(Self {
            real_path: None,
            footer: member(members, "footer", "an id that is in \"keys\"", known_id)?,
            plain: plain.unwrap_or_default(),
            columns: columns.unwrap_or_default(),
            aad_prefix: member(members, "aad_prefix", "text", Json::as_str)?.map(str::to_owned),
            algorithm: algorithm.unwrap_or_default(),
            encrypts_all_columns: flag("all_columns")?.unwrap_or(true),
            has_plaintext_footer: flag("plaintext_footer")?.unwrap_or(false),
            wraps_keys: flag("wrap_keys")?.unwrap_or(false),
            by_id,
        })
    }

    /// A service whose master keys are those with an id that `is_admitted`.
    fn service(&self, is_admitted: impl Fn(&String) -> bool) -> LocalKeyService {
        let admitted = self.by_id.iter().filter(|(id, _)| is_admitted(id));
        admitted.fold(LocalKeyService::default(), |service, (id, key)| {
            service.master_key(id, key.clone())
        })
    }

    pub fn decryption(&self) -> Decryption {
        let unwrapper = |service| KeyUnwrapper::new(service).external_material(remote::read_whole);
        let for_columns = unwrapper(self.service(|_| true));
        // A file chooses its footer's key. If any would do, whoever holds one could forge a file.
        let for_footer =
            unwrapper(self.service(|id| self.footer.as_ref().is_none_or(|footer| footer == id)));
        let keys = self.clone();
        let decryption = Decryption::default().key_source(move |request: &KeyRequest| {
            match (KeyMaterial::is_in(request.metadata()), request.column()) {
                (true, Some(_)) => for_columns.key(request),
                (true, None) => for_footer.key(request),
                (false, _) => keys.find(request).cloned().ok_or_else(|| request.missing()),
            }
        });
        match &self.aad_prefix {
            Some(prefix) => decryption.aad_prefix(prefix.clone()),
            None => decryption,
        }
    }

    fn find(&self, request: &KeyRequest) -> Option<&AesKey> {
        if let Some(footer) = self.footer.as_ref().filter(|_| request.column().is_none()) {
            return self.by_id.get(footer);
        }
        if !request.metadata().is_empty() {
            return self.by_id.get(str::from_utf8(request.metadata()).ok()?);
        }
        let column = request.column()?;
        let holds_it = |path: &ColumnPath| path.names().eq(column.names().take(path.names().len()));
        self.columns.iter().rfind(|(path, _)| holds_it(path)).map(|(_, id)| &self.by_id[id])
    }

    /// For files that lack the columns `in_folders`, whose values the names of folders show to anyone.
    pub fn encryption(&self, in_folders: &[ColumnPath]) -> Outcome<Encryption> {
        let Some(footer) = &self.footer else {
            return Err(Failure::usage("--encrypt-with: \"footer\" must name the footer's key"));
        };
        let is_among = |paths: &[ColumnPath], path: &ColumnPath| {
            paths.iter().any(|other| is_same_name(&other.to_string(), &path.to_string()))
        };
        if let Some(path) = in_folders.iter().find(|path| !is_among(&self.plain, path)) {
            return Err(Failure::usage(format_args!(
                "--partition-by shows the values of {path} in the names of folders: to allow that, list it in \"plain\""
            )));
        }
        let key = |id: &String, make: fn(&mut KeyMaker, &str) -> marquetry::Result<AesKey>| {
            let given = &self.by_id[id];
            let mut maker =
                KeyMaker::new(self.service(|_| true)).bits(8 * given.secret_bytes().len());
            if self.wraps_keys { make(&mut maker, id) } else { Ok(given.clone()) }
        };
        let mut encryption = Encryption::new(key(footer, KeyMaker::footer_key)?)
            .algorithm(self.algorithm)
            .encrypt_all_columns(self.encrypts_all_columns)
            .plaintext_footer(self.has_plaintext_footer);
        for path in self.plain.iter().filter(|path| !is_among(in_folders, path)) {
            encryption = encryption.plain_column(path);
        }
        for (path, id) in &self.columns {
            encryption = encryption.column_key(path, key(id, KeyMaker::column_key)?);
        }
        Ok(match &self.aad_prefix {
            Some(prefix) => encryption.aad_prefix(prefix.clone()),
            None => encryption,
        })
    }
}
