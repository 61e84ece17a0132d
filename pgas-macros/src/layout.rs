//! The layout options of `#[shared]` and `shared_array!`, and the latter itself.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Ident, Lit, Result, Token, Type};

pub const EXPECTED: &str = "`cyclic`, `blocked`, `block = N` or `on = PE`";

/// Binds `PES` for the user's expressions.
pub fn bind_pes(value: TokenStream) -> TokenStream {
    let name = Ident::new("PES", Span::call_site());
    quote!(#[allow(non_snake_case, unused_variables)] let #name: usize = #value;)
}

/// Parses the rest of the option `name` into a `Dist`, or gives `None` if it is no layout.
pub fn parse(name: &Ident, input: ParseStream<'_>) -> Result<Option<TokenStream>> {
    let value = |example: &str| -> Result<Expr> {
        input
            .parse::<Token![=]>()
            .map_err(|_| Error::new_spanned(name, format!("this needs a value: `{name} = {example}`")))?;
        input.parse()
    };
    Ok(Some(match name.to_string().as_str() {
        "cyclic" => quote!(::pgas::Dist::Cyclic),
        "blocked" => quote!(::pgas::Dist::Blocked),
        "block" => {
            let block = value("64")?;
            if matches!(&block, Expr::Lit(e) if matches!(&e.lit, Lit::Int(n) if n.base10_digits() == "0")) {
                return Err(Error::new_spanned(
                    block,
                    "a block cannot be empty: write `on = 0` to put everything on one PE",
                ));
            }
            quote!(::pgas::Dist::BlockCyclic(#block))
        }
        "on" => {
            let pe = value("0")?;
            quote!(::pgas::Dist::On(#pe))
        }
        _ => return Ok(None),
    }))
}

pub fn shared_array(input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let separator = || {
            let usage = "expected `;`: write `shared_array![team; type; length]`, or add `; layout`";
            input.parse::<Token![;]>().map_err(|error| Error::new(error.span(), usage))
        };
        let (team, _, element, _, len): (Expr, _, Type, _, Expr) =
            (input.parse()?, separator()?, input.parse()?, separator()?, input.parse()?);
        let mut dist = quote!(::pgas::Dist::Cyclic);
        if !input.is_empty() && separator().map(|_| !input.is_empty())? {
            let name: Ident = input.parse()?;
            dist = parse(&name, input)?
                .ok_or_else(|| Error::new_spanned(&name, format!("expected {EXPECTED}")))?;
        }
        Ok((team, element, len, dist))
    };
    let (team, element, len, dist) = parser.parse2(input)?;
    let pes = bind_pes(quote!((#team).size()));
    // The team is a place, so naming it twice does no harm, and the length may borrow it.
    Ok(quote_spanned! {Span::mixed_site()=> {
        #pes
        let (len, dist) = (#len, #dist);
        (#team).alloc::<#element>(len, dist)
    }})
}
