//! The symmetric addresses of a PE: its heap, and the executable's global variables.

use super::globals::{self, SymmetricRange};
use super::image::Image;
use crate::array::{Array, Dist, Layout, Shared, Window};
use crate::error::Result;
use crate::memory::segments::REGION;
use crate::memory::{Place, map};
use crate::races::{self, Detector, Program};
use crate::team::Runtime;
use crate::team::Team;
use crate::team::reclaim::{Block, Extent, TRAILER};
use bytemuck::Pod;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The heap ends where a page does, as `malloc`'s does, because programs in use run a little over their last block. Memory
/// is committed and registered in multiples of this.
const PAGE: usize = 4096;

/// Finds the offsets of symmetric addresses. An offset names the same object on every PE.
pub struct Space {
    /// The address of the heap, and how far allocations have ever reached into it.
    heap: usize,
    reach: AtomicUsize,
    /// The first region of globals, which is nearly always the only one, and the others.
    globals: SymmetricRange,
    more_globals: Box<[SymmetricRange]>,
    constants: Vec<Range<usize>>,
    windows: Windows,
    pe: Arc<Runtime>,
}

/// All symmetric memory as windows of the world, for collectives. An element's offset is that of its bytes, divided by
/// its size.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Windows {
    pub bytes: Window<'static, u8>,
    pub words: Window<'static, u32>,
    pub longs: Window<'static, u64>,
}

/// A block of the heap. Its memory is reused once every PE has dropped it.
pub struct Allocation(Block);

impl Allocation {
    /// The highest alignment that a block can have on every PE at once.
    pub const MAX_ALIGN: usize = REGION;

    /// The offset of its first byte.
    pub fn offset(&self) -> usize {
        self.0.extent.range.start
    }

    /// This PE's bytes, which are at least as many as were asked for.
    pub fn bytes(&self) -> *mut [u8] {
        let bytes = self.0.pe.segments.own(self.offset()..self.0.extent.range.end - TRAILER);
        std::ptr::slice_from_raw_parts_mut(bytes.as_ptr(), bytes.len())
    }
}

impl SymmetricRange {
    #[inline(always)]
    fn find(self, address: usize, len: usize) -> Option<usize> {
        let within = address.wrapping_sub(self.start);
        (within < self.len && len <= self.len - within).then(|| self.offset + within)
    }
}

impl Space {
    /// Collective, and a barrier.
    ///
    /// # Safety
    /// No other thread writes a global variable meanwhile.
    pub(super) unsafe fn new(world: &mut Team) -> Result<Self> {
        let (pe, image) = (world.as_ref().0.pe.clone(), Image::of_executable());
        // SAFETY: the caller's promise.
        let regions = unsafe { globals::share(world, &image) }?;
        Ok(Self {
            heap: pe.segments.own(map::HEAP..map::HEAP).as_ptr().addr(),
            reach: 0.into(),
            globals: regions.first().copied().unwrap_or_default(),
            more_globals: regions.into_iter().skip(1).collect(),
            constants: image.constants,
            windows: Windows { bytes: everything(world), words: everything(world), longs: everything(world) },
            pe,
        })
    }

    /// The offset of the `len` bytes at `address`, if they are symmetric and can be written.
    #[inline(always)]
    pub fn offset(&self, address: *const u8, len: usize) -> Option<usize> {
        let heap = SymmetricRange { start: self.heap, len: self.reach.load(Relaxed), offset: map::HEAP };
        let address = address.addr();
        (heap.find(address, len).or_else(|| self.globals.find(address, len)))
            .or_else(|| self.search(address, len))
    }

    #[cold]
    fn search(&self, address: usize, len: usize) -> Option<usize> {
        self.more_globals.iter().find_map(|region| region.find(address, len))
    }

    /// Whether the `len` bytes at `address` are read-only data of the executable, which every PE has a copy of.
    pub fn is_constant(&self, address: *const u8, len: usize) -> bool {
        let address = address.addr();
        self.constants.iter().any(|range| range.contains(&address) && len <= range.end - address)
    }

    /// Where this process can load and store the byte at `offset` of the world's PE `pe`, if that is on this node.
    pub fn pointer(&self, offset: usize, pe: usize) -> Option<*mut u8> {
        self.pe.nearby(Place { pe, offset }, 0, false).map(|bytes| bytes.as_ptr())
    }

    /// Tells the race detector where symmetric memory is, and what hands it the program's plain accesses.
    pub(super) fn show(&self, detector: &Detector, flush: Option<extern "C" fn()>) {
        let (pe, bias) = (&self.pe, Image::of_executable().bias);
        let globals = || std::iter::once(&self.globals).chain(&self.more_globals);
        let own = |&SymmetricRange { start, len, offset }: &SymmetricRange| races::MappedRange {
            addresses: start..start + len,
            pe: pe.rank,
            offset,
        };
        let segment = |other| {
            let start = self.pointer(0, other)?.addr();
            Some(races::MappedRange { addresses: start..start + pe.segments.len(), pe: other, offset: 0 })
        };
        let regions = globals().map(own).chain((0..pe.size()).filter_map(segment)).collect();
        let variables = globals()
            .map(|region| (region.offset..region.offset + region.len, region.start.wrapping_sub(bias)));
        detector.follow(Program::new(regions, flush), variables.collect());
    }

    /// The windows.
    pub fn windows(&self) -> &Windows {
        &self.windows
    }

    /// Makes a zeroed block. Collective on the world, and a barrier. `align` is a power of two up to
    /// [`Allocation::MAX_ALIGN`].
    pub fn allocate(&self, world: &mut Team, len: usize, align: usize) -> Result<Allocation> {
        assert!(align.is_power_of_two() && align <= Allocation::MAX_ALIGN);
        // Blocks start at multiples of twice the trailer. One that ended in between would leave a gap that no block can
        // use, and that every later search has to pass.
        let padded =
            len.saturating_add(TRAILER).checked_next_multiple_of(2 * TRAILER).map_or(len, |n| n - TRAILER);
        let block = world.reserve_block(if len < 16 << 10 { padded } else { len }, align, true)?;
        self.reach.fetch_max(block.extent.range.end.next_multiple_of(PAGE) - map::HEAP, Relaxed);
        Ok(Allocation(block))
    }
}

/// A window whose parts are the PEs' whole segments. Collective, and a barrier.
fn everything<T: Pod>(world: &mut Team) -> Window<'static, T> {
    let members = world.as_ref().0.clone();
    let (pe, element) = (members.pe.clone(), size_of::<T>());
    let layout =
        Layout::new(pe.segments.len() / element * world.size(), Dist::Blocked, world.size(), world.rank());
    let extent = Extent {
        range: 0..pe.segments.len(),
        charged: 0,
        members: members.world.clone(),
        nodes: members.nodes.clone(),
        team: None,
        extra_ranges: Vec::new(),
    };
    let array =
        Array { members, block: Block { pe, extent }, layout, element, id: 0, number: 0, seals: [0; 4] };
    // It is leaked, because its block was never reserved and so must not be retired.
    world.enter(Box::leak(Box::new(Shared::new(array, Location::caller()))).as_window())
}
