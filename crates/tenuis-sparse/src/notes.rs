//! What other crates have found out about an array, kept until its values change.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use tenuis_core::Result;

use crate::Array;

#[derive(Default)]
pub(crate) struct Notes(Mutex<Vec<Box<dyn Any + Send>>>);

/// What `find` gave when this array, or a clone, was last asked the same `question`.
///
/// An array may share its notes with its transpose and with itself in another format, so the answer
/// must hold for those too. Errors are not kept, and a dense array keeps nothing.
pub fn noted<Question, Answer>(
    array: &Array,
    question: Question,
    find: impl FnOnce() -> Result<Answer>,
) -> Result<Answer>
where
    Question: PartialEq + Send + 'static,
    Answer: Clone + Send + 'static,
{
    let Some(sparse) = array.as_sparse() else { return find() };
    let notes = || sparse.cache.notes.0.lock().unwrap_or_else(PoisonError::into_inner);
    let known = notes().iter().find_map(|note| {
        let (asked, answer) = note.downcast_ref::<(Question, Answer)>()?;
        (*asked == question).then(|| answer.clone())
    });
    if let Some(answer) = known {
        return Ok(answer);
    }
    // The lock is not held meanwhile, as a thread that waits for a kernel may run other work.
    let answer = find()?;
    notes().push(Box::new((question, answer.clone())));
    Ok(answer)
}
