//! Barriers, and the collectives that move data.

use crate::buffers::{Buffer, are_apart, common_offsets, is_long};
use crate::groups::Group;
use crate::library::{Library, library};
use crate::routine::{Routine, name_of};
use crate::transfers::Shape;
use pgas::upc::{self, IN_MYSYNC, Mode, OUT_MYSYNC};
use pgas::{Collectives, Team};
use pgas_runtime::call;
use pgas_runtime::raw::{Completion, Target};
use pgas_runtime::support::{self, Call, Flow};
use std::ffi::c_int;

impl Library {
    /// A byte of a member of `team`, for the default context.
    fn target(&self, team: &Team, member: usize, offset: usize) -> Target {
        Target {
            rank: team.translate(member, &self.teams.world.handle).expect("every PE is in the world"),
            offset,
        }
    }
}

fn synchronise(team: &mut Team) {
    support::collective(team, call!("sync()"), |comm| comm.synchronise_now());
}

/// A barrier is a quiet and then a sync, so one PE's barrier matches another's sync.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_sync(routine: Routine, group: &Group, completes: bool) -> c_int {
    let called = routine.name;
    let call = call!(">{called}()", called: name_of).compared_as(const { Call::hash_text("shmem_sync") });
    if completes && library(routine).races.is_some() {
        library(routine).default.stream.quiet(routine, None);
    }
    group.run(routine, call, |library, team| {
        if completes {
            // On the node, synchronising orders the stores.
            if library.job.spans_nodes() {
                library.default.stream.quiet(routine, None);
            }
        }
        synchronise(team);
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_broadcast(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
    root: c_int,
) -> c_int {
    let (called, len) = (routine.name, routine.bytes(count));
    let call = call!(">{called}(nelems = {count}, PE_root = {root})", called: name_of, count, root: u64::cast_signed);
    group.run(routine, call.flowing(Flow::From(root as u32)), |library, team| {
        if root as usize >= team.size() {
            library.out_of_range(routine, "PE_root", root, team.size());
        }
        let (root, dest) = (root as usize, Buffer::writable(library, routine, dest, len));
        let source = (team.rank() == root).then(|| Buffer::source(library, routine, source, len));
        // On an active set, the root's `dest` stays as it is.
        let fills_root = !group.is_active_set;
        if source.is_none_or(|source| fills_root && source.start != dest.start) {
            dest.used(library, true);
        }
        // SAFETY: the buffers are checked, and the program leaves them to the collective.
        unsafe {
            match (common_offsets(library, team, len, dest, source), source) {
                (Some(offsets @ [to, from]), _) if fills_root && are_apart(offsets, len, len) => {
                    let bytes = library.job.space().windows().bytes;
                    upc::broadcast(team, (bytes, to), (bytes, from), len, root, Mode::default());
                }
                (Some([to, from]), _) if (!fills_root || to == from) && !library.job.spans_nodes() => {
                    if source.is_none() {
                        let at = library.target(team, root, from);
                        library.default.stream.get(routine, at, dest.start, len, Completion::Blocking);
                    }
                    synchronise(team);
                }
                (_, None) => team.broadcast_slice(dest.bytes(), root),
                (_, Some(source)) if fills_root => team.broadcast_slice(dest.filled_from(source), root),
                (_, Some(source)) => {
                    let (mut short, mut long) = ([0; 64], Vec::new());
                    let copy = short.get_mut(..len).unwrap_or_else(|| {
                        long.resize(len, 0);
                        &mut long
                    });
                    team.broadcast_slice(
                        Buffer { start: copy.as_mut_ptr(), ..source }.filled_from(source),
                        root,
                    );
                }
            }
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_collect(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
) -> c_int {
    let called = routine.name;
    group.run(routine, call!(">{called}(..)", called: name_of), |library, team| {
        let source = Buffer::source(library, routine, source, routine.bytes(count));
        let parts = team.all_gather([source.len, source.offset.unwrap_or(usize::MAX)]);
        let dest = Buffer::dest(library, routine, dest, parts.iter().map(|[len, _]| len).sum());
        // SAFETY: the buffers are checked, and the program leaves them to the collective.
        unsafe {
            if parts.iter().all(|&[len, _]| len == source.len) {
                return exchange_blocks::<false>(library, team, dest, source, source.len);
            }
            let is_readable = |&[len, from]: &[usize; 2]| {
                len == 0
                    || from != usize::MAX
                        && dest.offset.is_some_and(|to| are_apart([to, from], dest.len, len))
            };
            if !is_long(library, dest.len / team.size())
                || team.all_reduce(u8::from(parts.iter().all(is_readable)), u8::min) == 0
            {
                let parts = team.all_gather_varying(&source.apart_from(dest));
                return dest.bytes().copy_from_slice(&parts.concat());
            }
            let (stream, mut to) = (&library.default.stream, dest.start);
            for (member, &[len, offset]) in parts.iter().enumerate().filter(|(_, [len, _])| *len > 0) {
                stream.get(routine, library.target(team, member, offset), to, len, Completion::Deferred);
                to = to.add(len);
            }
            stream.quiet(routine, None);
            synchronise(team);
        }
    })
}

/// Every member gets a block of `len` bytes from each: the same one, or with `PERSONAL` one of its own.
///
/// # Safety
/// Nothing else uses the buffers meanwhile.
#[inline(always)]
unsafe fn exchange_blocks<const PERSONAL: bool>(
    library: &Library,
    team: &mut Team,
    dest: Buffer,
    source: Buffer,
    len: usize,
) {
    let offsets = common_offsets(library, team, len, dest, Some(source));
    if let Some([to, from]) = offsets.filter(|&offsets| are_apart(offsets, dest.len, source.len)) {
        let (bytes, mode) = (library.job.space().windows().bytes, IN_MYSYNC | OUT_MYSYNC);
        let collective = if PERSONAL { upc::exchange } else { upc::gather_all };
        return collective(team, (bytes, to), (bytes, from), len, mode);
    }
    // SAFETY: the caller's promise.
    let (source, dest) = unsafe { (source.apart_from(dest), dest.bytes()) };
    if PERSONAL { team.all_to_all_slice(dest, &source) } else { team.all_gather_slice(dest, &source) }
}

/// `shmem_fcollect`, or with `PERSONAL` `shmem_alltoall`.
unsafe fn exchange<const PERSONAL: bool>(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
) -> c_int {
    let (called, len) = (routine.name, routine.bytes(count));
    group.run(routine, call!(">{called}(nelems = {count})", called: name_of, count), |library, team| {
        let dest = Buffer::dest(library, routine, dest, len.saturating_mul(team.size()));
        let source = Buffer::source(library, routine, source, if PERSONAL { dest.len } else { len });
        // SAFETY: the program leaves the buffers to the collective.
        unsafe { exchange_blocks::<PERSONAL>(library, team, dest, source, len) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_fcollect(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
) -> c_int {
    // SAFETY: the program's promise.
    unsafe { exchange::<false>(routine, group, dest, source, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_alltoall(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
) -> c_int {
    // SAFETY: the program's promise.
    unsafe { exchange::<true>(routine, group, dest, source, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_alltoalls(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    shape: &Shape,
) -> c_int {
    let (called, count) = (routine.name, shape.count);
    group.run(routine, call!(">{called}(nelems = {count})", called: name_of, count), |library, team| {
        let shape = Shape { count: count.saturating_mul(team.size()), ..*shape };
        if count == 0 {
            return;
        }
        let [(to, to_len), (from, from_len)] = [
            shape.extent(routine, dest, shape.dest_stride),
            shape.extent(routine, source, shape.source_stride),
        ];
        library.offset(routine, "dest", to, to_len);
        library.readable(routine, from, from_len);
        for (first, stride, writes) in
            [(dest.cast_const(), shape.dest_stride, true), (source, shape.source_stride, false)]
        {
            for n in (0..shape.count as isize).take_while(|_| library.races.is_some()) {
                let start = first.wrapping_offset(n * stride * routine.size() as isize).cast_mut();
                Buffer { start, len: routine.size(), offset: None }.used(library, writes);
            }
        }
        let mut packed = vec![0u8; routine.bytes(shape.count)];
        // SAFETY: both extents are checked, and a packed copy has all the elements.
        unsafe {
            Shape { dest_stride: 1, ..shape }.copy(routine, packed.as_mut_ptr(), source);
            Shape { source_stride: 1, ..shape }.copy(routine, dest, team.all_to_all(&packed).as_ptr());
        }
    })
}
