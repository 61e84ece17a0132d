use super::*;
use proptest::prelude::*;

/// Deals the elements out one at a time, and gives each PE's global indices.
fn deal(len: usize, dist: Dist, pes: usize) -> Vec<Vec<usize>> {
    let mut parts = vec![Vec::new(); pes];
    for index in 0..len {
        let pe = match dist {
            Dist::Blocked => index / len.div_ceil(pes),
            Dist::Cyclic => index % pes,
            Dist::BlockCyclic(block) => index / block % pes,
            Dist::On(pe) => pe,
            Dist::Parts(lens) => {
                lens.lens().zip(&parts).position(|(len, part)| Vec::len(part) < len).unwrap()
            }
        };
        parts[pe].push(index);
    }
    parts
}

/// By the distribution's own method, and by the general one.
fn quick(layout: Layout, index: usize) -> [Option<(usize, usize)>; 2] {
    let method = match layout.dist() {
        Dist::Cyclic => QuickLayout::cyclic,
        Dist::Blocked => QuickLayout::blocked,
        Dist::Parts(_) => return [QuickLayout(layout).parts(index); 2],
        _ => QuickLayout::any,
    };
    [method, QuickLayout::any].map(|method| method(&QuickLayout(layout), index))
}

proptest! {
    #[test]
    fn every_formula_equals_dealing_by_hand(len in 0..200usize, pes in 1..12usize, kind in 0..6, block in 1..40usize, cuts: [u8; 12]) {
        let mut lens: Vec<usize> = cuts[..pes].iter().map(|&cut| cut as usize % 3 * block).collect();
        lens[block % pes] = len;
        let dists = [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(block), Dist::On(block % pes), Dist::BlockCyclic(usize::MAX), Dist::Parts(Parts::new(&lens, len))];
        let dist = dists[kind as usize];
        let parts = deal(len, dist, pes);
        for (pe, part) in parts.iter().enumerate() {
            let layout = Layout::new(len, dist, pes, pe);
            prop_assert_eq!(layout.part_len(pe), part.len());
            prop_assert_eq!(layout.longest_part(), parts.iter().map(Vec::len).max().unwrap());
            prop_assert_eq!(layout.shortest_part(), parts.iter().map(Vec::len).min().unwrap());
            prop_assert!((0..=part.len()).all(|offset| layout.has_offset(pe, offset) == (offset < part.len())));
            if !matches!(dist, Dist::Cyclic | Dist::BlockCyclic(_)) {
                let before = parts[..pe].iter().map(Vec::len).sum();
                prop_assert_eq!(layout.part_range(pe), before..before + part.len());
            }
            prop_assert!(layout.owned().eq(part.iter().copied().zip(0..)));
            for (offset, &index) in part.iter().enumerate() {
                prop_assert_eq!((layout.locate(index), layout.global_index(pe, offset)), ((pe, offset), index));
                prop_assert_eq!(quick(layout, index), [Some((pe, offset)); 2]);
                let phase = match dist {
                    Dist::Blocked | Dist::Parts(_) => offset,
                    Dist::BlockCyclic(block) => index % block,
                    _ => 0,
                };
                prop_assert_eq!(layout.phase(index), phase);
            }
            prop_assert_eq!(quick(layout, len), [None; 2]);
            for index in 0..=len {
                prop_assert_eq!(layout.count_below(pe, index), part.partition_point(|&owned| owned < index));
            }
        }
    }

    #[test]
    fn huge_arrays_follow_upcs_formulas(len in 1..1usize << 62, index: usize, block in 1..1usize << 40, pes in 1..1usize << 20) {
        let layout = Layout::new(len, Dist::BlockCyclic(block), pes, 0);
        for index in [index, index % layout.small, layout.small - 1, layout.small].map(|index| index % len) {
            let (pe, offset) = (index / block % pes, index / (block * pes) * block + index % block);
            prop_assert_eq!((layout.locate(index), layout.global_index(pe, offset)), ((pe, offset), index));
        }
    }

    #[test]
    fn a_quick_place_in_a_huge_array_is_right_or_missing(len in 1..1usize << 62, index: usize, pes in 1..1usize << 20) {
        for dist in [Dist::Blocked, Dist::Cyclic] {
            let layout = Layout::new(len, dist, pes, 0);
            for index in [index, layout.small - 1, layout.small].map(|index| index % len) {
                prop_assert_eq!(quick(layout, index), [(index < layout.small).then(|| layout.locate(index)); 2]);
            }
        }
    }
}

#[test]
fn twenty_six_elements_in_blocks_of_three_on_four_pes() {
    let layout = Layout::new(26, Dist::BlockCyclic(3), 4, 0);
    assert_eq!((layout.locate(14), layout.phase(14)), ((0, 5), 2));
    assert_eq!([0, 1, 2, 3].map(|pe| layout.part_len(pe)), [8, 6, 6, 6]);
}
