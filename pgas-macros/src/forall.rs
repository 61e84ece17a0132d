//! `forall!`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, Pat, Result, Token};

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let usage = |span, expected: &str| {
            Error::new(
                span,
                format!("expected {expected}: write `forall!((index, offset) in layout => {{ .. }})`"),
            )
        };
        let pattern = Pat::parse_single(input)?;
        if !matches!(&pattern, Pat::Tuple(pair) if pair.elems.len() == 2) {
            return Err(usage(pattern.span(), "a pair"));
        }
        input.parse::<Token![in]>().map_err(|error| usage(error.span(), "`in`"))?;
        let layout = Expr::parse_without_eager_brace(input)?;
        input.parse::<Token![=>]>().map_err(|error| usage(error.span(), "`=>`"))?;
        Ok((pattern, layout, input.parse::<Expr>()?))
    };
    let (pattern, layout, body) = parser.parse2(input)?;
    let owned = quote_spanned!(layout.span()=> ::pgas::__private::owned(&(#layout)));
    let body = if let Expr::Block(block) = body { quote!(#block) } else { quote!({ #body; }) };
    Ok(quote!(for #pattern in #owned #body))
}
