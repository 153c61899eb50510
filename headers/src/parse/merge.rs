//! Joins the readings for the three targets into one set of declarations.

use std::collections::{HashMap, HashSet};

use super::{Declarations, FIRST};
use crate::ir::{Item, Kind, PerTarget, Record, Signature, Target, Type, Value};

/// Adds the `others` to the reading for the first target.
pub(super) fn merge(mut merged: Declarations, others: &[(Target, Declarations)]) -> Declarations {
    let by_name: Vec<_> = others
        .iter()
        .map(|(target, reading)| {
            let items = reading.items.iter().map(|item| (key(item), item));
            (*target, items.collect::<HashMap<_, _>>())
        })
        .collect();

    let mut known: HashSet<_> = merged.skipped.iter().map(|s| s.name.clone()).collect();
    for mut item in std::mem::take(&mut merged.items) {
        known.extend(item.declared_names().into_iter().map(str::to_owned));
        let mut conflict = None;
        for (target, items) in &by_name {
            match items.get(&(item.kind.is_type(), item.name.as_str())) {
                None => item.absent_on.push(*target),
                Some(other) if absorb(&mut item.kind, &other.kind, *target) => {}
                Some(_) => conflict = Some(target),
            }
        }
        if let Some(target) = conflict {
            let reason = format!("it is declared differently on {target}");
            merged.skipped.push(item.skipped(reason));
            if !matches!(item.kind, Kind::Record(_) | Kind::Opaque) {
                continue;
            }
            item.kind = Kind::Opaque;
        }
        merged.items.push(item);
    }
    for (_, reading) in others {
        for item in reading
            .items
            .iter()
            .filter(|i| known.insert(i.name.clone()))
        {
            let reason = format!("it is not declared for {FIRST}");
            merged.skipped.push(item.skipped(reason));
        }
    }
    merged
}

fn key(item: &Item) -> (bool, &str) {
    (item.kind.is_type(), &item.name)
}

/// Adds what `other` says about `target` to `kind`; false if one declaration cannot serve both.
fn absorb(kind: &mut Kind, other: &Kind, target: Target) -> bool {
    match (kind, other) {
        (Kind::Opaque, Kind::Opaque) => true,
        (Kind::Typedef(ours), Kind::Typedef(theirs)) => unify(ours, theirs, target),
        (Kind::Callback(ours), Kind::Callback(theirs)) => unify_signatures(ours, theirs, target),
        (Kind::Function(ours), Kind::Function(theirs)) => {
            ours.link_name == theirs.link_name
                && unify_signatures(&mut ours.signature, &theirs.signature, target)
        }
        (Kind::Constant(ours), Kind::Constant(theirs)) => {
            // MSVC's enums are signed, so it reads the same 32 bits as a negative number.
            if let (Value::Integer(a), Value::Integer(b)) =
                (ours.value.on(FIRST), theirs.value.on(target))
                && (a.0 - b.0 == 1 << 32 && b.0 < 0 && target == Target::Win64)
            {
                return true;
            }
            set(&mut ours.value, &theirs.value, target);
            unify(&mut ours.ty, &theirs.ty, target)
        }
        (Kind::Enum(ours), Kind::Enum(theirs)) => {
            let bits = ours.repr.size(FIRST) * 8;
            let mut pairs = ours.members.iter().zip(&theirs.members);
            ours.repr.size(FIRST) == theirs.repr.size(target)
                && ours.members.len() == theirs.members.len()
                && pairs
                    .all(|(a, b)| a.name == b.name && (a.value.0 - b.value.0) % (1 << bits) == 0)
        }
        (Kind::Record(ours), Kind::Record(theirs)) => {
            if target == Target::Win64 && compilers_disagree(ours, theirs) {
                return false;
            }
            set(&mut ours.layout, &theirs.layout, target);
            let same_count = ours.fields.len() == theirs.fields.len();
            let mut pairs = ours.fields.iter_mut().zip(&theirs.fields);
            same_count
                && ours.union == theirs.union
                && pairs.all(|(a, b)| a.name == b.name && unify(&mut a.ty, &b.ty, target))
        }
        _ => false,
    }
}

/// MSVC keeps an explicit alignment inside a packed record, and MinGW does not, so no layout is
/// right for every DLL. Apart from bit-fields, nothing else moves a field later than on Linux.
fn compilers_disagree(linux: &Record, windows: &Record) -> bool {
    let has_bits = linux
        .fields
        .iter()
        .any(|f| f.unnamed && matches!(f.ty, Type::Array { .. }));
    let (linux, windows) = (linux.layout.on(FIRST), windows.layout.on(Target::Win64));
    let is_later = linux
        .offsets
        .iter()
        .zip(&windows.offsets)
        .any(|(a, b)| b > a);
    windows.align > linux.align || is_later && !has_bits
}

fn set<T: Clone + PartialEq>(ours: &mut PerTarget<T>, theirs: &PerTarget<T>, target: Target) {
    let pick = |each| {
        if each == target {
            theirs.on(each)
        } else {
            ours.on(each)
        }
        .clone()
    };
    *ours = PerTarget::from_fn(pick);
}

fn unify(ours: &mut Type, theirs: &Type, target: Target) -> bool {
    match (ours, theirs) {
        (Type::Scalar(a), Type::Scalar(b)) => {
            // `long` on Linux and `long long` on Windows is a header's way to say 64 bits.
            if a.fixed(target) != b.fixed(target) {
                *a = a.fixed(FIRST);
            }
            a.fixed(target) == b.fixed(target)
        }
        (Type::Pointer(a), Type::Pointer(b)) | (Type::ConstPointer(a), Type::ConstPointer(b)) => {
            unify(a, b, target)
        }
        (Type::Array { of: a, len }, Type::Array { of: b, len: other }) => {
            len == other && unify(a, b, target)
        }
        (Type::Callback(a), Type::Callback(b)) => unify_signatures(a, b, target),
        (ours, theirs) => ours == theirs,
    }
}

fn unify_signatures(ours: &mut Signature, theirs: &Signature, target: Target) -> bool {
    let same_count = ours.params.len() == theirs.params.len();
    let mut pairs = ours.params.iter_mut().zip(&theirs.params);
    same_count
        && ours.variadic == theirs.variadic
        && pairs.all(|(a, b)| unify(&mut a.ty, &b.ty, target))
        && unify(&mut ours.returns, &theirs.returns, target)
}
