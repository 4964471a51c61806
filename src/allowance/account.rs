//! What one task has taken, and whether it may go on.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{FairSemaphore, Permit, meter};

const MIB: usize = 1 << 20;
/// Reading the CPU clock is a system call, so checkpoints do it only this often.
const BETWEEN_READINGS: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Limits {
    /// The CPU time of one file, before it is extended.
    pub time: Duration,
    pub time_for_a_unit: Duration,
    pub memory_of_a_file: usize,
    pub memory_of_a_namespace: usize,
    pub memory_of_all: usize,
    /// Memory is claimed in whole steps, so a job that needs less than one never waits for any.
    pub memory_step: usize,
    /// A job that takes more CPU time moves to a thread of its own.
    pub shared_time: Duration,
    /// After this much CPU time on the shared threads, a namespace lets the others run.
    pub time_slice: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(5),
            time_for_a_unit: Duration::from_millis(10),
            memory_of_a_file: 256 * MIB,
            memory_of_a_namespace: 320 * MIB,
            memory_of_all: 512 * MIB,
            memory_step: MIB,
            shared_time: Duration::from_millis(25),
            time_slice: Duration::from_millis(2),
        }
    }
}

/// The file takes more than any one may.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Overdraft {
    #[error(
        "the file takes more than its allowance of {} s of CPU time; give it fewer or smaller checks, keys \
         and values, or split it among Environments",
        .0.as_secs()
    )]
    Time(Duration),
    #[error(
        "the file and its plan take more than the allowance of {} MiB of memory; each alias or reference makes a \
         copy of its value, so use fewer of large values, or split the file among Environments",
        .0 / MIB
    )]
    Memory(usize),
}

/// Why a checkpoint unwinds.
pub enum Interruption {
    Overdraft(Overdraft),
    Crowded,
    NeedsThread,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    time: Duration,
    bytes: isize,
}

impl Usage {
    fn memory(self) -> usize {
        self.bytes.try_into().unwrap_or(0)
    }
}

pub struct Account {
    limits: Arc<Limits>,
    pool: Arc<FairSemaphore>,
    namespace: Arc<str>,
    /// The thread's meters, as last counted.
    counted: Usage,
    next_reading: Instant,
    /// All that the job has taken.
    job: Usage,
    /// The part of it that was taken within `bounded`.
    charged: Usage,
    extra_time: Duration,
    extra_memory: usize,
    is_bounded: bool,
    claim: Permit,
    /// What the job has reserved or waited for. It keeps that much claimed, used or not.
    reserved: usize,
    /// What the next job has to wait for.
    wanted: usize,
    /// When the present poll has to have left the shared threads, in the job's time. None if it is not on them.
    leave_at: Option<Duration>,
    pub needs_thread: bool,
}

thread_local! {
    /// That of the task which this thread is polling.
    static CURRENT: RefCell<Option<Box<Account>>> = const { RefCell::new(None) };
}

impl Account {
    pub fn new(limits: Arc<Limits>, pool: Arc<FairSemaphore>, namespace: Arc<str>) -> Box<Self> {
        Box::new(Self {
            claim: pool.empty_permit(namespace.clone()),
            limits,
            pool,
            namespace,
            counted: Usage::default(),
            next_reading: Instant::now(),
            job: Usage::default(),
            charged: Usage::default(),
            extra_time: Duration::ZERO,
            extra_memory: 0,
            is_bounded: false,
            reserved: 0,
            wanted: 0,
            leave_at: None,
            needs_thread: false,
        })
    }

    /// None if the thread is polling no task that has an account.
    pub fn with<T>(action: impl FnOnce(&mut Self) -> T) -> Option<T> {
        CURRENT.with_borrow_mut(|account| account.as_deref_mut().map(action))
    }

    /// Counts all that `poll` takes. Returns its CPU time too.
    pub fn count<T>(mut self: Box<Self>, poll: impl FnOnce() -> T) -> (Box<Self>, T, Duration) {
        let started = meter::cpu_time();
        self.counted = Usage { time: started, bytes: meter::bytes() };
        self.leave_at = if self.needs_thread { None } else { Some(self.shared_until()) };
        CURRENT.set(Some(self));
        let polled = poll();
        let mut account = CURRENT.take().expect("only this function takes an account out");
        account.count_all();
        account.claim.set(account.memory_to_claim());
        account.needs_thread |= account.job.time > account.limits.shared_time;
        let took = account.counted.time - started;
        (account, polled, took)
    }

    fn shared_until(&self) -> Duration {
        self.job.time.saturating_add(self.limits.shared_time)
    }

    fn count_memory(&mut self) {
        let now = meter::bytes();
        let taken = now.wrapping_sub(std::mem::replace(&mut self.counted.bytes, now));
        self.job.bytes += taken;
        if self.is_bounded {
            self.charged.bytes += taken;
        }
    }

    fn count_all(&mut self) {
        self.count_memory();
        let now = meter::cpu_time();
        let taken = now - std::mem::replace(&mut self.counted.time, now);
        self.job.time += taken;
        if self.is_bounded {
            self.charged.time += taken;
        }
    }

    fn memory_to_claim(&self) -> usize {
        let Limits { memory_step, memory_of_a_file, .. } = *self.limits;
        (self.job.memory() / memory_step * memory_step).min(memory_of_a_file).max(self.reserved)
    }

    pub fn set_bounded(&mut self, is_bounded: bool) {
        self.count_all();
        self.is_bounded = is_bounded;
    }

    pub fn check(&mut self) -> Result<(), Interruption> {
        if !self.is_bounded {
            return Ok(());
        }
        let now = Instant::now();
        if now >= self.next_reading {
            self.next_reading = now + BETWEEN_READINGS;
            self.count_all();
        } else {
            self.count_memory();
        }
        let Limits { time, memory_of_a_file, .. } = *self.limits;
        let time = time.saturating_add(self.extra_time);
        let most_memory = memory_of_a_file + self.extra_memory;
        if self.charged.memory() > most_memory {
            return Err(Interruption::Overdraft(Overdraft::Memory(most_memory)));
        }
        if self.charged.time > time {
            return Err(Interruption::Overdraft(Overdraft::Time(time)));
        }
        let memory = self.memory_to_claim();
        // Small work, such as reading its file again, must not hold up a job that has much in hand already.
        if self.charged.memory() >= self.limits.memory_step && !self.claim.try_grow_to(memory) {
            // Doubling keeps the work that is lost to a few attempts.
            self.wanted = (2 * memory).min(memory_of_a_file);
            return Err(Interruption::Crowded);
        }
        if self.leave_at.is_some_and(|limit| self.job.time > limit) {
            self.needs_thread = true;
            return Err(Interruption::NeedsThread);
        }
        Ok(())
    }

    pub fn begin_job(&mut self) {
        self.renew();
        self.job = Usage::default();
        self.reserved = 0;
        self.leave_at = self.leave_at.map(|_| self.shared_until());
    }

    /// A job that was small lets the next one begin on the shared threads.
    pub fn end_job(&mut self) {
        self.renew();
        self.needs_thread = std::mem::take(&mut self.job).time > self.limits.shared_time;
        self.reserved = 0;
    }

    pub fn renew(&mut self) {
        self.count_all();
        self.charged = Usage::default();
        self.extra_time = Duration::ZERO;
        self.extra_memory = 0;
    }

    pub fn extend(&mut self, units: usize) {
        self.extra_time += self.limits.time_for_a_unit.saturating_mul(units.try_into().unwrap_or(u32::MAX));
    }

    pub fn extend_memory(&mut self, bytes: usize) {
        self.extra_memory = bytes.min(self.limits.memory_of_a_file / 2);
    }

    /// Returns false if there is no room for that now.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let Limits { memory_step, memory_of_a_file, .. } = *self.limits;
        let bytes = (bytes / memory_step * memory_step).min(memory_of_a_file);
        if !self.claim.try_grow_to(bytes) {
            self.wanted = bytes;
            return false;
        }
        self.reserved = self.reserved.max(bytes);
        true
    }

    pub fn reservation(&mut self) -> Option<impl Future<Output = Permit> + use<>> {
        if self.wanted == 0 {
            return None;
        }
        Some(self.pool.clone().acquire(self.namespace.clone(), self.wanted))
    }

    pub fn hold(&mut self, reservation: Permit) {
        self.reserved = std::mem::take(&mut self.wanted);
        self.claim = reservation;
    }
}
