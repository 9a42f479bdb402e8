//! From the words of a call to its arguments. The subcommand may follow the files, or be left out.

use std::ffi::OsString;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, FromArgMatches};

use crate::arguments::Arguments;

const WITH_ROWS: &[&str] =
    &["schema", "rowcount", "cat", "head", "tail", "scan", "diff", "rewrite", "merge"];

/// Flags that many subcommands share, each with those on which it has an effect. The help of the
/// others leaves it out.
const FLAGS_OF_SOME: [(&[&str], &[&[&str]]); 4] = [
    (&["hive", "no_hive"], &[WITH_ROWS, &["summary", "concat"]]),
    (&["union_by_name"], &[WITH_ROWS]),
    (&["int96_unit", "ignore_arrow_schema"], &[&["cat", "head", "tail"]]),
    (&["decrypt"], &[&["rewrite", "merge"]]),
];

/// What other programs call a subcommand.
const OTHER_NAMES: [(&str, &[&str]); 8] = [
    ("summary", &["describe", "info", "size"]),
    ("rowcount", &["count", "rows", "wc"]),
    ("cat", &["show", "print", "select", "query", "export", "csv", "json"]),
    ("meta", &["footer"]),
    ("verify", &["check", "validate"]),
    ("import", &["convert", "load"]),
    ("rewrite", &["compact", "sort", "partition", "split", "cast", "rename"]),
    ("diff", &["compare", "cmp"]),
];

pub fn grammar() -> Command {
    Arguments::command().mut_subcommands(|subcommand| {
        let name = subcommand.get_name().to_owned();
        subcommand.mut_args(|flag| {
            let is_idle = FLAGS_OF_SOME.iter().any(|(flags, users)| {
                flags.contains(&flag.get_id().as_str()) && !users.concat().contains(&&*name)
            });
            flag.hide(is_idle)
        })
    })
}

pub fn parse() -> Result<Arguments, clap::Error> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let mut command = grammar();
    let names: Vec<&str> =
        command.get_subcommands().map(Command::get_name).chain(["help"]).collect();
    let operands: Vec<usize> = (1..words.len())
        .filter(|&at| {
            !["--threads", "--int96-unit", "--keys"].iter().any(|flag| words[at - 1] == *flag)
                && (words[at] == "-" || !words[at].as_encoded_bytes().starts_with(b"-"))
        })
        .collect();
    // What follows an option may be its value.
    let alone = operands.iter().filter(|&&at| !words[at - 1].as_encoded_bytes().starts_with(b"--"));
    let unknown =
        alone.filter_map(|&at| words[at].to_str()).find(|word| is_meant_as_subcommand(word));
    let guess = unknown.and_then(|word| nearest(&word.to_lowercase(), &names));
    if let Some(&at) = operands.iter().find(|&&at| names.iter().any(|name| words[at] == *name)) {
        words[1..=at].rotate_right(1);
    } else if let Some(word) = unknown.filter(|_| guess.is_some() || operands.len() > 1) {
        let tip = match guess {
            Some(name) => format!("the nearest subcommand is '{name}'"),
            None => format!("the subcommands are {}", names.join(", ")),
        };
        let message = format!("{word:?} is no subcommand and no file\n\n  tip: {tip}");
        return Err(command.error(ErrorKind::InvalidSubcommand, message));
    } else if !operands.is_empty() {
        words.insert(1, "summary".into());
    }
    Arguments::from_arg_matches(&command.try_get_matches_from(words)?)
}

fn is_meant_as_subcommand(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && word.chars().all(|letter| letter.is_alphabetic() || "-_".contains(letter))
        && !Path::new(word).exists()
}

fn nearest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let own = names.iter().map(|&name| (name, name));
    let others = OTHER_NAMES
        .iter()
        .flat_map(|&(name, others)| others.iter().map(move |&other| (name, other)));
    let likeness = |(_, spelling): &(&str, &str)| strsim::jaro(spelling, word);
    let best = own.chain(others).max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    best.filter(|best| likeness(best) > 0.8).map(|(name, _)| name)
}
