//! Serde for a type that travels, through `valir`'s copy of serde.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Field, Type, ext::IdentExt, parse_quote};

use super::Checks;
use crate::ast::{Data, types};

/// The types of the fields that have to be `Payload`, and are assumed to be.
pub(super) fn assumed_types(data: &Data) -> Vec<Type> {
    assumed_fields(&mut data.clone()).into_iter().map(|field| field.ty.clone()).collect()
}

/// Assumes of each of those types the trait `bound`, from `valir`'s private module.
pub(super) fn assumptions(valir: &TokenStream, data: &Data, bound: &TokenStream) -> TokenStream {
    let types = assumed_types(data);
    quote!(#(for<'__any> #types: #valir::__private::#bound,)*)
}

/// Requires `bound` of each of the [`assumed_types`], and `markers` of the other fields.
pub(super) fn checks(
    valir: &TokenStream,
    data: &Data,
    bound: &TokenStream,
    markers: &TokenStream,
) -> Checks {
    let mut checks = Checks::new(valir);
    for ty in assumed_types(data) {
        checks.require(&ty, bound);
    }
    for Field { ty, .. } in data.clone().custom_fields() {
        if !types::mentions(ty.to_token_stream(), &["Self"]) {
            checks.require_std(ty, markers);
        }
    }
    checks
}

/// The type, deriving whichever of `Serialize` and `Deserialize` its author did not.
pub(super) fn with_serde(valir: &TokenStream, data: &Data) -> TokenStream {
    let (import, path) = path_as_text(valir, data);
    let missing = ["Serialize", "Deserialize"].into_iter().filter(|name| !data.derives(name));
    let missing = missing.map(|name| format_ident!("{name}"));
    let derive = quote!(#[derive(#(#valir::__private::serde::#missing),*)]);

    let serde = format!("{path}::__private::serde");
    let name = data.name().unraw();
    let mut data = data.clone();
    let mut aliases = Vec::new();
    for (index, field) in assumed_fields(&mut data).into_iter().enumerate() {
        // Serde reads bounds from strings, in which a type would lose its place and its `$crate`.
        let (alias, ty) =
            (format_ident!("__{name}Field{index}", span = Span::call_site()), &field.ty);
        aliases.push(quote!(type #alias = #ty;));
        let write = format!("for<'__any> {alias}: {serde}::Serialize");
        // Not `DeserializeOwned`: the compiler cannot choose between two such bounds on one type.
        let read = format!("{alias}: {serde}::Deserialize<'de>");
        field.attrs.push(parse_quote!(#[serde(bound(serialize = #write, deserialize = #read))]));
    }
    if !data.names_serde_crate() {
        data.item.attrs.push(parse_quote!(#[serde(crate = #serde)]));
    }
    let item = &data.item;
    quote!(#import #(#aliases)* #derive #item)
}

/// As [`with_serde`], but a unit struct is stored as `{}`, so that it can gain a field later.
pub(super) fn payload(valir: &TokenStream, data: &Data) -> TokenStream {
    if !data.is_unit_struct() || data.derives("Serialize") || data.derives("Deserialize") {
        return with_serde(valir, data);
    }
    let mut item = data.item.clone();
    let attrs = item.attrs.extract_if(.., |attr| attr.path().is_ident("serde"));
    let attrs: Vec<_> = attrs.collect();
    let name = data.name();
    let braced = with_serde(valir, &Data { item: parse_quote!(#(#attrs)* struct #name {}) });
    let serde = quote!(#valir::__private::serde);
    let result = quote!(::core::result::Result);
    quote! {
        #item

        const _: () = {
            type __Unit = #name;

            const _: () = {
                #braced

                #[automatically_derived]
                impl #serde::Serialize for __Unit {
                    fn serialize<__S: #serde::Serializer>(&self, __to: __S) -> #result<__S::Ok, __S::Error> {
                        #serde::Serialize::serialize(&#name {}, __to)
                    }
                }

                #[automatically_derived]
                impl<'de> #serde::Deserialize<'de> for __Unit {
                    fn deserialize<__D: #serde::Deserializer<'de>>(__from: __D) -> #result<Self, __D::Error> {
                        <#name as #serde::Deserialize>::deserialize(__from).map(|_| Self)
                    }
                }
            };
        };
    }
}

fn assumed_fields(data: &mut Data) -> Vec<&mut Field> {
    // A bound on a field that holds the type itself would be circular.
    let name = data.name().to_string();
    let mut fields = data.plain_fields();
    fields.retain(|field| !types::mentions(field.ty.to_token_stream(), &[&name, "Self"]));
    fields
}

/// The path of `valir` for serde's string options, and an import that the path may need.
fn path_as_text(valir: &TokenStream, data: &Data) -> (TokenStream, String) {
    if types::mentions(valir.clone(), &["$crate"]) {
        let alias = format_ident!("__valir_for_{}", data.default_job_name());
        (quote!(use #valir as #alias;), alias.to_string())
    } else {
        (TokenStream::new(), valir.to_string())
    }
}
