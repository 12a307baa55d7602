//! The annotated item, sorted into the parts that the later stages ask about.

mod data;
mod function;
pub(crate) mod key;
pub(crate) mod types;

use syn::{Ident, Item, Type};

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

/// A value in a payload, as a key or `collect` refers to it.
pub(crate) struct Member<'a> {
    /// What its author called it. A field of a tuple struct has no name.
    pub name: Option<&'a Ident>,
    /// The field that holds it: `x` for a parameter `_x`.
    pub field: Option<&'a Ident>,
    pub ty: &'a Type,
}

impl Member<'_> {
    pub(crate) fn answers_to(&self, name: &Ident) -> bool {
        [self.name, self.field].contains(&Some(name))
    }
}

/// What an attribute makes of an item, once both have been found valid.
#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    /// A function, and the name of the payload struct to make from its parameters.
    FunctionJob(&'a Function, &'a Ident),
    StructJob(&'a Data),
    /// A function, and the job that it `handles`.
    Step(&'a Function, &'a Type),
    Event(&'a Data),
    /// A function, and the type of its owned parameter.
    EventHandler(&'a Function, &'a Type),
    Context(&'a Data),
    /// A function, and its return type.
    Scoped(&'a Function, &'a Type),
}
