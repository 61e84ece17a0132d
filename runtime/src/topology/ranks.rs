//! A list of different ranks, which takes no memory if they are regular.

use crate::wire::{Pack, Unpack};
use std::ops::Range;
use std::sync::Arc;

/// Equal lists have equal forms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ranks {
    len: usize,
    form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// Consecutive ranks, from this one.
    Run(usize),
    /// Runs of `block` ranks, whose starts are `stride` apart. The last may be short.
    Strided { start: usize, block: usize, stride: isize },
    /// The ranks, and then their indices in the order of the ranks.
    Listed(Arc<[u32]>),
}

impl Ranks {
    pub fn run(ranks: Range<usize>) -> Self {
        Self { len: ranks.len(), form: Form::Run(ranks.start) }
    }

    /// `len` ranks from `start`, in runs of `block` whose starts are `stride` apart. The runs must not overlap.
    pub fn strided(start: usize, block: usize, stride: isize, len: usize) -> Self {
        match len <= block || stride == block as isize {
            true => Self::run(start..start + len),
            false => Self { len, form: Form::Strided { start, block, stride } },
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Panics unless `index` is below the length.
    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        assert!(index < self.len, "there is no such member");
        match self.form {
            Form::Run(start) => start + index,
            _ => self.look_up(index),
        }
    }

    fn look_up(&self, index: usize) -> usize {
        match self.form {
            Form::Run(start) => start + index,
            Form::Strided { start, block: 1, stride } => start.wrapping_add_signed(index as isize * stride),
            Form::Strided { start, block, stride } => {
                (start + index % block).wrapping_add_signed((index / block) as isize * stride)
            }
            Form::Listed(ref ranks) => ranks[index] as usize,
        }
    }

    /// The inverse of `get`.
    #[inline(always)]
    pub fn index_of(&self, rank: usize) -> Option<usize> {
        match self.form {
            Form::Run(start) => Some(rank.wrapping_sub(start)),
            _ => self.search(rank),
        }
        .filter(|&index| index < self.len)
    }

    /// The result may be past the end.
    fn search(&self, rank: usize) -> Option<usize> {
        match self.form {
            Form::Run(start) => rank.checked_sub(start),
            Form::Strided { start, block, stride } => {
                let offset = isize::try_from(rank).ok()? - start as isize;
                let (run, within) = (offset.div_euclid(stride), offset.rem_euclid(stride) as usize);
                (run >= 0 && within < block).then(|| run as usize * block + within)
            }
            Form::Listed(ref ranks) => {
                let (ranks, indices) = ranks.split_at(self.len);
                let found = indices.binary_search_by_key(&rank, |&index| ranks[index as usize] as usize);
                found.ok().map(|at| indices[at] as usize)
            }
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        (0..self.len).map(|index| self.get(index))
    }

    pub fn is_run(&self) -> bool {
        matches!(self.form, Form::Run(_))
    }

    pub fn pack(&self, bytes: &mut Vec<u8>) {
        let len = self.len as u32;
        match self.form {
            Form::Run(start) => bytes.pack([len, 1, start as u32, 1]),
            Form::Strided { start, block, stride } => {
                bytes.pack([len, block as u32, start as u32, stride as u32])
            }
            Form::Listed(ref ranks) => {
                bytes.pack([len, 0, 0, 0]).pack_bytes(bytemuck::cast_slice(&ranks[..self.len]))
            }
        };
    }

    pub fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let [len, block, start, stride]: [u32; 4] = bytes.unpack()?;
        if block == 0 {
            let mut list = bytes.unpack_bytes()?;
            return (0..len).map(|_| list.unpack::<u32>().map(|rank| rank as usize)).collect();
        }
        let stride = stride as i32;
        (stride.unsigned_abs() >= block)
            .then(|| Self::strided(start as usize, block as usize, stride as isize, len as usize))
    }
}

impl FromIterator<usize> for Ranks {
    /// The ranks must differ.
    fn from_iter<I: IntoIterator<Item = usize>>(ranks: I) -> Self {
        let ranks: Vec<u32> = ranks.into_iter().map(|rank| rank as u32).collect();
        let (len, start) = (ranks.len(), ranks.first().map_or(0, |&first| first as usize));
        let block = (0..len).take_while(|&index| ranks[index] as usize == start + index).count();
        let stride = ranks.get(block).map_or(0, |&next| next as isize - start as isize);
        let guess = Self::strided(start, block, stride, len);
        let is_apart = block == len || stride.unsigned_abs() >= block;
        if is_apart && guess.iter().eq(ranks.iter().map(|&rank| rank as usize)) {
            return guess;
        }
        let mut indices: Vec<u32> = (0..len as u32).collect();
        indices.sort_by_key(|&index| ranks[index as usize]);
        Self { len, form: Form::Listed(ranks.into_iter().chain(indices).collect()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_list_reads_back() {
        // All lists of up to five different ranks below seven, as numbers in base eight.
        for code in 0..8usize.pow(5) {
            let digits = (0..5).map(|place| code >> (3 * place) & 7);
            let list: Vec<usize> = digits.map_while(|digit| digit.checked_sub(1)).collect();
            if (1..list.len()).any(|end| list[..end].contains(&list[end])) {
                continue;
            }
            let (ranks, mut packed): (Ranks, _) = (list.iter().copied().collect(), Vec::new());
            assert!(ranks.iter().eq(list.iter().copied()), "{list:?}");
            for rank in 0..12 {
                assert_eq!(ranks.index_of(rank), list.iter().position(|&its| its == rank), "{list:?}");
            }
            ranks.pack(&mut packed);
            assert_eq!(Ranks::unpack(&mut &packed[..]), Some(ranks));
        }
    }

    #[test]
    fn rows_columns_and_planes_take_no_memory() {
        let is_regular = |ranks: Ranks| !matches!(ranks.form, Form::Listed(_));
        assert!(is_regular((500..900).collect()) && is_regular((0..128_000).rev().collect()));
        assert!(is_regular((7..128_000).step_by(400).collect()));
        assert!(is_regular((0..128_000).filter(|rank| rank / 50 % 40 == 3).collect()));
    }
}
