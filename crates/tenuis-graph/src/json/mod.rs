//! Graphs as JSON. `docs/graph-files.md` has the schema, which names nothing by our types, so that
//! those are free to change.

mod arrays;
mod check;
mod composite;
mod decode;
mod encode;
mod fields;
mod read;
mod write;

use std::collections::TryReserveError;
use std::io;
use std::sync::Arc;

use serde_json::Value;
use tenuis_core::{Result, ensure, error};
use tenuis_io::{Sink, Source};

pub(crate) use self::check::with_checked_offsets;
use self::decode::Unlinked;
use self::fields::Fields;
use self::write::File;
use crate::Graph;
use crate::ir::{Loop, LoopSchedule, Op};

const FORMAT: &str = "tenuis graph";
/// Version 2 added operations, so one reader serves both.
const VERSION: u64 = 2;
/// Version 1 was written with no regard for how far it expands, and must open all the same.
const VERSION_1_START: &str = r#"{"format": "tenuis graph", "version": 1,"#;
/// How deep bodies may nest. Compiling and running recurse once for each level.
const MOST_LEVELS: usize = 64;

impl Graph {
    /// Writes it as JSON, to a file that is replaced atomically or to a stream.
    ///
    /// # Errors
    /// As [`to_json`](Self::to_json), and [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
    pub fn save<'a>(&self, sink: impl Into<Sink<'a>>) -> Result<()> {
        let file = File::of(self)?;
        sink.into().text(&mut |out| file.write(out))
    }

    /// Reads what [`save`](Self::save) wrote. It is on the CPU, and [`to`](Self::to) moves it.
    ///
    /// # Errors
    /// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and the node, if it is
    /// damaged; [`Unsupported`](tenuis_core::ErrorKind::Unsupported) if it is of a later version;
    /// [`Memory`](tenuis_core::ErrorKind::Memory) if there is no room for it;
    /// [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
    pub fn load<'a>(source: impl Into<Source<'a>>) -> Result<Self> {
        source.into().whole_text(Some(VERSION_1_START), read::graph)
    }

    /// The text that [`save`](Self::save) writes. It has the constants, but no devices.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_graph::{Graph, Symbol};
    /// let x = Symbol::variable("x", [], DType::F64);
    /// let graph = Graph::from_json(&Graph::of(&[&x.square()?])?.to_json()?)?;
    /// assert_eq!(graph.eval(&[("x", &Tensor::new(3.0)?)])?[0].item::<f64>()?, 9.0);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) if it has a custom operation, or loops
    /// and branches that nest more than 64 deep, and [`Memory`](tenuis_core::ErrorKind::Memory) if
    /// there is no room for the text.
    pub fn to_json(&self) -> Result<String> {
        let mut text = Text(Vec::new(), Ok(()));
        let written = File::of(self)?.write(&mut text);
        text.1?;
        written.map(|()| String::from_utf8(text.0).expect("only text was written"))
    }

    /// As [`load`](Self::load), from text.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::load(Source::reader(text.as_bytes()))
    }
}

/// The fields that an operation has in a file, without its bodies.
pub(crate) fn fields_of(op: &Op) -> Result<Value> {
    ensure!(!matches!(op, Op::Custom(_)), Unsupported, "a custom operation has no fields");
    let text = encode::operation(op, || Some(0))?.to_string();
    serde_json::from_str(&text).map_err(|cause| error!(Parse, "{cause}"))
}

/// The operation with other fields, on the CPU.
pub(crate) fn with_fields(op: &Op, fields: Value) -> Result<Op> {
    let new = Fields::read(fields, |it| decode::operation(&it.take::<String>("op")?, it));
    Ok(match (new.map_err(|error| error!(Shape, "{}: {error}", op.name()))?, op) {
        (Unlinked::Plain(new), _) => new,
        (Unlinked::Loop(new, _), Op::Loop(old)) => {
            let schedule = LoopSchedule { steps: new.schedule.steps, ..old.schedule };
            Op::Loop(Arc::new(Loop { schedule, ..(**old).clone() }))
        }
        _ => op.clone(),
    })
}

/// Text in memory, and whether there was room for all of it.
struct Text(Vec<u8>, Result<(), TryReserveError>);

impl io::Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 = self.0.try_reserve(bytes.len());
        self.1.clone()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Checks that there is memory to parse some JSON and make a graph of it. That takes many small
/// allocations, of which none can fail but by an abort.
pub(crate) fn ensure_room_to_parse(text: &[u8]) -> Result<()> {
    // A string is copied and then decoded, an object may be a node, and a list's item is a tree's.
    let cost = |&byte: &u8| match byte {
        b'{' => 1024,
        b',' | b'[' => 96,
        _ => 2,
    };
    let bytes = text.iter().map(cost).fold(0, usize::saturating_add);
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes)?;
    // The compiler may drop an allocation that nothing uses.
    std::hint::black_box(&mut room);
    Ok(())
}
