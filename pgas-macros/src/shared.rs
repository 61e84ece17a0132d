//! `#[shared]`.

use crate::layout;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, Result, Token, Type, Visibility};

/// A static, whose initial value is optional.
struct Declaration {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    name: Ident,
    ty: Type,
    initial: Option<Expr>,
}

impl Parse for Declaration {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        input.parse::<Token![static]>().map_err(|error| {
            Error::new(
                error.span(),
                "`#[shared]` goes on a `static`: for an array made at run time, use `shared_array!`",
            )
        })?;
        if let Some(token) = input.parse::<Option<Token![mut]>>()? {
            return Err(Error::new_spanned(
                token,
                "remove `mut`: a shared static is written through its view, `NAME.on(world)`",
            ));
        }
        let (name, _, ty) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
        let initial = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        input.parse::<Token![;]>()?;
        Ok(Self { attributes, visibility, name, ty, initial })
    }
}

/// Gives the `Dist` if there is one, and whether the static is atomic.
fn options(input: ParseStream<'_>) -> Result<(Option<TokenStream>, bool)> {
    let (mut dist, mut atomic) = (None, false);
    while !input.is_empty() {
        let unknown = |span| Error::new(span, format!("expected `atomic`, {}", layout::EXPECTED));
        let name: Ident = input.parse().map_err(|error| unknown(error.span()))?;
        match layout::parse(&name, input)? {
            Some(_) if dist.is_some() => {
                return Err(Error::new_spanned(name, "this is a second layout: keep one"));
            }
            Some(given) => dist = Some(given),
            None if name == "atomic" => atomic = layout::expect_no_value(&name, input).map(|()| true)?,
            None => return Err(unknown(name.span())),
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok((dist, atomic))
}

/// The element of `value` at `coordinates`, from `dimension` on. Adds to `lens` the dimension and the length of
/// each list or repeat, which are checked at start-up, when `PES` is known.
fn element(
    value: &Expr,
    dimension: usize,
    shape: &[&Expr],
    lens: &mut Vec<TokenStream>,
) -> Result<TokenStream> {
    let coordinates = Ident::new("coordinates", Span::mixed_site());
    let zero = quote!(::pgas::__private::Zeroable::zeroed());
    let fits = |listed: Option<usize>| match listed.zip(layout::literal(shape[dimension])) {
        Some((listed, room)) if listed > room => {
            let message =
                format!("this lists {listed} entries where {room} fit: shorten it, or lengthen the array");
            Err(Error::new_spanned(value, message))
        }
        _ => Ok(()),
    };
    match value {
        _ if dimension == shape.len() => Ok(quote!(#value)),
        Expr::Group(group) => element(&group.expr, dimension, shape, lens),
        Expr::Repeat(repeat) => {
            let (inner, len) = (element(&repeat.expr, dimension + 1, shape, lens)?, &repeat.len);
            if let Expr::Infer(_) = **len {
                return Ok(inner);
            }
            fits(layout::literal(len))?;
            lens.push(quote!((#dimension, #len)));
            Ok(quote!(if #coordinates[#dimension] < #len { #inner } else { #zero }))
        }
        Expr::Array(list) => {
            let items = list.elems.iter().map(|item| element(item, dimension + 1, shape, lens));
            let (items, positions, len) =
                (items.collect::<Result<Vec<_>>>()?, 0..list.elems.len(), list.elems.len());
            fits(Some(len))?;
            lens.push(quote!((#dimension, #len)));
            Ok(quote!(match #coordinates[#dimension] { #(#positions => #items,)* _ => #zero }))
        }
        _ => Err(Error::new_spanned(value, "expected `[value; _]` or a list `[a, b, c]` for this dimension")),
    }
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let (dist, atomic) = options.parse2(arguments)?;
    let Declaration { attributes, visibility, name, ty, initial } = syn::parse2(item)?;
    let (mut ty, mut shape) = (&ty, Vec::new());
    loop {
        ty = match ty {
            Type::Group(group) => &group.elem,
            Type::Array(array) => {
                shape.push(&array.len);
                &array.elem
            }
            Type::Slice(_) => {
                return Err(Error::new_spanned(ty, "a shared array needs a length: write `[T; 100 * PES]`"));
            }
            _ => break,
        };
    }
    let (dimensions, text) = (shape.len(), name.to_string());
    let dist = dist.unwrap_or(if dimensions == 0 {
        quote!(::pgas::Dist::On(0))
    } else {
        quote!(::pgas::Dist::Cyclic)
    });
    let (pes, coordinates) =
        (Ident::new("pes", Span::mixed_site()), Ident::new("coordinates", Span::mixed_site()));
    let bound = |code: TokenStream| {
        let bind = layout::bind_pes(&quote!(#pes), code.clone());
        quote!({ let _ = #pes; #bind #code })
    };
    let mut lens = Vec::new();
    let initial = match initial.map(|value| element(&value, 0, &shape, &mut lens)).transpose()? {
        Some(value) => {
            let value = bound(quote!(let _ = #coordinates; #value));
            quote!(::core::option::Option::Some(|#pes, #coordinates| #value))
        }
        None => quote!(::core::option::Option::None),
    };
    let [shape, dist, lens] = [quote!([#(#shape),*]), dist, quote!(::std::vec![#(#lens),*])].map(bound);
    let declared = Ident::new(if atomic { "declared_atomic" } else { "declared" }, ty.span());
    let entry = quote_spanned!(ty.span()=> ::pgas::__private::#declared::<#ty, #dimensions, #atomic>(&#name));
    Ok(quote! {
        #(#attributes)*
        #visibility static #name: ::pgas::Static<#ty, #dimensions, #atomic> = {
            #[::pgas::__private::linkme::distributed_slice(::pgas::__private::PGAS_STATICS)]
            #[linkme(crate = ::pgas::__private::linkme)]
            static __PGAS_ENTRY: ::pgas::__private::Declared = #entry;

            ::pgas::Static::__declare(#text, |#pes| #shape, |#pes| #dist, #initial, |#pes| #lens)
        };
    })
}
