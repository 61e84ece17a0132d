//! The layout options of `#[shared]` and `shared_array!`, and the latter itself.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprLit, Ident, Lit, Result, Token, Type};

pub const EXPECTED: &str = "`cyclic`, `blocked`, `block = N` or `on = PE`";

/// Binds to `value` every `PES` in the user's `code`. They are the user's own tokens, which may have come through
/// other macros.
pub fn bind_pes(value: &TokenStream, code: TokenStream) -> TokenStream {
    let bind = |token| match token {
        TokenTree::Group(group) => bind_pes(value, group.stream()),
        TokenTree::Ident(name) if name == "PES" => {
            quote!(#[allow(non_snake_case, unused_variables)] let #name: usize = #value;)
        }
        _ => TokenStream::new(),
    };
    code.into_iter().map(bind).collect()
}

/// Checks that the option `name` has ended.
pub fn expect_no_value(name: &Ident, input: ParseStream<'_>) -> Result<()> {
    match input.peek(Token![=]) || input.peek(syn::token::Paren) {
        true => Err(Error::new_spanned(name, format!("this takes no value: write just `{name}`"))),
        false => Ok(()),
    }
}

/// The number, if the expression is a literal one.
pub fn literal(expression: &Expr) -> Option<usize> {
    match expression {
        Expr::Group(group) => literal(&group.expr),
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
        _ => None,
    }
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
        "cyclic" => expect_no_value(name, input).map(|()| quote!(::pgas::Dist::Cyclic))?,
        "blocked" => expect_no_value(name, input).map(|()| quote!(::pgas::Dist::Blocked))?,
        "block" => {
            let block = value("64")?;
            if literal(&block) == Some(0) {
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

/// Whether evaluating the expression does nothing but name a variable or a field.
fn is_place(expression: &Expr) -> bool {
    match expression {
        Expr::Path(_) => true,
        Expr::Field(field) => is_place(&field.base),
        Expr::Group(group) => is_place(&group.expr),
        _ => false,
    }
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
            let unknown = |span| Error::new(span, format!("expected {EXPECTED}"));
            let name: Ident = input.parse().map_err(|error| unknown(error.span()))?;
            if name == "atomic" {
                let message = "remove this: the array gets its atomics from `team.enter(array.as_atomics())`";
                return Err(Error::new_spanned(name, message));
            }
            dist = parse(&name, input)?.ok_or_else(|| unknown(name.span()))?;
        }
        if !input.is_empty() {
            return Err(input.error("an array has one layout: remove the rest"));
        }
        Ok((team, element, len, dist))
    };
    let (team, element, len, dist) = parser.parse2(input)?;
    let allocate = |team: TokenStream| {
        let pes = bind_pes(&quote!(#team.size()), quote!(#len #dist));
        quote_spanned! {Span::mixed_site()=> {
            #pes
            let (len, dist) = (#len, #dist);
            #team.alloc::<#element>(len, dist)
        }}
    };
    // A place is named again and not borrowed, so that the length may use the team.
    if is_place(&team) {
        return Ok(allocate(quote!(#team)));
    }
    let body = allocate(quote_spanned!(Span::mixed_site()=> team));
    Ok(quote_spanned!(Span::mixed_site()=> (match &mut (#team) { team => #body })))
}
