//! Copying with non-temporal stores, which bypass the caches.
#![allow(unsafe_code)]

use super::racy::{Sink, Source};

/// As [`Sink::copy_from`], but the bytes must not overlap, and the sink is written without being read into the cache.
#[cfg(target_arch = "x86_64")]
pub(crate) fn stream(sink: Sink<'_>, source: Source<'_>) {
    let head = (sink.as_ptr().addr().wrapping_neg() % 64).min(sink.len());
    let lines = head..head + (sink.len() - head) / 64 * 64;
    for edge in [0..head, lines.end..sink.len()] {
        sink.slice(edge.clone()).copy_from(source.slice(edge));
    }
    let (to, from) = (sink.slice(lines.clone()), source.slice(lines));
    if to.is_empty() {
        return;
    }
    // SAFETY: both have that many bytes, in whole lines, and the sink's are aligned. The optimiser cannot see into the
    // block. The fence orders the streaming stores as ordinary ones are ordered.
    unsafe {
        std::arch::asm!(
            "2:",
            "prefetcht0 [{from} + {at} + 2048]",
            "movdqu {a}, [{from} + {at}]",
            "movdqu {b}, [{from} + {at} + 16]",
            "movdqu {c}, [{from} + {at} + 32]",
            "movdqu {d}, [{from} + {at} + 48]",
            "movntdq [{to} + {at}], {a}",
            "movntdq [{to} + {at} + 16], {b}",
            "movntdq [{to} + {at} + 32], {c}",
            "movntdq [{to} + {at} + 48], {d}",
            "add {at}, 64",
            "cmp {at}, {len}",
            "jb 2b",
            "sfence",
            from = in(reg) from.as_ptr(), to = in(reg) to.as_ptr(), len = in(reg) to.len(), at = inout(reg) 0usize => _,
            a = out(xmm_reg) _, b = out(xmm_reg) _, c = out(xmm_reg) _, d = out(xmm_reg) _,
            options(nostack),
        );
    }
}

/// Other processors notice a run of full lines by themselves.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn stream(sink: Sink<'_>, source: Source<'_>) {
    sink.copy_from(source);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_alignment_is_exact_and_nothing_else_is_written() {
        let source: Vec<u8> = (0..400).map(|n| (n % 251 + 1) as u8).collect();
        for (start, len) in (0..70).flat_map(|start| (0..260).map(move |len| (start, len))) {
            let (mut actual, mut expected) = ([0; 400], [0; 400]);
            stream(Sink::new(&mut actual[start..][..len]), Source::new(&source[3..][..len]));
            expected[start..][..len].copy_from_slice(&source[3..][..len]);
            assert_eq!(actual, expected);
        }
    }
}
