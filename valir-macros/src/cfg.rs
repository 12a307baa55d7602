//! `#[cfg]` and `#[cfg_attr]` on parameters, fields and variants.
//!
//! An attribute macro sees these unevaluated, and they cannot be repeated on all that is generated
//! from a parameter: a `where` clause takes no attributes. So the item is emitted once for each
//! answer to its first condition, under the same attribute, and the compiler expands the true one.
//! The later stages then never meet a condition.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{
    Attribute, Fields, FnArg, Item, Meta, Token,
    parse::{ParseStream, Parser},
    parse_quote,
    punctuated::Punctuated,
};

use crate::attr::{Macro, Options};

pub(crate) fn split(
    attribute: Macro,
    args: &TokenStream,
    options: &Options,
    item: &Item,
) -> Option<TokenStream> {
    let (condition, if_true) = Assumption::apply(true, item)?;
    let (_, if_false) = Assumption::apply(false, item)?;
    let valir = options.valir();
    let name = quote::format_ident!("{}", attribute.name());
    Some(quote! {
        #[cfg(#condition)]
        #[#valir::#name(#args)]
        #if_true

        #[cfg(not(#condition))]
        #[#valir::#name(#args)]
        #if_false
    })
}

/// An answer to the first condition in an item.
struct Assumption {
    holds: bool,
    condition: Option<TokenStream>,
}

impl Assumption {
    fn apply(holds: bool, item: &Item) -> Option<(TokenStream, Item)> {
        let mut assumption = Self { holds, condition: None };
        let mut item = item.clone();
        match &mut item {
            Item::Fn(item) => retain(&mut item.sig.inputs, |input| match input {
                FnArg::Typed(input) => assumption.keeps(&mut input.attrs),
                FnArg::Receiver(_) => true,
            }),
            Item::Struct(item) => assumption.apply_to_fields(&mut item.fields),
            Item::Enum(item) => retain(&mut item.variants, |variant| {
                let kept = assumption.keeps(&mut variant.attrs);
                assumption.apply_to_fields(&mut variant.fields);
                kept
            }),
            _ => {}
        }
        Some((assumption.condition?, item))
    }

    fn apply_to_fields(&mut self, fields: &mut Fields) {
        let fields = match fields {
            Fields::Named(fields) => &mut fields.named,
            Fields::Unnamed(fields) => &mut fields.unnamed,
            Fields::Unit => return,
        };
        retain(fields, |field| self.keeps(&mut field.attrs));
    }

    /// Settles the first condition if it is among `attrs`, and says whether their owner stays.
    fn keeps(&mut self, attrs: &mut Vec<Attribute>) -> bool {
        if self.condition.is_some() {
            return true;
        }
        let first = attrs.iter().enumerate().find_map(|(at, attr)| Some((at, conditional(attr)?)));
        let Some((at, (condition, implied))) = first else { return true };
        self.condition = Some(condition);
        let attr = attrs.remove(at);
        if self.holds {
            attrs.splice(at..at, implied.iter().map(|meta| parse_quote!(#[#meta])));
        }
        self.holds || attr.path().is_ident("cfg_attr")
    }
}

/// The condition of a `cfg` or `cfg_attr`, and the attributes that depend on it.
fn conditional(attr: &Attribute) -> Option<(TokenStream, Punctuated<Meta, Token![,]>)> {
    let list = attr.meta.require_list().ok()?;
    if !list.path.is_ident("cfg") && !list.path.is_ident("cfg_attr") {
        return None;
    }
    let parser = |input: ParseStream| {
        let mut condition = TokenStream::new();
        while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            condition.extend([input.parse::<TokenTree>()?]);
        }
        Ok((condition, Punctuated::parse_terminated(input)?))
    };
    parser.parse2(list.tokens.clone()).ok()
}

fn retain<T>(list: &mut Punctuated<T, Token![,]>, mut keep: impl FnMut(&mut T) -> bool) {
    let entries = std::mem::take(list).into_iter();
    *list = entries.filter_map(|mut entry| keep(&mut entry).then_some(entry)).collect();
}
