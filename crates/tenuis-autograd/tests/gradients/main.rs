//! Derivatives against finite differences, and the rules of the tape.

mod collected;
mod dense;
mod embedding;
mod nn;
mod random;
mod range;
mod sparse;
mod stolen;
mod tape;
