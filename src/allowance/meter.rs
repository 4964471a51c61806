//! The CPU time and the memory that the present thread has taken.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::time::Duration;

use mimalloc::MiMalloc;
use rustix::time::{ClockId, clock_gettime};

/// What the allocator adds to each block, on average.
const OVERHEAD: isize = 8;

thread_local! {
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

/// What this thread has allocated, less what it has freed. Only a difference of two readings means anything.
pub fn bytes() -> isize {
    BYTES.get()
}

pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Over mimalloc. The C library's allocator is slower, and keeps freed memory for the thread that had it,
/// where the next large file may find no use for it.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count(change: isize) {
    BYTES.set(BYTES.get().wrapping_add(change));
}

// SAFETY: each method passes its arguments on to another allocator, and counting never allocates.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed() + OVERHEAD);
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed() + OVERHEAD);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed() - OVERHEAD);
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}
