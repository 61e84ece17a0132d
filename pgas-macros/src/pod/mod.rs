//! `derive(Pod)`.

mod generic;

use generic::Proof;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result};

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(input)?;
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        let message =
            "only a struct can be `Pod`, because any bits must be a value: store an integer, and convert";
        return Err(Error::new_spanned(name, message));
    };
    let (mut is_c, mut is_tight, mut is_aligned) = (false, false, false);
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        attribute.parse_nested_meta(|repr| {
            let argument = repr
                .input
                .peek(syn::token::Paren)
                .then(|| repr.input.parse::<proc_macro2::Group>())
                .transpose()?;
            is_c |= repr.path.is_ident("C") || repr.path.is_ident("transparent");
            is_aligned |= repr.path.is_ident("align");
            is_tight |=
                repr.path.is_ident("transparent") || repr.path.is_ident("packed") && argument.is_none();
            Ok(())
        })?;
    }
    if !is_c {
        return Err(Error::new_spanned(name, "a `Pod` struct needs a fixed layout: add `#[repr(C)]`"));
    }

    let types: Vec<_> = data.fields.iter().map(|field| &field.ty).collect();
    let (checks, zeroed) = if input.generics.params.is_empty() {
        // A pointer to each field has its true type. Naming the type again might mean another, or `Self`, and the
        // field's value might be coerced.
        let fields = data.fields.members().zip(&types).map(|(member, ty)| {
            quote_spanned!(ty.span()=> ::pgas::__private::field_size::<#name, _>(|value| &raw const value.#member))
        });
        let message = format!(
            "`{name}` has padding, so it cannot be `Pod`: reorder its fields, or fill the gaps with fields"
        );
        let is_full = quote!(::core::mem::size_of::<#name>() == 0 #(+ #fields)*);
        // The pattern shows that these are the struct's own fields, not reached by `Deref`, and that it has no others.
        let members = data.fields.members();
        let checks = quote_spanned! {name.span()=>
            const _: fn(&#name) = |&#name { #(#members: _),* }| ();
            const _: () = ::core::assert!(#is_full, #message);
        };
        (checks, TokenStream::new())
    } else {
        let Proof { items, statements } = if is_tight {
            Proof::default()
        } else {
            generic::prove_unpadded(name, &input.generics, &types, is_aligned)?
        };
        let bounds = input.generics.make_where_clause();
        bounds
            .predicates
            .extend(types.iter().map(|ty| -> syn::WherePredicate { syn::parse_quote!(#ty: ::pgas::Pod) }));
        bounds.predicates.push(syn::parse_quote!(Self: ::core::marker::Copy + 'static));
        // An attribute macro after the derive may change the fields. Building a value meets the true ones.
        let members = data.fields.members();
        (items, quote!(fn zeroed() -> Self { #statements Self { #(#members: ::pgas::__private::zero()),* } }))
    };
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    // The checks make these sound: every field is `Pod`, and the fields fill the struct.
    Ok(quote! {
        #checks
        #[automatically_derived]
        unsafe impl #parameters ::pgas::__private::Zeroable for #name #arguments #bounds { #zeroed }
        #[automatically_derived]
        unsafe impl #parameters ::pgas::Pod for #name #arguments #bounds {}
    })
}
