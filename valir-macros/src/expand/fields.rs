//! Serde for a job that asks nothing special of it: a few calls to `valir`'s `Shape`, which take a
//! fraction of the time to compile that serde's derive does.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Ident, ext::IdentExt};

use super::{data, local};
use crate::ast::Data;

/// Within what a `Shape` holds, and the depth to which the compiler follows nested types.
const MOST_FIELDS: usize = 32;

pub(super) struct Fields<'a> {
    valir: &'a TokenStream,
    data: &'a Data,
    names: Vec<&'a Ident>,
}

impl<'a> Fields<'a> {
    /// `None` if the type needs the derive.
    pub(super) fn of(valir: &'a TokenStream, data: &'a Data) -> Option<Self> {
        let syn::Data::Struct(item) = &data.item.data else { return None };
        let names: Vec<_> = item.fields.iter().filter_map(|field| field.ident.as_ref()).collect();
        let mut attrs = data.item.attrs.iter().chain(item.fields.iter().flat_map(|it| &it.attrs));
        let is_plain = !matches!(item.fields, syn::Fields::Unnamed(_))
            && names.len() <= MOST_FIELDS
            && attrs.all(is_inert)
            && !data.derives("Serialize")
            && !data.derives("Deserialize")
            && data::assumed_types(data).len() == names.len();
        is_plain.then_some(Self { valir, data, names })
    }

    /// The bounds that [`Self::decode`] needs.
    pub(super) fn assumptions(&self) -> TokenStream {
        data::assumptions(self.valir, self.data, &quote!(Field))
    }

    /// The type, with `Serialize` and `Deserialize`.
    pub(super) fn item(&self) -> TokenStream {
        let Self { valir, data, names } = self;
        let (item, name, assumed) = (&data.item, data.name(), self.assumptions());
        let (serde, result) = (quote!(#valir::__private::serde), quote!(::core::result::Result));
        let (shape, to, from) = (self.shape(), local("to"), local("from"));
        let values = list(names.iter().map(|name| quote!(&self.#name)));
        let read = self.build(|slots| quote!(#shape.fill(#slots, #from)));
        quote! {
            #item

            #[automatically_derived]
            impl #serde::Serialize for #name where #assumed {
                fn serialize<__S: #serde::Serializer>(&self, #to: __S) -> #result<__S::Ok, __S::Error> {
                    #shape.write(&#values, #to)
                }
            }

            #[automatically_derived]
            impl<'__de> #serde::Deserialize<'__de> for #name where #assumed {
                fn deserialize<__D: #serde::Deserializer<'__de>>(#from: __D) -> #result<Self, __D::Error> {
                    #read
                }
            }
        }
    }

    /// `Job::decode`.
    pub(super) fn decode(&self) -> TokenStream {
        let (valir, shape, from) = (self.valir, self.shape(), local("from"));
        let read = self.build(|slots| quote!(#from.fill(#shape, #slots)));
        quote! {
            fn decode(#from: &#valir::__private::Encoded<'_>) -> ::core::result::Result<Self, #valir::Error> {
                #read
            }
        }
    }

    fn shape(&self) -> TokenStream {
        let (valir, name) = (self.valir, self.data.type_name());
        let fields = self.names.iter().map(|name| name.unraw().to_string());
        quote!((&#valir::__private::Shape { name: #name, fields: &[#(#fields),*] }))
    }

    /// Statements that make the struct of the slots, once `fill` has filled them.
    fn build(&self, fill: impl FnOnce(TokenStream) -> TokenStream) -> TokenStream {
        let Self { valir, names, .. } = self;
        let (error, result) = (local("error"), quote!(::core::result::Result));
        let slots: Vec<_> = (0..names.len()).map(|at| local(&format!("slot{at}"))).collect();
        let fill = fill(list(slots.iter().map(|slot| quote!(&mut #slot))));
        quote! {
            #(let mut #slots = ::core::option::Option::None;)*
            match #fill {
                #result::Ok(()) => #result::Ok(Self { #(#names: #valir::__private::filled(#slots)),* }),
                #result::Err(#error) => #result::Err(#error),
            }
        }
    }
}

fn is_inert(attr: &Attribute) -> bool {
    ["doc", "allow", "derive"].iter().any(|name| attr.path().is_ident(name))
}

/// Nested pairs, as in `(a, (b, ()))`.
fn list(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items.rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}
