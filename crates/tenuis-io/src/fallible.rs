//! Vectors that grow with a file. Where the standard methods would abort, these give an error.

use std::hint::black_box;
use std::io;

use tenuis_core::Result;

pub(crate) trait TryGrow<T> {
    fn try_push(&mut self, item: T) -> Result<()>;

    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()>;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline(always)]
    fn try_push(&mut self, item: T) -> Result<()> {
        if self.len() == self.capacity() {
            self.try_reserve(1)?;
        }
        self.push(item);
        Ok(())
    }

    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        let mut items = items.into_iter();
        let (least, most) = items.size_hint();
        self.try_reserve(least)?;
        if most == Some(least) {
            self.extend(items);
            return Ok(());
        }
        items.try_for_each(|item| self.try_push(item))
    }
}

pub(crate) fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_extend(items)?;
    Ok(all)
}

/// Gathers what is written, and fails only for want of memory.
pub(crate) struct TryWriter(pub(crate) Vec<u8>);

impl io::Write for TryWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Checks that so many bytes can be had, before a call into code that aborts if they cannot.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes)?;
    // The compiler would remove an allocation that nothing uses.
    black_box(room);
    Ok(())
}
