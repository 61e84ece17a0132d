//! `#[pgas::test]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitInt, Result, Token};

const PLACEMENTS: [&str; 3] = ["one_node", "all_network", "mixed"];

/// Parses `= [a, b]`, or `= a`.
fn list<T: Parse>(option: &ParseNestedMeta<'_>) -> Result<Vec<T>> {
    let value = option.value()?;
    if !value.peek(syn::token::Bracket) {
        return Ok(vec![value.parse()?]);
    }
    let items;
    syn::bracketed!(items in value);
    let items: Vec<T> = Punctuated::<T, Token![,]>::parse_terminated(&items)?.into_iter().collect();
    if items.is_empty() { Err(option.error("the list is empty")) } else { Ok(items) }
}

fn count(literal: &LitInt) -> Result<usize> {
    literal
        .base10_parse()
        .ok()
        .filter(|&n| n > 0)
        .ok_or_else(|| Error::new_spanned(literal, "expected a number from 1 up"))
}

fn placement(name: &Ident) -> Result<&'static str> {
    let known = PLACEMENTS.into_iter().find(|known| name == known);
    known.ok_or_else(|| Error::new_spanned(name, "expected `one_node`, `all_network` or `mixed`"))
}

/// The variable that asks for a check, which may be named with quotes or without.
fn check(name: &Expr) -> Result<Expr> {
    match quote!(#name).to_string().trim_matches('"') {
        "races" => Ok(syn::parse_quote!(("PGAS_CHECK", "races"))),
        _ => Err(Error::new_spanned(name, "expected `races`")),
    }
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let (mut counts, mut placements, mut timeout) = (vec![1, 2, 3], PLACEMENTS.to_vec(), 120);
    let (mut env, mut fails_with) = (Vec::<Expr>::new(), Vec::<Expr>::new());
    let mut checks = Vec::new();
    let parser = syn::meta::parser(|option| {
        match option.path.get_ident().map(Ident::to_string).as_deref() {
            Some("pes") => counts = list(&option)?.iter().map(count).collect::<Result<_>>()?,
            Some("on") => placements = list(&option)?.iter().map(placement).collect::<Result<_>>()?,
            Some("timeout") => timeout = count(&option.value()?.parse()?)? as u64,
            Some("env") => env = list(&option)?,
            Some("fails_with") => fails_with = list(&option)?,
            Some("check") => checks.extend(list(&option)?.iter().map(check).collect::<Result<Vec<_>>>()?),
            _ => return Err(option.error("expected `pes`, `on`, `timeout`, `env`, `check` or `fails_with`")),
        }
        Ok(())
    });
    parser.parse2(arguments.clone())?;
    env.extend(checks);

    let mut function = crate::entry::parse(item)?;
    if let Some(attribute) = function.attrs.iter().find(|attribute| attribute.path().is_ident("should_panic"))
    {
        let message = "a panic ends the whole job: write `#[pgas::test(fails_with = \"text\")]` instead";
        return Err(Error::new_spanned(attribute, message));
    }
    let ignored: Vec<_> =
        function.attrs.extract_if(.., |attribute| attribute.path().is_ident("ignore")).collect();
    let name = &function.sig.ident;
    let mut tests = Vec::new();
    for (pes, placement) in
        counts.iter().flat_map(|&pes| placements.iter().map(move |&placement| (pes, placement)))
    {
        let nodes = match (placement, pes) {
            ("one_node", _) => 1,
            ("all_network", 2..) => pes,
            ("mixed", 3..) => 2,
            _ => continue,
        };
        let test = format_ident!("pes_{pes}_{placement}");
        tests.push(quote! {
            #[::core::prelude::v1::test]
            #(#ignored)*
            fn #test() {
                let job = ::pgas::__private::TestJob {
                    path: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#test)),
                    pes: #pes,
                    nodes: #nodes,
                    timeout: #timeout,
                    env: &[#(#env),*],
                    fails_with: &[#(#fails_with),*],
                };
                job.run(super::#name);
            }
        });
    }
    if tests.is_empty() {
        return Err(Error::new_spanned(
            arguments,
            "this makes no test: `all_network` needs 2 PEs, and `mixed` needs 3",
        ));
    }
    Ok(quote! {
        #[cfg(test)]
        #function

        #[cfg(test)]
        mod #name {
            #[allow(unused_imports)]
            use super::*;
            #(#tests)*
        }
    })
}
