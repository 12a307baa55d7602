//! `#[debounce]` or `#[throttle]` on one item with the attribute that it modifies.
//!
//! The compiler expands the topmost attribute first, and shows it the others. That one takes them
//! off the item and acts for all, so the order in which they were written does not matter.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Item, Meta, Path, Result};

use crate::attr::{Macro, Options};

const STACKABLE: &[Macro] =
    &[Macro::Debounce, Macro::Throttle, Macro::Job, Macro::EventHandler, Macro::Event];

/// The arguments of an attribute that another has acted for.
const TAKEN: &str = "__taken";

/// Attributes that are expanded as one, topmost first.
pub(crate) struct Stack(Vec<Layer>);

struct Layer {
    attribute: Macro,
    args: TokenStream,
    span: Span,
    /// How it was spelled, unless it is the one that the compiler called.
    path: Option<Path>,
}

impl Stack {
    /// The `attribute` that is being expanded, and those of `item` that belong with it.
    pub(crate) fn take(attribute: Macro, args: TokenStream, item: &mut Item) -> Self {
        let mut layers = vec![Layer { attribute, args, span: Span::call_site(), path: None }];
        let attrs = match item {
            Item::Fn(item) => &mut item.attrs,
            Item::Struct(item) => &mut item.attrs,
            Item::Enum(item) => &mut item.attrs,
            _ => return Self(layers),
        };
        let below: Vec<_> = attrs.iter().filter_map(Layer::of).collect();
        // Without a window, each attribute means what it does alone.
        let has_window = layers.iter().chain(&below).any(|layer| layer.attribute.is_window());
        if has_window && STACKABLE.contains(&attribute) {
            attrs.retain(|attr| Layer::of(attr).is_none());
            layers.extend(below);
        }
        Self(layers)
    }

    /// The attribute that says what the item is.
    pub(crate) fn principal(&self) -> Macro {
        self.0.iter().find(|layer| !layer.attribute.is_window()).unwrap_or(&self.0[0]).attribute
    }

    /// Returns the options that could be read, and the first mistake among the others.
    pub(crate) fn options(&self) -> (Options, Result<()>) {
        let (mut options, mut outcome) = (Options::default(), Ok(()));
        for (at, layer) in self.0.iter().enumerate() {
            let is_window = layer.attribute.is_window();
            let rival = self.0[..at].iter().find(|it| it.attribute.is_window() == is_window);
            outcome = outcome.and(match rival {
                Some(rival) => Err(layer.clash(rival)),
                None => options.read(layer.attribute, layer.span, layer.args.clone()),
            });
        }
        (options, outcome)
    }

    /// A use of each attribute that was taken, which expands to nothing. Without it, the compiler
    /// would report the attribute's import as unused, and miss that it has none.
    pub(crate) fn mentions(&self) -> TokenStream {
        let paths = self.0.iter().flat_map(|layer| &layer.path);
        let taken = quote::format_ident!("{TAKEN}");
        quote!(#(#[#paths(#taken)] const _: () = ();)*)
    }

    pub(crate) fn is_mention(args: &TokenStream) -> bool {
        args.to_string() == TAKEN
    }
}

impl Layer {
    fn of(attr: &Attribute) -> Option<Self> {
        let name = &attr.path().segments.last()?.ident;
        let attribute = *STACKABLE.iter().find(|attribute| name == attribute.name())?;
        let args = match &attr.meta {
            Meta::Path(_) => TokenStream::new(),
            Meta::List(list) => list.tokens.clone(),
            Meta::NameValue(pair) => pair.eq_token.to_token_stream(),
        };
        Some(Self { attribute, args, span: name.span(), path: Some(attr.path().clone()) })
    }

    fn clash(&self, rival: &Self) -> Error {
        let (first, second) = (rival.attribute.name(), self.attribute.name());
        let message = if first == second {
            format!("`#[{second}]` is given twice; remove one")
        } else if self.attribute.is_window() {
            "a call waits in one window, so keep either `#[debounce]` or `#[throttle]`\n\
             a debounce with `max_wait` also runs while calls keep coming"
                .to_owned()
        } else {
            format!(
                "the window could belong to `#[{first}]` or to `#[{second}]`\n\
                 give each an item of its own"
            )
        };
        Error::new(self.span, message)
    }
}
