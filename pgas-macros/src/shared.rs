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
        let name: Ident = input.parse()?;
        match layout::parse(&name, input)? {
            Some(_) if dist.is_some() => {
                return Err(Error::new_spanned(name, "this is a second layout: keep one"));
            }
            Some(given) => dist = Some(given),
            None if name == "atomic" => atomic = true,
            None => return Err(Error::new_spanned(name, format!("expected `atomic`, {}", layout::EXPECTED))),
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok((dist, atomic))
}

/// The element of `value` at `coordinates`, from `dimension` on. Adds to `lens` the dimension and the length of
/// each list or repeat.
fn element(
    value: &Expr,
    dimension: usize,
    dimensions: usize,
    lens: &mut Vec<TokenStream>,
) -> Result<TokenStream> {
    let coordinates = Ident::new("coordinates", Span::mixed_site());
    match value {
        _ if dimension == dimensions => Ok(quote!(#value)),
        Expr::Group(group) => element(&group.expr, dimension, dimensions, lens),
        Expr::Repeat(repeat) => {
            let (inner, len) = (element(&repeat.expr, dimension + 1, dimensions, lens)?, &repeat.len);
            if let Expr::Infer(_) = **len {
                return Ok(inner);
            }
            lens.push(quote!((#dimension, #len)));
            Ok(
                quote!(if #coordinates[#dimension] < #len { #inner } else { ::pgas::__private::Zeroable::zeroed() }),
            )
        }
        Expr::Array(list) => {
            let items = list.elems.iter().map(|item| element(item, dimension + 1, dimensions, lens));
            let (items, positions, len) =
                (items.collect::<Result<Vec<_>>>()?, 0..list.elems.len(), list.elems.len());
            lens.push(quote!((#dimension, #len)));
            Ok(
                quote!(match #coordinates[#dimension] { #(#positions => #items,)* _ => ::pgas::__private::Zeroable::zeroed() }),
            )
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
    let bind = layout::bind_pes(quote!(#pes));
    let mut lens = Vec::new();
    let initial = match initial.map(|value| element(&value, 0, dimensions, &mut lens)).transpose()? {
        Some(value) => {
            quote!(::core::option::Option::Some(|#pes, #coordinates| { #bind let _ = #coordinates; #value }))
        }
        None => quote!(::core::option::Option::None),
    };
    let check =
        if atomic { quote_spanned!(ty.span()=> atomic_size) } else { quote_spanned!(ty.span()=> field_size) };
    let check = quote_spanned!(ty.span()=> ::pgas::__private::#check::<#ty>());
    Ok(quote! {
        #(#attributes)*
        #visibility static #name: ::pgas::Static<#ty, #dimensions, #atomic> = {
            #[::pgas::__private::linkme::distributed_slice(::pgas::__private::PGAS_STATICS)]
            #[linkme(crate = ::pgas::__private::linkme)]
            static DECLARED: &'static dyn ::pgas::__private::Declared = &#name;

            let _ = #check;
            ::pgas::Static::__declare(
                #text,
                |#pes| { #bind [#(#shape),*] },
                |#pes| { #bind #dist },
                #initial,
                |#pes| { #bind ::std::vec![#(#lens),*] },
            )
        };
    })
}
