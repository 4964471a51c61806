//! The time and chance. Reconciles take both from here, so that a simulation can replay a run.

#[cfg(not(test))]
pub use real::{now, rng};
#[cfg(test)]
pub use simulated::{now, reset, rng, set_origin};

#[cfg(not(test))]
mod real {
    pub fn now() -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    pub fn rng() -> impl rand::Rng {
        rand::rng()
    }
}

/// Each test's thread has a clock that follows tokio's, paused or not, and a seeded generator.
#[cfg(test)]
mod simulated {
    use std::cell::{Cell, RefCell};

    use jiff::Timestamp;
    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use tokio::time::Instant;

    const EPOCH: Timestamp = Timestamp::constant(1_800_000_000, 0);

    thread_local! {
        static ORIGIN: Cell<Instant> = Cell::new(Instant::now());
        static RNG: RefCell<SmallRng> = RefCell::new(SmallRng::seed_from_u64(0));
    }

    pub fn reset(seed: u64) {
        set_origin(Instant::now());
        RNG.set(SmallRng::seed_from_u64(seed));
    }

    pub fn set_origin(origin: Instant) {
        ORIGIN.set(origin);
    }

    pub fn now() -> Timestamp {
        EPOCH + ORIGIN.get().elapsed()
    }

    pub fn rng() -> impl rand::Rng {
        RNG.with_borrow_mut(SmallRng::from_rng)
    }
}
