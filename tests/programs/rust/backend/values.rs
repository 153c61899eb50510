//! Makes a setter's argument from a recipe's text, and shows arguments and results alike.

use std::{
    ffi::c_void,
    sync::atomic::{AtomicI64, Ordering},
};

use dnnbind::{Error, Result, backend::*, checked::*, sys::cudnn as sys};

use crate::{Described, recipes};

pub trait Argument: Sized {
    fn parse(text: &str) -> Result<Self>;
}

pub trait Shown {
    fn shown(&self) -> String;
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Argument for $ty {
            fn parse(text: &str) -> Result<Self> {
                Ok(text.parse::<f64>().unwrap() as $ty)
            }
        }
    )*};
}
numbers!(i32, i64, f32, f64);

macro_rules! shown_by_debug {
    ($($ty:ty),*) => {$(
        impl Shown for $ty {
            fn shown(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}
shown_by_debug!(
    i32,
    i64,
    f32,
    f64,
    bool,
    Fraction,
    String,
    &str,
    sys::cudnnHandle_t
);

/// A number that is no member's name stands for the first member, unless it follows `#`.
macro_rules! enums {
    ($($ty:ident),*) => {$(
        impl Argument for $ty {
            fn parse(text: &str) -> Result<Self> {
                let of = |value| {
                    let mut raw = Self::default().as_raw();
                    raw.0 = value;
                    Self::from_raw(raw)
                };
                if let Some(number) = text.strip_prefix('#') {
                    return Ok(of(number.parse().unwrap()));
                }
                let end = format!("_{text}");
                let is_named = |name: &str| name.ends_with(&end) || text.parse::<f64>().is_ok();
                let mut all = (0..1000).map(of);
                Ok(all.find(|each| each.as_raw().name().is_some_and(is_named)).expect(text))
            }
        }
        shown_by_debug!($ty);
    )*};
}
include!("enums.rs");

impl Argument for bool {
    fn parse(text: &str) -> Result<Self> {
        Ok(text != "0")
    }
}

impl Argument for Fraction {
    fn parse(text: &str) -> Result<Self> {
        let (numerator, denominator) = (i64::parse(text)?, 1);
        Ok(Self {
            numerator,
            denominator,
        })
    }
}

/// Only a device's properties are given as text in a recipe.
impl Argument for &str {
    fn parse(_: &str) -> Result<Self> {
        Ok(include_str!("device.json"))
    }
}

const POINTEE: u32 = 0x3f80_0000;

impl Argument for *mut c_void {
    fn parse(_: &str) -> Result<Self> {
        Ok(std::ptr::from_ref(leak([POINTEE; 16])).cast_mut().cast())
    }
}

/// cuDNN may hand back a copy of what a pointer pointed to.
impl Shown for *mut c_void {
    fn shown(&self) -> String {
        // SAFETY: all pointers in this program lead to host memory of four bytes or more.
        format!("{:?}", unsafe { self.cast::<u32>().as_ref() })
    }
}

impl Argument for &Handle {
    fn parse(_: &str) -> Result<Self> {
        // SAFETY: the handle is never dropped, and the program has one thread and one context.
        let made = unsafe { create() };
        made.map(leak)
            .map_err(|_| Error::InvalidArgument("there is no GPU for a handle".into()))
    }
}

impl Shown for &Handle {
    fn shown(&self) -> String {
        self.as_raw().shown()
    }
}

impl<T: Argument> Argument for &[T] {
    fn parse(text: &str) -> Result<Self> {
        let values: Result<Vec<_>> = text.split_terminator(',').map(T::parse).collect();
        Ok(values?.leak())
    }
}

impl<T: Shown> Shown for &[T] {
    fn shown(&self) -> String {
        format!("{:?}", Vec::from_iter(self.iter().map(T::shown)))
    }
}

impl<T: Shown> Shown for Vec<T> {
    fn shown(&self) -> String {
        (&self[..]).shown()
    }
}

impl Argument for Operation {
    fn parse(_: &str) -> Result<Self> {
        recipes::first::<OperationConvolutionForward>().map(Self::from)
    }
}

impl Shown for Operation {
    fn shown(&self) -> String {
        format!("{self:?}")
    }
}

/// Makes a descriptor that another is to be given.
pub fn descriptor<T: Described>(text: &str) -> Result<&'static T> {
    static NEXT_ID: AtomicI64 = AtomicI64::new(100);
    let made: Box<dyn std::any::Any> = match T::NAME {
        "Tensor" => Box::new(tensor(text, NEXT_ID.fetch_add(1, Ordering::Relaxed))?),
        "OperationGraph" if text == "sum" => Box::new(sum()?),
        "EngineCfg" => Box::new(configs()?.remove(0)),
        "Engine" => Box::new(configs()?[0].engine()?),
        "KnobInfo" => Box::new(configs()?[0].engine()?.knob_info()?.remove(0)),
        "LayoutInfo" => Box::new(configs()?[0].engine()?.layout_info()?.remove(0)),
        _ => Box::new(recipes::first::<T>()?),
    };
    Ok(Box::leak(made.downcast().unwrap()))
}

fn configs() -> Result<Vec<EngineCfg>> {
    recipes::first::<EngineHeur>()?.results()
}

fn sum() -> Result<OperationGraph> {
    let [a, b, c] = [1, 2, 3].map(|id| tensor("1:FLOAT:virtual", id));
    let node = OperationPointwise::builder()?.pw_descriptor(&recipes::first()?)?;
    let node = node.xdesc(&a?)?.bdesc(&b?)?.ydesc(&c?)?;
    // SAFETY: these are the attributes that an addition and a graph require.
    unsafe {
        OperationGraph::builder()?
            .ops(&[node.finalize()?.into()])?
            .finalize()
    }
}

fn tensor(text: &str, id: i64) -> Result<Tensor> {
    let mut parts = text.split(':');
    let shape = parts.next().filter(|shape| shape.contains('x'));
    let shape = <&[i64]>::parse(&shape.unwrap_or("1x1x1x1").replace('x', ","))?;
    let data_type = DataType::parse(parts.next().unwrap_or("FLOAT"))?;
    let flag = parts.next();

    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    if flag == Some("nhwc") {
        order.sort_by_key(|axis| *axis != 1);
    }
    let (mut strides, mut stride) = (vec![0; shape.len()], 1);
    for axis in order {
        strides[axis] = stride;
        stride *= shape[axis];
    }
    let builder = Tensor::builder()?
        .dimensions(shape)?
        .strides(&strides)?
        .data_type(data_type)?
        .byte_alignment(16)?
        .is_virtual(flag == Some("virtual"))?
        .unique_id(id)?;
    // SAFETY: it is a whole and dense tensor.
    unsafe { builder.finalize() }
}
