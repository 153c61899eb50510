use serde::{Deserialize, Serialize};

use super::{Target, is_default};

/// The type of a constant, field, parameter or result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Type {
    /// `void`.
    Void,
    /// A number.
    Scalar(Scalar),
    /// A type item of the same library.
    Named(String),
    /// `T *`.
    Pointer(Box<Type>),
    /// `const T *`.
    ConstPointer(Box<Type>),
    /// `T[len]`; a flexible array member has length 0.
    Array {
        /// The element.
        of: Box<Type>,
        /// The number of elements.
        len: u64,
    },
    /// A pointer to a function.
    Callback(Box<Signature>),
}

impl Type {
    /// Calls `visit` on this type and on each type written inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Type)) {
        visit(self);
        match self {
            Self::Pointer(inner) | Self::ConstPointer(inner) | Self::Array { of: inner, .. } => {
                inner.walk(visit);
            }
            Self::Callback(signature) => signature.types().for_each(|ty| ty.walk(visit)),
            Self::Void | Self::Scalar(_) | Self::Named(_) => {}
        }
    }
}

/// A number type. Those whose width or sign depends on the target stay symbolic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "named after the C types")]
pub enum Scalar {
    Bool,
    Char,
    SChar,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    LongLong,
    ULongLong,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    /// `ptrdiff_t` and `intptr_t`.
    ISize,
    /// `size_t` and `uintptr_t`.
    USize,
    Float,
    Double,
}

impl Scalar {
    /// The fixed-width type that this one is on `target`.
    pub fn fixed(self, target: Target) -> Self {
        use Scalar::*;
        match self {
            Char if target == Target::LinuxAarch64 => U8,
            Long if target == Target::Win64 => I32,
            ULong if target == Target::Win64 => U32,
            Char | SChar => I8,
            UChar => U8,
            Short => I16,
            UShort => U16,
            Int => I32,
            UInt => U32,
            Long | LongLong | ISize => I64,
            ULong | ULongLong | USize => U64,
            fixed => fixed,
        }
    }

    /// The size in bytes, which is also the alignment.
    pub fn size(self, target: Target) -> u64 {
        use Scalar::*;
        match self.fixed(target) {
            Bool | I8 | U8 => 1,
            I16 | U16 => 2,
            I32 | U32 | Float => 4,
            _ => 8,
        }
    }
}

/// What a function takes and returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// The result.
    pub returns: Type,
    /// The fixed parameters.
    pub params: Vec<Param>,
    /// Whether `...` follows them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variadic: bool,
}

impl Signature {
    /// The parameter types, then the result type.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let params = self.params.iter().map(|param| &param.ty);
        params.chain([&self.returns])
    }
}

/// One parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    /// Its name, if the header gives one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Its type. One written as an array is a pointer, as in C.
    #[serde(rename = "type")]
    pub ty: Type,
    /// The bound, if it is written as an array.
    #[serde(default, skip_serializing_if = "is_default")]
    pub array: Option<Bound>,
    /// Which way data flows, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub direction: Option<Direction>,
    /// How many elements it points to, where that is known not to be one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub length: Option<Length>,
    /// Whether it points to the GPU's memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: bool,
    /// What tells how many elements the function writes, if it is an array.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filled: Option<Filled>,
    /// Whether its `char`s are bytes, where they would otherwise be text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub binary: bool,
}

/// What tells how many elements of an array a function writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filled {
    /// The function stores the number through the parameter of this name. If the array's length
    /// is unstated, that parameter also brings it in, and a call with null arrays only counts.
    Param(String),
    /// This function does, when it is given the same arguments with a counter in the array's place.
    Function(String),
}

/// How many elements a pointer parameter points to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Length {
    /// As many as the integer parameter of this name says.
    Param(String),
    /// A number that the call's arguments do not state.
    Unstated,
}

/// What stands between the brackets of an array parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// `[]`, or a length known only at run time.
    Open,
    /// `[n]`.
    Fixed(u64),
}

/// Which way data flows through a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The function reads it.
    In,
    /// The function writes it.
    Out,
    /// The function reads and writes it.
    InOut,
}
