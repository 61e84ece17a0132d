//! Vector clocks.

/// Times come from one counter for the whole job, so a component that is reused needs no clearing.
pub(super) type Time = u64;

/// A place in every clock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Component(usize);

#[derive(Default)]
pub(super) struct Components {
    count: usize,
    free: Vec<Component>,
}

impl Components {
    pub fn take(&mut self) -> Component {
        self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            Component(self.count - 1)
        })
    }

    pub fn give_back(&mut self, component: Component) {
        self.free.push(component);
    }
}

#[derive(Clone, Default)]
pub(super) struct Clock(Vec<Time>);

impl Clock {
    #[inline]
    pub fn get(&self, Component(index): Component) -> Time {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn raise(&mut self, Component(index): Component, time: Time) {
        if self.0.len() <= index {
            self.0.resize(index + 1, 0);
        }
        self.0[index] = self.0[index].max(time);
    }

    pub fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
    }

    pub fn meet(mut self, other: &Self) -> Self {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = theirs.min(*ours));
        self
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(index, &time)| self.get(Component(index)) >= time)
    }

    pub fn latest(&self) -> Time {
        self.0.iter().copied().max().unwrap_or(0)
    }
}
