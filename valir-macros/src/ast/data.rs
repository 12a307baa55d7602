//! A struct or an enum whose values travel.

use heck::ToSnakeCase;
use proc_macro2::TokenTree;
use syn::{
    Attribute, DeriveInput, Field, Fields, Ident, Path, Token, ext::IdentExt,
    punctuated::Punctuated,
};

use super::Member;

/// The serde options under which a field's own `Serialize` or `Deserialize` goes unused.
const OVERRIDES: &[&str] = &[
    "bound",
    "deserialize_with",
    "from",
    "into",
    "serialize_with",
    "skip",
    "skip_deserializing",
    "skip_serializing",
    "try_from",
    "with",
];

#[derive(Clone)]
pub(crate) struct Data {
    pub item: DeriveInput,
}

impl Data {
    pub(crate) fn name(&self) -> &Ident {
        &self.item.ident
    }

    /// The name of the function that would make this struct, so that either can replace the other.
    pub(crate) fn default_job_name(&self) -> String {
        self.name().unraw().to_string().to_snake_case()
    }

    pub(crate) fn type_name(&self) -> String {
        self.name().unraw().to_string()
    }

    pub(crate) fn is_unit_struct(&self) -> bool {
        matches!(&self.item.data, syn::Data::Struct(data) if matches!(data.fields, Fields::Unit))
    }

    /// Whether one of the type's own `#[derive]` attributes lists `name`.
    pub(crate) fn derives(&self, name: &str) -> bool {
        let lists = self.item.attrs.iter().filter(|attr| attr.path().is_ident("derive"));
        lists
            .flat_map(|list| list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated))
            .flatten()
            .any(|path| path.segments.last().is_some_and(|last| last.ident == name))
    }

    /// The fields of a struct. An enum has none that every value has.
    pub(crate) fn members(&self) -> Vec<Member<'_>> {
        let syn::Data::Struct(data) = &self.item.data else { return Vec::new() };
        let fields = data.fields.iter().map(|field| (field.ident.as_ref(), &field.ty));
        fields.map(|(name, ty)| Member { name, field: name, ty }).collect()
    }

    /// The fields that travel by their own type's `Serialize` and `Deserialize`.
    pub(crate) fn plain_fields(&mut self) -> Vec<&mut Field> {
        self.sort_fields().0
    }

    /// The fields that serde is told to skip, or to treat in some other way.
    pub(crate) fn custom_fields(&mut self) -> Vec<&mut Field> {
        self.sort_fields().1
    }

    fn sort_fields(&mut self) -> (Vec<&mut Field>, Vec<&mut Field>) {
        let is_plain = |attrs: &[Attribute]| !has_serde_option(attrs, OVERRIDES);
        let groups = match &mut self.item.data {
            syn::Data::Struct(data) => vec![(true, &mut data.fields)],
            syn::Data::Enum(data) => {
                data.variants.iter_mut().map(|it| (is_plain(&it.attrs), &mut it.fields)).collect()
            }
            syn::Data::Union(_) => Vec::new(),
        };
        let (mut plain, mut custom) = (Vec::new(), Vec::new());
        for (in_plain_group, fields) in groups {
            for field in fields {
                let is_plain =
                    is_plain(&self.item.attrs) && in_plain_group && is_plain(&field.attrs);
                if is_plain { plain.push(field) } else { custom.push(field) }
            }
        }
        (plain, custom)
    }

    pub(crate) fn names_serde_crate(&self) -> bool {
        has_serde_option(&self.item.attrs, &["crate"])
    }
}

fn has_serde_option(attrs: &[Attribute], names: &[&str]) -> bool {
    let lists = attrs.iter().flat_map(|attr| attr.meta.require_list());
    lists.filter(|list| list.path.is_ident("serde")).flat_map(|list| list.tokens.clone()).any(
        |token| matches!(token, TokenTree::Ident(word) if names.iter().any(|name| word == name)),
    )
}
