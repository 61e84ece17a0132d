//! Showing that a generic `repr(C)` struct has no padding, whatever its arguments.
//!
//! A constant that depends on the arguments is evaluated only where it is used, and `Pod` has nothing that must be used.
//! So the proof has to hold for all of them at once. There are two:
//!
//! - Every field is one type, or arrays of it. A size is a multiple of its alignment, so they follow each other closely.
//! - The parameters are only the lengths of arrays. One constant then checks the layouts of the elements.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, Generics, Result, Type};

/// What compiles only if there is no padding.
#[derive(Default)]
pub struct Proof {
    /// For the struct's module.
    pub items: TokenStream,
    /// For a function that has the struct's parameters.
    pub statements: TokenStream,
}

pub fn prove_unpadded(
    name: &Ident,
    generics: &Generics,
    fields: &[&Type],
    is_aligned: bool,
) -> Result<Proof> {
    let refusal = || {
        let message = "a generic struct may have padding: use concrete types, `#[repr(transparent)]` or `#[repr(C, packed)]`";
        Error::new_spanned(generics, message)
    };
    if is_aligned {
        return Err(refusal());
    }
    let innermost: Vec<&Type> = fields.iter().map(|field| element(field, &|_| false)).collect();
    let text = |ty: &Type| ty.to_token_stream().to_string();
    let has_macro = |ty: &&Type| mentions(ty.to_token_stream(), &[]);
    if innermost.windows(2).all(|pair| text(pair[0]) == text(pair[1]) && !pair.iter().any(has_macro)) {
        // The same text is not always the same type, as with the `$crate` of two macros.
        let is_same = |pair: &[&Type]| quote!(let _ = [#(::core::marker::PhantomData::<#pair>),*];);
        let statements = innermost.windows(2).map(is_same).collect();
        return Ok(Proof { statements, ..Proof::default() });
    }

    let parameters: Vec<Ident> = (generics.type_params().map(|parameter| &parameter.ident))
        .chain(generics.const_params().map(|parameter| &parameter.ident))
        .map(Ident::unraw)
        .collect();
    let is_concrete = |ty: &Type| !mentions(ty.to_token_stream(), &parameters);
    let layouts = fields.iter().map(|field| {
        let (element, repeats) = (element(field, &is_concrete), !is_concrete(field));
        is_concrete(element)
            .then(|| quote!((::core::alloc::Layout::new::<#element>(), #repeats)))
            .ok_or_else(refusal)
    });
    let layouts = layouts.collect::<Result<Vec<_>>>()?;
    let message = format!(
        "`{name}` has padding at some lengths, so it cannot be `Pod`: give its arrays elements of the widest type, and fill the gaps with fields"
    );
    let is_full = quote!(::pgas::__private::is_never_padded([#(#layouts),*]));
    let items = quote_spanned!(name.span()=> const _: () = ::core::assert!(#is_full, #message););
    Ok(Proof { items, ..Proof::default() })
}

/// Goes from an array to its element, until that is `wanted` or no array.
fn element<'a>(ty: &'a Type, wanted: &dyn Fn(&Type) -> bool) -> &'a Type {
    match ty {
        _ if wanted(ty) => ty,
        Type::Array(array) => element(&array.elem, wanted),
        Type::Group(group) => element(&group.elem, wanted),
        Type::Paren(paren) => element(&paren.elem, wanted),
        _ => ty,
    }
}

/// Whether `tokens` have one of `parameters`, or `Self` or a macro, which could stand for anything.
fn mentions(tokens: TokenStream, parameters: &[Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), parameters),
        TokenTree::Ident(ident) => ident == "Self" || parameters.contains(&ident.unraw()),
        TokenTree::Punct(punct) => punct.as_char() == '!',
        TokenTree::Literal(_) => false,
    })
}
