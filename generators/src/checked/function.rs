//! One C function as one Rust function.

use dnnbind_headers::ir::{Item, Kind, Scalar, Type};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::{
    docs,
    names::{Names, raw_item, raw_type},
    roles::{self, Argument, Role},
    safety, types,
};
use crate::{describe, rust::module::pretty};

/// Stands in the body until it is printed, since tokens cannot hold a comment.
const SAFETY_MARK: &str = "safety_comment!();";

/// The pieces of a wrapper, in the order in which they run.
#[derive(Default)]
struct Parts {
    params: Vec<TokenStream>,
    before: TokenStream,
    passed: Vec<TokenStream>,
    after: TokenStream,
    results: Vec<Returned>,
}

struct Returned {
    name: proc_macro2::Ident,
    ty: TokenStream,
    value: TokenStream,
}

pub(super) fn wrapper<'a>(names: &Names<'a>, item: &'a Item) -> Option<String> {
    let Kind::Function(function) = &item.kind else {
        return None;
    };
    let arguments = roles::assign(names, item, function);
    let duties = safety::duties(names, item, &arguments);
    let mut parts = Parts::default();
    for at in 0..arguments.len() {
        parts.add(names, &item.name, &arguments, at, duties.is_empty());
    }

    let (c_name, raw, passed) = (&item.name, raw_item(&item.name), &parts.passed);
    let call = quote!(#raw(#(#passed),*));
    let call = match &function.signature.returns {
        Type::Void => quote!(unsafe { #call }?;),
        ty if names.is_status(ty) => quote! {
            let c_status = unsafe { #call }?;
            super::check(#c_name, c_status)?;
        },
        ty => {
            let (ty, value) = match gives_text(names, item) {
                true => (quote!(String), quote!(unsafe { call::text(#call?) })),
                false => (raw_type(ty), quote!(unsafe { #call }?)),
            };
            let name = format_ident!("returned");
            let statement = quote!(let #name = #value;);
            let value = quote!(#name);
            parts.results.insert(0, Returned { name, ty, value });
            statement
        }
    };

    let name = names.function(c_name);
    let (output, returns, value) = output(names, item, &parts.results);
    let (about, alias) = (
        about(item, &arguments, &duties),
        types::alias(c_name, &name),
    );
    let (unsafety, reason) = match duties.is_empty() {
        true => (
            None,
            "each pointer is to a live object or a local of the right size",
        ),
        false => (
            Some(quote!(unsafe)),
            "the caller does what the types cannot ensure",
        ),
    };
    let (params, before, after) = (&parts.params, &parts.before, &parts.after);
    let text = pretty(quote! {
        #output
        #about #alias
        pub #unsafety fn #name(#(#params),*) -> crate::Result<#returns> {
            #before
            safety_comment!();
            #call
            #after
            Ok(#value)
        }
    });
    Some(text.replace(SAFETY_MARK, &format!("// SAFETY: {reason}.")))
}

impl Parts {
    fn add<'a>(
        &mut self,
        names: &Names<'a>,
        function: &str,
        all: &[Argument<'a>],
        at: usize,
        is_safe: bool,
    ) {
        let Argument { param, name, role } = &all[at];
        let label = name.to_string();
        // A safe function cannot count on the library to reject what is no member of an enum.
        let is_vetted = |ty| is_safe && names.is_enum(ty) && !names.is_status(ty);
        let mut take = |ty: TokenStream| self.params.push(quote!(#name: #ty));
        let passed = match *role {
            Role::Value if names.is_enum(&param.ty) => {
                take(names.value_type(&param.ty));
                if is_vetted(&param.ty) {
                    let check = quote!(call::known(#function, #label, &[#name])?;);
                    self.before.extend(check);
                }
                quote!(#name.as_raw())
            }
            Role::Value | Role::Raw => {
                take(raw_type(&param.ty));
                quote!(#name)
            }
            Role::Object { item, written } => {
                let (ty, mutable) = (names.type_name(item), written.then(|| quote!(mut)));
                take(quote!(&#mutable #ty));
                quote!(#name.as_raw())
            }
            Role::Consumed(item) => {
                let ty = names.type_name(item);
                take(quote!(#ty));
                quote!(#name.into_raw())
            }
            Role::Created(item) => {
                let ty = names.type_name(item);
                let empty = quote!(let mut #name = core::ptr::null_mut(););
                self.before.extend(empty);
                self.results.push(Returned {
                    name: name.clone(),
                    ty: quote!(#ty),
                    value: quote!(#ty::adopt(#name)),
                });
                quote!(&raw mut #name)
            }
            Role::Returned(to) => {
                let ty = names.value_type(to);
                let empty = quote!(let mut #name: #ty = Default::default(););
                self.before.extend(empty);
                self.results.push(Returned {
                    name: name.clone(),
                    ty,
                    value: quote!(#name),
                });
                quote!((&raw mut #name).cast())
            }
            Role::Slice { of, written, .. } => {
                let ty = match of {
                    Type::Scalar(Scalar::Char) => quote!(u8),
                    _ => names.value_type(of),
                };
                let mutable = written.then(|| quote!(mut));
                take(quote!(&#mutable [#ty]));
                if !written && is_vetted(of) {
                    let check = quote!(call::known(#function, #label, #name)?;);
                    self.before.extend(check);
                }
                let copy = format_ident!("{name}_copy");
                let padded = quote!(let mut #copy = call::padded(#name););
                self.before.extend(padded);
                if written {
                    let back = quote!(#name.copy_from_slice(&#copy[..#name.len()]););
                    self.after.extend(back);
                }
                quote!(#copy.as_mut_ptr().cast())
            }
            Role::Count => {
                let lengths = counted(all, at).map(|slice| {
                    let label = slice.to_string();
                    quote!((#label, #slice.len()))
                });
                let limits = &names.library.info.safety.count_limits;
                let limit = param.name.as_ref().and_then(|name| limits.get(name));
                let limit = limit.map(|most| Literal::usize_unsuffixed(*most));
                let limit = limit.map_or(quote!(usize::MAX), |most| quote!(#most));
                let count = quote!(let #name = call::count(#function, #limit, &[#(#lengths),*])?;);
                self.before.extend(count);
                quote!(#name)
            }
        };
        self.passed.push(passed);
    }
}

/// The slices whose length is the argument at `at`.
fn counted<'a>(all: &'a [Argument], at: usize) -> impl Iterator<Item = &'a proc_macro2::Ident> {
    let slices =
        (all.iter()).filter(move |a| matches!(a.role, Role::Slice { count, .. } if count == at));
    slices.map(|slice| &slice.name)
}

/// Whether it returns one of the library's own constant strings.
fn gives_text(names: &Names, item: &Item) -> bool {
    let status = names.library.info.status.iter();
    let mut functions = status.flat_map(|status| [&status.name, &status.message]);
    functions.any(|name| name.as_ref() == Some(&item.name))
}

/// The struct that several results need, the type that is returned, and its value.
fn output(names: &Names, item: &Item, all: &[Returned]) -> (TokenStream, TokenStream, TokenStream) {
    match all {
        [] => (quote!(), quote!(()), quote!(())),
        [only] => (quote!(), only.ty.clone(), only.value.clone()),
        _ => {
            let ty = format_ident!("{}Output", names.words(&item.name).camel());
            let about = docs(&[format!("What [`{}`] returns.", names.function(&item.name))]);
            let fields = all
                .iter()
                .map(|Returned { name, ty, .. }| quote!(pub #name: #ty));
            let values =
                all.iter().map(
                    |Returned { name, value, .. }| match *name == value.to_string() {
                        true => quote!(#name),
                        false => quote!(#name: #value),
                    },
                );
            let declaration = quote! {
                #about
                #[derive(Debug)]
                #[allow(missing_docs, reason = "named after the C parameters")]
                pub struct #ty { #(#fields,)* }
            };
            (declaration, quote!(#ty), quote!(#ty { #(#values),* }))
        }
    }
}

fn about(item: &Item, arguments: &[Argument], duties: &[String]) -> TokenStream {
    let mut lines = vec![describe::item(item)];
    for (at, count) in arguments.iter().enumerate() {
        let slices: Vec<_> = counted(arguments, at).map(|s| format!("`{s}`")).collect();
        if let (Some(name), false) = (&count.param.name, slices.is_empty()) {
            lines.push(format!(
                "`{name}` is the length of {}.",
                slices.join(" and ")
            ));
        }
    }
    if !duties.is_empty() {
        lines.extend([String::new(), "# Safety".to_owned()]);
        lines.extend(duties.iter().map(|duty| format!("- {duty}")));
    }
    docs(&lines)
}

/// The function that turns a status into a `Result`.
pub(super) fn status_check(names: &Names) -> Option<TokenStream> {
    let status = names.library.info.status.as_ref()?;
    let (raw, success) = (raw_item(&status.ty), raw_item(&status.success));
    let ty = names.type_name(names.index.get(&status.ty)?);
    let reason = match status.last_error.as_deref().map(|f| names.function(f)) {
        Some(last_error) => quote!(call::reason(#last_error)),
        None => quote!(String::new()),
    };
    Some(quote! {
        fn check(function: &'static str, status: #raw) -> crate::Result<()> {
            if status == #success {
                return Ok(());
            }
            Err(call::failure(function, #ty::from_raw(status), #reason))
        }
    })
}
