//! Pictures.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Symbol};

#[test]
fn names_stay_text() -> Result<()> {
    let x = Symbol::variable_in(Format::Csr, "a\"\\N<b>&`#\n", [2, 3], DType::F32)?;
    let graph = Graph::of(&[&x])?;
    let (dot, mermaid) = (graph.to_dot(), graph.to_mermaid());
    assert!(dot.contains(r#"label="a\"\\N<b>&amp;`#\\n\ncsr f32 [2, 3]"];"#), "{dot}");
    let label = r#"(["a#34;#92;N#60;b#62;#38;#96;#35;#92;n<br>csr f32 [2, 3]"])"#;
    assert!(mermaid.contains(label), "{mermaid}");
    Ok(())
}

#[test]
fn bodies_are_boxes_within_boxes() -> Result<()> {
    let xs = Symbol::variable("xs", [3], DType::Bool);
    let ((), y) =
        foreach(&xs, Symbol::new(1)?, |x, s| Ok(((), cond(&x, || s.try_mul(2), || s.abs())?)))?;
    let graph = Graph::of(&[&y])?;
    let text = graph.to_mermaid();
    // The titles of boxes and their ends, with their indentation.
    let boxes = text.lines().filter(|line| line.contains("subgraph") || line.trim() == "end");
    let outline = boxes.map(|line| (line.len() - line.trim().len(), line.split('"').nth(1)));
    let (first, second) = ((4, Some("then")), (4, Some("else")));
    let due = [(2, Some("foreach, 3 steps")), first, (4, None), second, (4, None), (2, None)];
    assert_eq!(Vec::from_iter(outline), due, "{text}");
    assert!(text.contains("[\"mul 2<br>i32 []\"]") && text.contains("-.->"), "{text}");
    assert_eq!(graph.to_dot().matches("subgraph cluster_").count(), 3);
    Ok(())
}

#[test]
fn a_picture_of_any_graph_is_small() -> Result<()> {
    // Each level calls the one below twice, and the two calls share their bodies.
    let x = Symbol::variable(&"x".repeat(1 << 20), [], DType::F32);
    let mut graph = Graph::of(&[&x.sin()?])?;
    for _ in 0..14 {
        let call = |y: Symbol| graph.call(&[&y]).map(|mut results| results.remove(0));
        let twice = |_, y| Ok(((), call(call(y)?)?));
        let ((), y) = foreach(&Symbol::zeros(2, DType::F32)?, &x, twice)?;
        graph = Graph::of(&[&y])?;
    }
    for text in [graph.to_dot(), graph.to_mermaid()] {
        assert!(text.len() < 8 << 20, "{} bytes", text.len());
        assert_eq!(text.matches("the rest is left out").count(), 1);
    }
    Ok(())
}
