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

use tenuis_core::Result;
use tenuis_io::{Sink, Source};

use crate::Graph;

const FORMAT: &str = "tenuis graph";
/// Version 2 added operations, so one reader serves both.
const VERSION: u64 = 2;
/// How deep bodies may nest. Compiling and running recurse once for each level.
const MOST_LEVELS: usize = 64;

impl Graph {
    /// Writes it as JSON, to a file that is replaced atomically or to a stream.
    ///
    /// # Errors
    /// As [`to_json`](Self::to_json), and [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
    pub fn save<'a>(&self, sink: impl Into<Sink<'a>>) -> Result<()> {
        let text = self.to_json()?;
        sink.into().text(&mut |out| Ok(out.write_all(text.as_bytes())?))
    }

    /// Reads what [`save`](Self::save) wrote. It is on the CPU, and [`to`](Self::to) moves it.
    ///
    /// # Errors
    /// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and the node, if it is
    /// damaged; [`Unsupported`](tenuis_core::ErrorKind::Unsupported) if it is of a later version;
    /// [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
    pub fn load<'a>(source: impl Into<Source<'a>>) -> Result<Self> {
        source.into().whole_text(read::graph)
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
    /// and branches that nest more than 64 deep.
    pub fn to_json(&self) -> Result<String> {
        write::graph(self).map_err(|error| error.context("the graph cannot be saved"))
    }

    /// As [`load`](Self::load), from text.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::load(Source::reader(text.as_bytes()))
    }
}
