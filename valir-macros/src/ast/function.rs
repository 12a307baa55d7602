//! A function whose owned parameters travel and whose borrowed parameters are provided.

use heck::ToUpperCamelCase;
use quote::quote;
use syn::{
    Attribute, FnArg, Ident, ItemFn, Pat, PatType, Path, ReturnType, Type, ext::IdentExt,
    parse_quote,
};

use super::{Data, Member, types};

pub(crate) struct Function {
    /// The function without the attributes that belong to its payload.
    pub item: ItemFn,
    /// Every parameter but `self`.
    pub params: Vec<Param>,
    /// The `#[serde]` attributes that were on the function.
    pub serde: Vec<Attribute>,
    /// The function's name in CamelCase, if that is an identifier.
    pub payload_name: Option<Ident>,
}

pub(crate) struct Param {
    /// Docs and `#[serde]` attributes, which belong to the field.
    pub attrs: Vec<Attribute>,
    pub pat: Pat,
    /// The name of the payload's field. A pattern has none.
    pub field: Option<Ident>,
    pub ty: Type,
    pub source: Source,
}

/// Where an argument comes from.
pub(crate) enum Source {
    Payload,
    /// `&T`, with its `T`.
    Need(Type),
    /// `Option<&T>`, with its `T`.
    Optional(Type),
}

impl Function {
    pub(super) fn new(mut item: ItemFn) -> Self {
        let serde = item.attrs.extract_if(.., |attr| attr.path().is_ident("serde")).collect();
        let typed = item.sig.inputs.iter_mut().filter_map(|input| match input {
            FnArg::Typed(input) => Some(input),
            FnArg::Receiver(_) => None,
        });
        let mut params: Vec<_> = typed.map(Param::take).collect();
        trim_field_names(&mut params);
        let name = &item.sig.ident;
        let payload_name = identifier(&name.unraw().to_string().to_upper_camel_case(), name);
        Self { item, params, serde, payload_name }
    }

    pub(crate) fn name(&self) -> &Ident {
        &self.item.sig.ident
    }

    pub(crate) fn default_name(&self) -> String {
        self.name().unraw().to_string()
    }

    /// The return type, unless it is `()`.
    pub(crate) fn returns(&self) -> Option<&Type> {
        match &self.item.sig.output {
            ReturnType::Type(_, ty) if !types::is_unit(ty) => Some(types::bare(ty)),
            _ => None,
        }
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(|param| param.is_owned())
    }

    pub(crate) fn members(&self) -> Vec<Member<'_>> {
        self.owned().map(Param::member).collect()
    }

    /// The struct `name` with a field for each of `params`, whose type `type_of` gives.
    pub(crate) fn payload<'a>(
        &self,
        name: &Ident,
        derives: &[Path],
        params: impl Iterator<Item = &'a Param>,
        type_of: impl Fn(&Param) -> Type,
    ) -> Data {
        let function = self.default_name();
        let fields: Vec<_> = params
            .filter_map(|param| {
                let (field, attrs, ty) = (param.field.as_ref()?, &param.attrs, type_of(param));
                let about = format!("The `{}` argument of `{function}`.", field.unraw());
                let doc = (!attrs.iter().any(is_doc)).then(|| quote!(#[doc = #about]));
                Some(quote!(#doc #(#attrs)* pub #field: #ty))
            })
            .collect();
        let body = if fields.is_empty() { quote!(;) } else { quote!({ #(#fields),* }) };

        let mut docs: Vec<_> = self.item.attrs.iter().filter(|attr| is_doc(attr)).collect();
        let about = format!("The job that runs `{function}`.");
        let default_doc = parse_quote!(#[doc = #about]);
        if docs.is_empty() {
            docs.push(&default_doc);
        }
        // A doc comment inside the function's body is an inner attribute, so restate each.
        let docs = docs.iter().map(|doc| &doc.meta);
        let derives = (!derives.is_empty()).then(|| quote!(#[derive(#(#derives),*)]));
        let (serde, vis) = (&self.serde, &self.item.vis);
        let item = parse_quote! {
            #(#[#docs])*
            #derives
            #(#serde)*
            // The user chose these as parameters, not as fields.
            #[allow(
                clippy::pub_underscore_fields,
                clippy::struct_excessive_bools,
                clippy::struct_field_names
            )]
            #vis struct #name #body
        };
        Data { item }
    }
}

impl Param {
    fn take(input: &mut PatType) -> Self {
        let moves = |attr: &mut Attribute| is_doc(attr) || attr.path().is_ident("serde");
        let attrs = input.attrs.extract_if(.., moves).collect();
        let ty = types::bare(&input.ty).clone();
        let source = match types::provided(&ty) {
            None => Source::Payload,
            Some(reference) => {
                let target = types::bare(&reference.elem).clone();
                match ty {
                    Type::Reference(_) => Source::Need(target),
                    _ => Source::Optional(target),
                }
            }
        };
        let mut param = Self { attrs, pat: (*input.pat).clone(), field: None, ty, source };
        param.field = param.name().cloned();
        param
    }

    pub(crate) fn name(&self) -> Option<&Ident> {
        match &self.pat {
            Pat::Ident(pat) => Some(&pat.ident),
            _ => None,
        }
    }

    pub(crate) fn is_owned(&self) -> bool {
        matches!(self.source, Source::Payload)
    }

    pub(crate) fn member(&self) -> Member<'_> {
        Member { name: self.name(), field: self.field.as_ref(), ty: &self.ty }
    }

    /// How a message refers to this parameter.
    pub(crate) fn label(&self) -> String {
        self.name().map_or_else(|| "this parameter".into(), |name| format!("`{name}`"))
    }
}

/// Makes `_x` the field `x`, so that marking a parameter unused does not change what is stored.
fn trim_field_names(params: &mut [Param]) {
    for at in 0..params.len() {
        let Some(name) = &params[at].field else { continue };
        let text = name.to_string();
        let trimmed = text.strip_prefix('_').and_then(|rest| identifier(rest, name));
        if trimmed.is_some() && params.iter().all(|other| other.field != trimmed) {
            params[at].field = trimmed;
        }
    }
}

/// `text` as an identifier, raw if it has to be, that stands where `origin` does.
fn identifier(text: &str, origin: &Ident) -> Option<Ident> {
    if !text.starts_with(char::is_alphabetic) || ["self", "Self", "super", "crate"].contains(&text)
    {
        return None;
    }
    let mut ident: Ident =
        syn::parse_str(text).or_else(|_| syn::parse_str(&format!("r#{text}"))).ok()?;
    ident.set_span(origin.span());
    Some(ident)
}

fn is_doc(attr: &Attribute) -> bool {
    attr.path().is_ident("doc") && attr.meta.require_name_value().is_ok()
}
