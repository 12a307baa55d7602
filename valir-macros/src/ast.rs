//! The annotated item, sorted into the parts that the later stages ask about.

mod data;
mod function;
pub(crate) mod key;
pub(crate) mod types;

use syn::Item;

pub(crate) use self::{
    data::Data,
    function::{Function, Param, Source},
};

pub(crate) enum Input {
    Function(Box<Function>),
    /// A struct or an enum.
    Data(Box<Data>),
    Other(Box<Item>),
}

impl Input {
    pub(crate) fn new(item: Item) -> Self {
        match item {
            Item::Fn(item) => Self::Function(Box::new(Function::new(item))),
            Item::Struct(item) => Self::Data(Box::new(Data { item: item.into() })),
            Item::Enum(item) => Self::Data(Box::new(Data { item: item.into() })),
            other => Self::Other(Box::new(other)),
        }
    }
}

/// What an attribute makes of an item, once both have been found valid.
#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    /// A function, and the name of the payload struct to make from its parameters.
    FunctionJob(&'a Function, &'a syn::Ident),
    StructJob(&'a Data),
    /// A function, and the job that it `handles`.
    Step(&'a Function, &'a syn::Type),
    Context(&'a Data),
    /// A function, and its return type.
    Scoped(&'a Function, &'a syn::Type),
}
