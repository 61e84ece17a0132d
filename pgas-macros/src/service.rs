//! `#[pgas::service]`.
//!
//! The block stays as it is. Beside it come a *proxy*, with a method for each of the block's that writes its arguments,
//! and a `dispatch` that reads them and makes the call. A method is known by its position in the block.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, Ident, ImplItem, ImplItemFn, ItemImpl, Pat, ReceiverKind, Result, ReturnType, Type};

/// One parameter after `self`.
struct Parameter {
    /// How the proxy declares it, and writes it to `writer`. `None` for the `&Calls`, which the caller leaves out.
    sent: Option<(TokenStream, TokenStream)>,
    /// What `dispatch` passes for it.
    received: TokenStream,
}

/// A name of the expansion's own, which no parameter can hide.
fn own(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// `tokens` with `service` for each `Self`, which in the proxy would be the proxy.
fn without_self(tokens: TokenStream, service: &Type) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => service.to_token_stream(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), without_self(group.stream(), service)).into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn parameter(name: &Ident, ty: &Type, service: &Type) -> Result<Parameter> {
    let (writer, calls, span) = (own("writer"), own("calls"), ty.span());
    let (write, received) = match ty {
        Type::Reference(reference) if is_named(&reference.elem, "Calls") => {
            return Ok(Parameter { sent: None, received: own("all").into_token_stream() });
        }
        Type::Reference(reference) if reference.mutability.is_some() => {
            let message = "a remote method gets a copy of each argument, so it cannot change the caller's: return the new value";
            return Err(Error::new_spanned(ty, message));
        }
        Type::Reference(reference) => match &*reference.elem {
            text if is_named(text, "str") => (quote!(put_bytes(#name.as_bytes())), quote!(#calls.get_str()?)),
            Type::Slice(slice) if is_named(&slice.elem, "u8") => {
                (quote!(put_bytes(#name)), quote!(#calls.get_bytes()?))
            }
            Type::Slice(syn::TypeSlice { elem, .. }) => (
                quote_spanned!(span=> put_serialised(#name)),
                quote_spanned!(span=> &#calls.get_serialised::<::std::vec::Vec<#elem>>()?),
            ),
            owned => (quote_spanned!(span=> put(#name)), quote_spanned!(span=> &#calls.get::<#owned>()?)),
        },
        Type::ImplTrait(_) => return Err(Error::new_spanned(ty, GENERIC)),
        _ => (quote_spanned!(span=> put(&#name)), quote_spanned!(span=> #calls.get::<#ty>()?)),
    };
    let ty = without_self(ty.to_token_stream(), service);
    Ok(Parameter { sent: Some((quote!(#name: #ty), quote!(#writer.#write?;))), received })
}

const GENERIC: &str = "a remote method cannot be generic: name its types, or move it to another `impl` block";

fn parameters(method: &ImplItemFn, service: &Type) -> Result<Vec<Parameter>> {
    let signature = &method.sig;
    if let Some(token) = signature.asyncness {
        let message = "a remote method runs to its end, so it cannot be `async`: have the answer call back";
        return Err(Error::new_spanned(token, message));
    }
    if signature.generics.type_params().count() + signature.generics.const_params().count() > 0 {
        return Err(Error::new_spanned(&signature.generics, GENERIC));
    }
    let each = |(position, input): (usize, &FnArg)| match input {
        FnArg::Receiver(receiver) if matches!(receiver.kind, ReceiverKind::Reference(..)) => None,
        FnArg::Receiver(receiver) => {
            let message =
                "a remote method takes `&self` or `&mut self`: move this one to another `impl` block";
            Some(Err(Error::new_spanned(receiver, message)))
        }
        FnArg::Typed(typed) => Some(match &*typed.pat {
            Pat::Ident(pattern) => parameter(&pattern.ident, &typed.ty, service),
            _ => parameter(&format_ident!("argument_{position}"), &typed.ty, service),
        }),
    };
    signature.inputs.iter().enumerate().filter_map(each).collect()
}

/// The proxy's method, and the arm of `dispatch`.
fn method(number: u16, method: &ImplItemFn, service: &Type) -> Result<(TokenStream, TokenStream)> {
    let (ImplItemFn { attrs, vis, sig, .. }, parameters) = (method, parameters(method, service)?);
    let (name, lifetimes) = (&sig.ident, &sig.generics);
    let [writer, calls, all, ticket] = ["writer", "calls", "all", "ticket"].map(own);
    let (declared, mut written): (Vec<_>, Vec<_>) =
        parameters.iter().filter_map(|it| it.sent.clone()).unzip();
    let received = parameters.iter().map(|parameter| &parameter.received);
    let mut run = quote!(Self::#name(self, #(#received),*));
    let (output, verb) = match &sig.output {
        ReturnType::Default => {
            if written.is_empty() {
                // A call is counted by its bytes.
                written.push(quote!(#writer.put(&0u8)?;));
                run = quote!(#calls.get::<u8>()?; #run);
            }
            (TokenStream::new(), quote!(tell))
        }
        ReturnType::Type(_, ty) => {
            if let Type::Reference(_) = **ty {
                return Err(Error::new_spanned(
                    ty,
                    "a result travels to another PE, so it cannot be a reference",
                ));
            }
            run = quote_spanned!(ty.span()=> let #ticket = #calls.get()?; #all.reply::<#ty>(#ticket, &#run));
            let ty = without_self(ty.to_token_stream(), service);
            (quote!(-> __Target::Reply<#ty>), quote_spanned!(ty.span()=> ask::<#ty>))
        }
    };
    let with = |name: &'static str| attrs.iter().filter(move |attribute| attribute.path().is_ident(name));
    let (conditions, docs): (Vec<_>, _) = (with("cfg").collect(), with("doc"));
    let proxy = quote! {
        #(#conditions)* #(#docs)*
        #[inline(always)]
        #[track_caller]
        #vis fn #name #lifetimes(&self, #(#declared),*) #output {
            self.0.#verb(#number, #[inline(always)] |#writer| {
                #(#written)*
                ::core::result::Result::Ok(())
            })
        }
    };
    let count = own("count");
    Ok((proxy, quote!(#(#conditions)* #number => while #calls.has_more() { #count += 1; #run; })))
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    if !arguments.is_empty() {
        return Err(Error::new_spanned(arguments, "`#[pgas::service]` takes no options"));
    }
    let misplaced = "`#[pgas::service]` goes on a type's own `impl` block";
    let block: ItemImpl = syn::parse2(item).map_err(|error| Error::new(error.span(), misplaced))?;
    if let Some((path, _)) = &block.trait_ {
        return Err(Error::new_spanned(path, format!("{misplaced}, and not on that of a trait")));
    }
    // An error should not also make the block's methods vanish.
    let added = additions(&block).unwrap_or_else(Error::into_compile_error);
    Ok(quote!(#[allow(clippy::unused_unit)] #block #added))
}

fn additions(block: &ItemImpl) -> Result<TokenStream> {
    let service = &*block.self_ty;
    let type_name = match service {
        Type::Path(path) => path.path.segments.last().map(|last| last.ident.to_string()),
        _ => None,
    };
    let methods = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(method) if method.sig.receiver().is_some() => Some(method),
        _ => None,
    });
    let names =
        methods.clone().map(|it| format!("{}::{}", type_name.as_deref().unwrap_or("_"), it.sig.ident));
    let expanded = (0..).zip(methods).map(|(number, it)| method(number, it, service));
    let (proxies, arms): (Vec<_>, Vec<_>) = expanded.collect::<Result<_>>()?;

    let (private, [calls, all, number, count]) =
        (quote!(::pgas::remote::__private), ["calls", "all", "number", "count"].map(own));
    let mut with_target = block.generics.clone();
    with_target.params.push(syn::parse_quote!(__Target: #private::Target));
    let ((generics, _, bounds), (with_target, ..)) =
        (block.generics.split_for_impl(), with_target.split_for_impl());
    let proxy_bounds = without_self(bounds.to_token_stream(), service);
    Ok(quote! {
        const _: () = {
            #[doc(hidden)]
            pub struct __Proxy<S, T>(T, ::core::marker::PhantomData<fn(&S)>);

            #[allow(clippy::ptr_arg, clippy::too_many_arguments)]
            impl #with_target __Proxy<#service, __Target> #proxy_bounds {
                #(#proxies)*
            }

            impl #generics ::pgas::remote::Service for #service #bounds {
                type Proxy<__Target: #private::Target> = __Proxy<Self, __Target>;

                #[inline(always)]
                fn proxy<__Target: #private::Target>(target: __Target) -> Self::Proxy<__Target> {
                    __Proxy(target, ::core::marker::PhantomData)
                }
            }

            impl #generics #private::Handlers for #service #bounds {
                const METHODS: &'static [&'static str] = &[#(#names),*];

                fn dispatch(
                    &mut self,
                    #all: &::pgas::remote::Calls<'_, Self>,
                    #number: u16,
                    mut #calls: #private::Reader<'_>,
                ) -> ::core::result::Result<usize, #private::Undecodable> {
                    let mut #count = 0;
                    match #number {
                        #(#arms)*
                        // The receiver has checked the number against `METHODS`.
                        _ => {}
                    }
                    ::core::result::Result::Ok(#count)
                }
            }
        };
    })
}
