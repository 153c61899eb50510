//! What `apicall` and `apitry` know about each function of one library on one system.

use askama::Template;
use dnnbind_headers::ir::{Function, Index, Item, Kind, Library, Scalar, Target, Type};

use super::{
    names::{symbol, type_name},
    passing,
};
use crate::{describe, layout, render};

struct Call {
    /// The header's comment, if the IR has it.
    comment: Vec<String>,
    name: String,
    /// The count, then `kind size detail name` for each parameter, then `.` or `...`.
    parameters: String,
    /// The size and registers of a struct that is returned in registers.
    result: Option<String>,
    returns_status: bool,
}

struct Pair {
    ty: String,
    /// The parameters of the create macro after the variable, each with a comma in front.
    extra: String,
    create: String,
    function: String,
    /// Whether another function makes the type, and is not just this one with more arguments.
    is_ambiguous: bool,
    destroy: String,
}

struct Status {
    success: String,
    /// The ways to get the name, the message and the reason of a failure.
    texts: String,
}

#[derive(Template)]
#[template(path = "fasm/templates/signatures.inc", escape = "none")]
struct Signatures<'a> {
    library: &'a str,
    release: &'a str,
    target: Target,
    status: Option<Status>,
    calls: Vec<Call>,
    pairs: Vec<Pair>,
    /// Functions that `apicall` must refuse.
    refused: Vec<String>,
}

pub(super) const UNCALLABLE: &str =
    "apicall cannot pass or return its packed, over-aligned or very large struct by value";

pub(super) fn file<'a>(
    library: &'a Library,
    release: &str,
    index: &Index<'a>,
    target: Target,
) -> String {
    let (mut calls, mut refused) = (Vec::new(), Vec::new());
    for (item, function) in library.functions() {
        let names = item.declared_names().into_iter().map(symbol);
        if !passing::is_supported(index, &function.signature) {
            refused.extend(names);
            continue;
        }
        calls.extend(names.map(|name| Call {
            comment: describe::quoted(";", &item.notes.comment),
            ..call(name, function, library, index, target)
        }));
    }
    render(&Signatures {
        library: &library.info.name,
        release,
        target,
        status: status(library),
        calls,
        pairs: pairs(library),
        refused,
    })
}

fn call<'a>(
    name: String,
    function: &'a Function,
    library: &Library,
    index: &Index<'a>,
    target: Target,
) -> Call {
    let signature = &function.signature;
    let mut parameters = Vec::new();
    let mut result = None;
    if index.record(&signature.returns).is_some() {
        let size = layout::extent(index, &signature.returns, target).size;
        let registers = passing::result_registers(index, &signature.returns, target);
        let kind = if registers.is_empty() {
            "integer"
        } else {
            "result"
        };
        parameters.push(format!("{kind} 8 struct result"));
        result = (!registers.is_empty()).then(|| format!("{size} | {}", registers.join(", ")));
    }
    for (at, param) in signature.params.iter().enumerate() {
        let name = param
            .name
            .clone()
            .unwrap_or_else(|| format!("parameter{}", at + 1));
        parameters.push(format!("{} {name}", parameter(&param.ty, index, target)));
    }
    let end = if signature.variadic { "..." } else { "." };
    let list: String = parameters.iter().map(|each| format!(" | {each}")).collect();
    Call {
        comment: Vec::new(),
        name,
        parameters: format!("{}{list} | {end}", parameters.len()),
        result,
        returns_status: returns_status(function, library),
    }
}

fn returns_status(function: &Function, library: &Library) -> bool {
    let status = library.info.status.as_ref();
    matches!(&function.signature.returns, Type::Named(name) if status.is_some_and(|s| s.ty == *name))
}

fn parameter<'a>(ty: &'a Type, index: &Index<'a>, target: Target) -> String {
    let size = layout::extent(index, ty, target).size;
    let integer = |scalar: Scalar| match size {
        1 | 2 => {
            let signed = matches!(scalar.fixed(target), Scalar::I8 | Scalar::I16);
            format!("narrow {size} {}", u8::from(signed))
        }
        _ => format!("integer {size} any"),
    };
    match (
        index.resolve(ty),
        index.definition(ty).map(|item| &item.kind),
    ) {
        (Type::Scalar(Scalar::Float | Scalar::Double), _) => format!("float {size} 0"),
        (Type::Scalar(scalar), _) => integer(*scalar),
        (_, Some(Kind::Enum(body))) => integer(body.repr),
        (_, Some(Kind::Record(_))) => {
            format!("struct {size} {}", passing::classes(index, ty, target))
        }
        (_, Some(Kind::Handle(Type::Pointer(pointee)))) if **pointee != Type::Void => {
            "integer 8 none".into()
        }
        (Type::Pointer(pointee) | Type::ConstPointer(pointee), _) => {
            format!("integer 8 {}", pointee_check(pointee, index, target))
        }
        _ => "integer 8 any".into(),
    }
}

fn pointee_check<'a>(pointee: &'a Type, index: &Index<'a>, target: Target) -> String {
    match index.extent(pointee, target).map(|extent| extent.size) {
        _ if index.record(pointee).is_some() => "struct".into(),
        _ if matches!(index.resolve(pointee), Type::Array { .. }) => "any".into(),
        Some(size @ (2 | 4 | 8)) => size.to_string(),
        _ => "any".into(),
    }
}

fn status(library: &Library) -> Option<Status> {
    let status = library.info.status.as_ref()?;
    let way = |name: &Option<String>, two_params: &str| {
        let function = name
            .as_deref()
            .and_then(|name| Some((name, library.function(name)?)));
        function.map_or(String::new(), |(name, function)| {
            let way = if function.signature.params.len() == 1 {
                "returned"
            } else {
                two_params
            };
            format!("{way} {}", symbol(name))
        })
    };
    let texts = [
        way(&status.name, "stored"),
        way(&status.message, "stored"),
        way(&status.last_error, "filled"),
    ];
    Some(Status {
        success: symbol(&status.success),
        texts: texts.join(", ").trim_end_matches([',', ' ']).to_owned(),
    })
}

/// For each type, the create function that needs the fewest arguments.
fn pairs(library: &Library) -> Vec<Pair> {
    let creators = library.functions();
    let mut all: Vec<_> = creators
        .filter_map(|(item, f)| pair(item, f, library))
        .collect();
    all.sort_by_key(|pair| pair.extra.len());
    let mut pairs: Vec<Pair> = Vec::new();
    for pair in all {
        match pairs.iter_mut().find(|earlier| earlier.ty == pair.ty) {
            Some(earlier) => {
                let is_variant =
                    pair.function.starts_with(&earlier.function) && pair.extra != earlier.extra;
                earlier.is_ambiguous |= !is_variant;
            }
            None => pairs.push(pair),
        }
    }
    pairs
}

fn pair(item: &Item, function: &Function, library: &Library) -> Option<Pair> {
    let creates = function.creates.as_ref()?;
    let params = &function.signature.params;
    let Type::Pointer(made) = &params[creates.param].ty else {
        return None;
    };
    let Type::Named(ty) = &**made else {
        return None;
    };
    let destroy = library.function(&creates.destroy)?;
    let by_value = destroy.signature.params.first()?.ty == **made;

    let extra: Vec<_> = (1..params.len()).map(|at| format!("v{at}")).collect();
    let mut arguments: Vec<_> = extra.iter().map(|name| format!("<{name}>")).collect();
    arguments.insert(creates.param, "addr variable".to_owned());
    let invoke = |function| {
        if returns_status(function, library) {
            "apitry"
        } else {
            "apicall"
        }
    };
    Some(Pair {
        ty: type_name(ty),
        function: item.name.clone(),
        is_ambiguous: false,
        extra: extra.iter().map(|name| format!(", {name}")).collect(),
        create: format!(
            "{} {}, {}",
            invoke(function),
            symbol(&item.name),
            arguments.join(", ")
        ),
        destroy: format!(
            "{} {}, {}",
            invoke(destroy),
            symbol(&creates.destroy),
            if by_value {
                "[variable]"
            } else {
                "addr variable"
            }
        ),
    })
}
