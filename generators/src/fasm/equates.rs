//! The constants and types of one library on one system.

use askama::Template;
use dnnbind_headers::ir::{Index, Item, Kind, Target, Value};

use super::structures::Structure;
use crate::{describe, render};

struct Equate<'a> {
    name: &'a str,
    definition: String,
    remark: Option<String>,
}

struct Group<'a> {
    title: String,
    width: usize,
    equates: Vec<Equate<'a>>,
}

#[derive(Template)]
#[template(path = "fasm/templates/equates.inc", escape = "none")]
struct Equates<'a> {
    subject: &'a str,
    target: Target,
    /// The system whose shared types this file needs.
    shared: Option<&'a str>,
    groups: Vec<Group<'a>>,
    structures: Vec<Structure<'a>>,
}

pub(super) fn file<'a>(
    subject: &str,
    shared: Option<&str>,
    index: &Index<'a>,
    items: &[&'a Item],
    target: Target,
) -> String {
    let structures = items.iter().filter_map(|i| Structure::of(i, index, target));
    render(&Equates {
        subject,
        target,
        shared,
        groups: groups(items, target),
        structures: structures.collect(),
    })
}

fn groups<'a>(items: &[&'a Item], target: Target) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for item in items {
        let equate = |name, definition, notes: &dnnbind_headers::ir::Notes| Equate {
            name,
            definition,
            remark: notes.deprecated.then(|| describe::deprecation(notes)),
        };
        let (title, equates) = match &item.kind {
            Kind::Enum(body) => {
                let members = body.members.iter();
                let members =
                    members.map(|m| equate(&m.name, format!("= {}", m.value.0), &m.notes));
                (describe::item(item), members.collect())
            }
            Kind::Constant(constant) => {
                let definition = definition(constant.value.on(target));
                let title = format!("Constants from `{}`.", describe::plain(&item.header));
                (title, vec![equate(&item.name, definition, &item.notes)])
            }
            _ => continue,
        };
        match groups.last_mut() {
            Some(group) if group.title == title => group.equates.extend(equates),
            _ => groups.push(Group {
                title,
                width: 0,
                equates,
            }),
        }
    }
    for group in &mut groups {
        group.width = group
            .equates
            .iter()
            .map(|e| e.name.len())
            .max()
            .unwrap_or(0);
    }
    groups
}

fn definition(value: &Value) -> String {
    match value {
        Value::Integer(value) => format!("= {}", value.0),
        // Signed, so that `(void *)-1` still fits an instruction's 32-bit operand.
        Value::Pointer(address) => format!("= {}", address.cast_signed()),
        // `=` would turn a float into an integer.
        Value::Float(value) => match format!("{value:?}") {
            digits if digits.contains('.') => format!("equ {digits}"),
            digits => format!("equ {}", digits.replace('e', ".0e")),
        },
        Value::String(text) => format!("equ {}", string(text)),
    }
}

/// Operands for `db`. FASM's strings have no escapes, so anything unusual is a number.
pub(super) fn string(text: &str) -> String {
    let printable = |byte: &u8| (b' '..=b'~').contains(byte);
    let runs = text
        .as_bytes()
        .chunk_by(|a, b| printable(a) && printable(b));
    let operands = runs.map(|run| match run {
        [byte] if !printable(byte) => byte.to_string(),
        _ => format!("'{}'", String::from_utf8_lossy(run).replace('\'', "''")),
    });
    match operands.collect::<Vec<_>>().join(",") {
        operands if operands.is_empty() => "''".to_owned(),
        operands => operands,
    }
}
