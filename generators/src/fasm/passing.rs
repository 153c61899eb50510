//! Which registers carry a struct that is passed or returned by value.

use dnnbind_headers::ir::{Index, Record, Scalar, Signature, Target, Type};

use crate::layout;

/// Larger copies would step over the guard page of a Windows stack.
const LARGEST_COPY: u64 = 2048;

/// `apicall` aligns its copies to eight bytes, and does not classify misplaced fields.
pub(super) fn is_supported<'a>(index: &Index<'a>, signature: &'a Signature) -> bool {
    let is_odd = |record: &'a Record| {
        Target::ALL.iter().any(|&target| {
            let layout = record.layout.on(target);
            layout.align > 8
                || layout.size > LARGEST_COPY
                || layout::packing(index, record, target).is_some()
        })
    };
    !layout::passes_by_value(index, signature, is_odd)
}

/// Whether each eight bytes of a System V struct go in a float register; empty for the stack.
fn float_parts<'a>(index: &Index<'a>, ty: &'a Type) -> Vec<bool> {
    let size = layout::extent(index, ty, Target::LinuxX86_64).size;
    if size > 16 {
        return Vec::new();
    }
    let mut parts = vec![true; size.div_ceil(8) as usize];
    mark_integers(index, ty, 0, &mut parts);
    parts
}

fn mark_integers<'a>(index: &Index<'a>, ty: &'a Type, offset: u64, parts: &mut [bool]) {
    let target = Target::LinuxX86_64;
    match (index.resolve(ty), index.record(ty)) {
        (Type::Scalar(Scalar::Float | Scalar::Double), _) => {}
        (Type::Array { of, len }, _) => {
            let step = layout::extent(index, of, target).size;
            (0..*len).for_each(|at| mark_integers(index, of, offset + at * step, parts));
        }
        (_, Some(record)) => {
            for (field, start) in record.fields.iter().zip(&record.layout.on(target).offsets) {
                mark_integers(index, &field.ty, offset + start, parts);
            }
        }
        _ => parts
            .iter_mut()
            .skip(offset as usize / 8)
            .take(1)
            .for_each(|part| *part = false),
    }
}

/// The number that `dnnbind.place_struct` reads.
pub(super) fn classes<'a>(index: &Index<'a>, ty: &'a Type, target: Target) -> u32 {
    let parts = if target == Target::Win64 {
        Vec::new()
    } else {
        float_parts(index, ty)
    };
    parts
        .iter()
        .rev()
        .fold(0, |digits, is_float| digits * 10 + 1 + u32::from(*is_float))
}

/// Empty if the struct is returned through a hidden pointer.
pub(super) fn result_registers<'a>(
    index: &Index<'a>,
    ty: &'a Type,
    target: Target,
) -> Vec<&'static str> {
    if target == Target::Win64 {
        let fits = matches!(layout::extent(index, ty, target).size, 1 | 2 | 4 | 8);
        return Vec::from_iter(fits.then_some("rax"));
    }
    let (mut integers, mut floats) = (["rax", "rdx"].into_iter(), ["xmm0", "xmm1"].into_iter());
    let next = |is_float| {
        if is_float {
            floats.next()
        } else {
            integers.next()
        }
    };
    float_parts(index, ty)
        .into_iter()
        .filter_map(next)
        .collect()
}
