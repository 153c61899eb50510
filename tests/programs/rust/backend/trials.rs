//! Has the loaded cuDNN judge every typed setter and getter, and prints a verdict on each.
//!
//! `kinds.rs` and `enums.rs` are written by the test, from the code under test.

mod recipes;
mod values;

use std::collections::BTreeMap;

use dnnbind::{
    Error, Result,
    backend::*,
    checked::{self, BackendAttributeName as Name, BackendAttributeType as Tag, BackendDescriptor},
    sys::cudnn as sys,
};
use values::{Argument, Shown};

pub struct Setter<T: Described> {
    attribute: &'static str,
    name: Name,
    tag: Tag,
    method: &'static str,
    /// Also returns the argument, as a getter should show it.
    set: fn(T::Builder, &str) -> Result<(T::Builder, String)>,
}

pub struct Getter<T> {
    attribute: &'static str,
    name: Name,
    tag: Tag,
    get: fn(&T) -> Result<String>,
}

pub trait Described: Sized + 'static {
    type Builder;
    const NAME: &str;
    const SETTERS: &[Setter<Self>];
    const GETTERS: &[Getter<Self>];

    fn start() -> Result<Self::Builder>;
    fn finish(builder: Self::Builder) -> Result<Self>;
    fn raw_builder(builder: &Self::Builder) -> &BackendDescriptor;
    fn raw(&self) -> &BackendDescriptor;
}

macro_rules! kinds {
    ($($kind:ident $builder:ident
        [$($set:ident $set_name:ident $set_tag:ident,)*]
        [$($get:ident $get_name:ident $get_tag:ident,)*]
    )*) => {
        $(impl Described for $kind {
            type Builder = $builder;
            const NAME: &str = stringify!($kind);
            const SETTERS: &[Setter<Self>] = &[$(Setter {
                attribute: stringify!($set_name),
                name: Name::from_raw(sys::$set_name),
                tag: Tag::from_raw(sys::$set_tag),
                method: stringify!($set),
                set: |builder, text| {
                    let value = Argument::parse(text)?;
                    let shown = Shown::shown(&value);
                    // SAFETY: handles and pointers are never freed.
                    #[allow(unused_unsafe)]
                    Ok((unsafe { builder.$set(value) }?, shown))
                },
            }),*];
            const GETTERS: &[Getter<Self>] = &[$(Getter {
                attribute: stringify!($get_name),
                name: Name::from_raw(sys::$get_name),
                tag: Tag::from_raw(sys::$get_tag),
                get: |descriptor| Ok(descriptor.$get()?.shown()),
            }),*];

            fn start() -> Result<$builder> {
                Self::builder()
            }

            fn finish(builder: $builder) -> Result<Self> {
                // SAFETY: only recipes are finalized, and there is one thread.
                unsafe { builder.finalize() }
            }

            fn raw_builder(builder: &$builder) -> &BackendDescriptor {
                builder.as_checked()
            }

            fn raw(&self) -> &BackendDescriptor {
                self.as_checked()
            }
        }

        impl Argument for &$kind {
            fn parse(text: &str) -> Result<Self> {
                values::descriptor(text)
            }
        }

        impl Shown for $kind {
            fn shown(&self) -> String {
                contents(self)
            }
        }

        impl Shown for &$kind {
            fn shown(&self) -> String {
                contents(*self)
            }
        })*

        fn main() {
            $(judge::<$kind>(); survive::<$kind>();)*
        }
    };
}
include!("kinds.rs");

/// What a descriptor's own getters say, which shows whether it is of the kind that it claims.
fn contents<T: Described>(descriptor: &T) -> String {
    let getters = T::GETTERS.iter();
    let plain =
        getters.filter(|getter| ![Tag::BACKEND_DESCRIPTOR, Tag::CHAR].contains(&getter.tag));
    Vec::from_iter(plain.map(|getter| (getter.get)(descriptor).unwrap_or_default())).join(" ")
}

/// A later kind of verdict replaces an earlier one from another trial.
#[derive(PartialEq, PartialOrd)]
enum Verdict {
    NeverSet,
    NotJudged(String),
    Refused(String),
    Needs(String),
    /// With the other tags that the library takes as well.
    Accepted(Vec<Tag>),
    Differs,
}

impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        match error {
            Error::NeedsVersion { needed, .. } => Self::Needs(needed.to_string()),
            Error::Cudnn {
                function, status, ..
            } if function.ends_with("Attribute") => Self::Refused(status.to_string()),
            Error::Cudnn {
                function, status, ..
            } => Self::NotJudged(format!("{function}: {status}")),
            other => Self::NotJudged(other.to_string()),
        }
    }
}

/// The tags besides `own` that `call` succeeds with, given a buffer of zeros.
fn other_tags(own: &[Tag], call: impl Fn(Tag, *mut std::ffi::c_void) -> bool) -> Vec<Tag> {
    let tags = (0..100)
        .map(sys::cudnnBackendAttributeType_t)
        .filter(|tag| tag.name().is_some());
    let others = tags.map(Tag::from_raw).filter(|tag| !own.contains(tag));
    others
        .filter(|tag| call(*tag, vec![0u64; 4096].as_mut_ptr().cast()))
        .collect()
}

/// Tries a setter after the `earlier` steps, which some depend on.
fn try_setter<T: Described>(
    earlier: &[(&Setter<T>, &str)],
    setter: &Setter<T>,
    value: &str,
) -> Result<Verdict> {
    let start = || Ok::<_, Error>(recipes::apply(earlier)?.0);
    (setter.set)(start()?, value)?;
    let forms = T::SETTERS.iter().filter(|form| form.name == setter.name);
    let builder = start()?;
    let others = other_tags(&Vec::from_iter(forms.map(|form| form.tag)), |tag, zeros| {
        // SAFETY: the buffer is large enough for any type, and the builder is never finalized.
        unsafe {
            checked::backend_set_attribute(T::raw_builder(&builder), setter.name, tag, 1, zeros)
        }
        .is_ok()
    });
    Ok(Verdict::Accepted(others))
}

fn try_getter<T: Described>(
    descriptor: &T,
    getter: &Getter<T>,
    given: Option<&str>,
) -> Result<Verdict> {
    let found = (getter.get)(descriptor)?;
    if let Some(given) = given.filter(|given| *given != found) {
        eprintln!("{}: set {given}, read {found}", getter.attribute);
        return Ok(Verdict::Differs);
    }
    let forms = T::GETTERS.iter().filter(|form| form.name == getter.name);
    let others = other_tags(&Vec::from_iter(forms.map(|form| form.tag)), |tag, zeros| {
        let room = if getter.tag == Tag::CHAR { 32768 } else { 1 };
        // SAFETY: the buffer is large enough for any type, and for that much text.
        unsafe { checked::backend_get_attribute(descriptor.raw(), getter.name, tag, room, zeros) }
            .is_ok()
    });
    Ok(Verdict::Accepted(others))
}

fn judge<T: Described>() {
    let mut verdicts = BTreeMap::new();
    let mut note = |key: (&'static str, &'static str, Tag), verdict: Result<Verdict>| {
        let verdict = verdict.unwrap_or_else(Verdict::from);
        if verdicts.get(&key).is_none_or(|old| verdict > *old) {
            verdicts.insert(key, verdict);
        }
    };
    for setter in T::SETTERS {
        note(
            ("set", setter.attribute, setter.tag),
            try_setter(&[], setter, "1"),
        );
    }
    for getter in T::GETTERS {
        let verdict = T::start().map(|_| Verdict::NeverSet);
        note(("get", getter.attribute, getter.tag), verdict);
    }

    let mut made = Vec::new();
    let forms = T::SETTERS
        .chunk_by(|a, b| a.attribute == b.attribute)
        .map(<[_]>::len)
        .max();
    for recipe in recipes::all::<T>() {
        for steps in (0..forms.unwrap_or(1)).map(|nth| recipe.steps::<T>(nth)) {
            for (at, (setter, value)) in steps.iter().enumerate() {
                let verdict = try_setter(&steps[..at], setter, value);
                note(("set", setter.attribute, setter.tag), verdict);
            }
            match recipes::apply(&steps)
                .and_then(|(builder, given)| Ok((T::finish(builder)?, given)))
            {
                Ok((descriptor, given)) => {
                    let keys = steps.iter().map(|(setter, _)| (setter.name, setter.tag));
                    made.push((&*Box::leak(Box::new(descriptor)), keys.zip(given).collect()));
                }
                Err(error) => eprintln!("{}: {error}", T::NAME),
            }
        }
    }
    // cuDNN itself fills these, and so all their attributes.
    let is_filled = ["EngineCfg", "KnobInfo", "LayoutInfo"].contains(&T::NAME);
    if is_filled {
        made.extend(values::descriptor::<T>("").map(|filled| (filled, BTreeMap::new())));
    }

    for (descriptor, given) in &made {
        for getter in T::GETTERS {
            let given = given
                .get(&(getter.name, getter.tag))
                .and_then(Option::as_deref);
            let is_input = T::SETTERS.iter().any(|setter| setter.name == getter.name);
            let verdict = try_getter(*descriptor, getter, given);
            // An attribute that was not set proves nothing, except for its version. Text is derived.
            let counts = given.is_some() || !is_input || is_filled || getter.tag == Tag::CHAR;
            if counts || matches!(verdict, Err(Error::NeedsVersion { .. })) {
                note(("get", getter.attribute, getter.tag), verdict);
            }
        }
    }

    for ((direction, attribute, tag), verdict) in verdicts {
        let verdict = match verdict {
            Verdict::Accepted(others) if others.is_empty() => "proved".to_owned(),
            Verdict::Accepted(others) if others.len() < 5 => {
                format!("proved, but also takes {others:?}")
            }
            Verdict::Accepted(_) => "accepted, but so is any type".to_owned(),
            Verdict::Needs(version) => format!("needs {version}"),
            Verdict::NeverSet => "not judged: no descriptor with it was finalized".to_owned(),
            Verdict::NotJudged(why) => format!("not judged: {why}"),
            Verdict::Refused(status) => format!("refused: {status}"),
            Verdict::Differs => "accepted, but differs from what was set".to_owned(),
        };
        println!("{direction} {attribute} {tag} {verdict}");
    }
}

/// Safe setters must survive any argument, also after each other.
fn survive<T: Described>() {
    let members = (-2..420).map(|value| format!("#{value}"));
    let numbers = ["0", "-1", "3", "1e9", "-1e30", "1e30", "nan"].map(str::to_owned);
    let is_safe = |setter: &&Setter<T>| ![Tag::HANDLE, Tag::VOID_PTR].contains(&setter.tag);
    let mut kept = None;
    for setter in T::SETTERS.iter().filter(is_safe) {
        let values = match setter.tag {
            Tag::BACKEND_DESCRIPTOR => vec!["1".to_owned()],
            tag if NUMBERS.contains(&tag) => numbers.to_vec(),
            _ => members.clone().collect(),
        };
        let lengths: &[usize] = if ARRAYS.contains(&setter.attribute) {
            &[0, 1, 2, 6, 8, 9, 70]
        } else {
            &[1]
        };
        for (value, length) in values
            .iter()
            .flat_map(|v| lengths.iter().map(move |n| (v, *n)))
        {
            let Ok(builder) = kept.take().map_or_else(T::start, Ok) else {
                return;
            };
            let result = (setter.set)(builder, &vec![value.as_str(); length].join(","));
            kept = result.ok().map(|(builder, _)| builder);
        }
    }
}

const NUMBERS: [Tag; 7] = [
    Tag::INT32,
    Tag::INT64,
    Tag::FLOAT,
    Tag::DOUBLE,
    Tag::BOOLEAN,
    Tag::CHAR,
    Tag::FRACTION,
];
