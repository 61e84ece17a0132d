//! `#[pgas::main]`, and the shape of function that it and `#[pgas::test]` take.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemFn, Result};

/// Parses a function that takes the world team.
pub fn parse(item: TokenStream) -> Result<ItemFn> {
    let function: ItemFn = syn::parse2(item)?;
    let (signature, name) = (&function.sig, &function.sig.ident);
    if let Some(token) = signature.asyncness {
        return Err(Error::new_spanned(token, "a PE's function cannot be `async`: remove this keyword"));
    }
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(&signature.generics, "a PE's function cannot be generic"));
    }
    if signature.inputs.len() != 1 {
        let message =
            format!("it takes the world team and nothing else: write `fn {name}(world: &mut Team)`");
        return Err(Error::new(signature.paren_token.span.join(), message));
    }
    Ok(function)
}

pub fn main(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    if !arguments.is_empty() {
        let message = "`#[pgas::main]` takes no options: the launcher or PGAS_PES sets the number of PEs";
        return Err(Error::new_spanned(arguments, message));
    }
    let ItemFn { attrs, vis, sig, block, .. } = parse(item)?;
    let name = &sig.ident;
    let run = quote_spanned!(sig.span()=> ::pgas::__private::run_main(#name));
    Ok(quote! {
        #(#attrs)*
        #vis fn #name() -> ::std::process::ExitCode {
            #sig #block
            #run
        }
    })
}
