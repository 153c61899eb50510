//! What the caller of a function must see to. A function that asks nothing is safe.

use dnnbind_headers::ir::{Item, Kind, Type};

use super::{
    names::Names,
    roles::{Argument, Role},
};

pub(super) fn duties<'a>(names: &Names<'a>, item: &Item, all: &[Argument<'a>]) -> Vec<String> {
    let safety = &names.library.info.safety;
    let hazards = safety.hazards.iter();
    let hazards = hazards.filter(|hazard| hazard.functions.contains(&item.name));
    let mut duties: Vec<_> = hazards.map(|hazard| hazard.duty.clone()).collect();
    let mut ask = |applies: &dyn Fn(&Argument<'a>) -> bool, duty: &str| {
        let concerned = all.iter().filter(|argument| applies(argument));
        let concerned: Vec<_> = concerned.map(|each| format!("`{}`", each.name)).collect();
        if !concerned.is_empty() {
            duties.push(format!("{}: {duty}", concerned.join(", ")));
        }
    };

    let is_object = |each: &Argument| matches!(each.role, Role::Object { .. });
    if all.iter().filter(|each| is_object(each)).count() > 1 && !safety.vetted.contains(&item.name)
    {
        ask(
            &is_object,
            "must be set up, and agree with each other as the manual asks. If the call stores one \
             in another, it must outlive that use and stay on the same thread.",
        );
    }
    let raw = |each: &Argument| matches!(each.role, Role::Raw);
    let reads = |each: &Argument| raw(each) && matches!(each.param.ty, Type::ConstPointer(_));
    let writes = |each: &Argument| raw(each) && matches!(each.param.ty, Type::Pointer(_));
    let calls = |each: &Argument<'a>| {
        let kind = names.index.definition(&each.param.ty).map(|i| &i.kind);
        matches!(kind, Some(Kind::Callback(_))) || matches!(each.param.ty, Type::Callback(_))
    };
    const MEMORY: &str = "must point to host or device memory, as the manual says, of the type \
        and size that the other arguments imply, for as long as the library or the GPU uses it.";
    ask(
        &reads,
        &format!("{MEMORY} Nothing may write to it meanwhile."),
    );
    ask(
        &writes,
        &format!("{MEMORY} It may be written, so nothing else may use it meanwhile."),
    );
    ask(
        &|each| raw(each) && calls(each),
        "must be fit to be called from any thread, for as long as the library keeps it.",
    );
    ask(
        &|each| raw(each) && !(reads(each) || writes(each) || calls(each)),
        "must be valid for this call, and stay so for as long as the library keeps or uses it.",
    );
    duties
}
