extern crate proc_macro;
use proc_macro::TokenStream;

/// Replaces the item with the attribute's arguments.
#[proc_macro_attribute]
pub fn becomes(arguments: TokenStream, _: TokenStream) -> TokenStream {
    arguments
}
