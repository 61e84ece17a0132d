//! Choosing how many PEs lie along each axis.

use std::cmp::Reverse;

/// What is known of an axis beforehand.
pub(crate) struct Demand {
    pub len: usize,
    /// The most PEs that can have a share of it.
    pub pieces: usize,
    /// The number of PEs along it, unless that is left open.
    pub pes: Option<usize>,
}

/// Of the process grids of `size` PEs that meet the demands and leave the fewest parts empty, the one whose parts have the
/// least surface. Among equals it cuts the earlier axes, whose faces are contiguous.
pub(crate) fn choose(size: usize, demands: &[Demand]) -> Option<Vec<usize>> {
    let divisors: Vec<usize> = (1..=size.isqrt())
        .filter(|&low| size.is_multiple_of(low))
        .flat_map(|low| [low, size / low])
        .collect();
    let mut candidates = vec![(Vec::new(), size)];
    for demand in demands {
        let extend = |(chosen, left): &(Vec<usize>, usize)| {
            let fits =
                |&&pes: &&usize| left.is_multiple_of(pes) && demand.pes.is_none_or(|given| given == pes);
            divisors
                .iter()
                .filter(fits)
                .map(|&pes| ([chosen, &[pes][..]].concat(), left / pes))
                .collect::<Vec<_>>()
        };
        candidates = candidates.iter().flat_map(extend).collect();
        candidates.sort_unstable();
        candidates.dedup();
    }
    let complete = candidates.into_iter().filter(|(_, left)| *left == 1).map(|(pes, _)| pes);
    complete.max_by_key(|pes| (occupied(pes, demands), Reverse(surface(pes, demands))))
}

fn occupied(pes: &[usize], demands: &[Demand]) -> usize {
    pes.iter().zip(demands).map(|(&pes, demand)| pes.min(demand.pieces)).product()
}

/// Half the surface of all parts together: along each axis, a cross-section for each PE.
fn surface(pes: &[usize], demands: &[Demand]) -> u128 {
    let sections = |axis: usize| {
        let factors =
            demands.iter().enumerate().map(|(at, demand)| if at == axis { pes[at] } else { demand.len });
        factors.fold(1, |area: u128, factor| area.saturating_mul(factor as u128))
    };
    (0..pes.len()).map(sections).fold(0, u128::saturating_add)
}
