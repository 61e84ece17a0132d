use pgas::prelude::*;

#[unsafe(no_mangle)]
fn put_by_pair(window: &Window<'_, u64>, at: (usize, usize), value: u64) {
    window.put(at, value);
}

#[unsafe(no_mangle)]
fn put_by_index(window: &Window<'_, u64>, at: usize, value: u64) {
    window.put(at, value);
}

#[unsafe(no_mangle)]
fn get_by_pair(window: &Window<'_, u64>, at: (usize, usize)) -> u64 {
    window.get(at)
}

#[unsafe(no_mangle)]
fn get_by_index(window: &Window<'_, u64>, at: usize) -> u64 {
    window.get(at)
}

#[unsafe(no_mangle)]
fn get_by_pointer(frozen: &Frozen<'_, f32>, at: GlobalPtr<f32>) -> f32 {
    frozen.get(at)
}
