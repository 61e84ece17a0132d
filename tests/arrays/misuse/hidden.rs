#![forbid(unsafe_code)]

use pgas::__private::{Declared, PGAS_STATICS};
use pgas::Phases;
use pgas::prelude::*;

#[shared]
static WINDOW: u64;

fn a_static_is_pointed_at_another_array(world: &mut Team) {
    PGAS_STATICS[0].allocate(world, 1); //~ E0599
    PGAS_STATICS[0].0; //~ E0616
    Declared::new(&WINDOW); //~ E0624
}

fn a_view_is_taken_without_the_barrier<P: Phases>(phases: P) -> P::Views {
    phases.grant() //~ E0133
}

fn a_frozen_array_is_written<'a>(source: impl pgas::Readable<'a, u64>) {
    source.view().put(0, 1); //~ E0624
}

struct Forged;

impl Phases for Forged { //~ E0277
    type Views = ();
}

impl pgas::AtomicValue for Forged {} //~ E0277
