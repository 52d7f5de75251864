//! Pictures of a graph, in the languages of Graphviz and Mermaid.

use tenuis_dense::backend::Primitive;
use tenuis_sparse::backend::Signature;

use crate::Graph;
use crate::ir::{Body, Described, Gather, Key, Loop, Op, Stop};

/// A picture is a `String`, which cannot report a lack of memory. So it has at most about this many
/// lines of text and edges, which is more than Graphviz can lay out.
const MOST_PARTS: usize = 50_000;
/// The most characters in a line of text.
const LONGEST_LINE: usize = 200;

impl Graph {
    /// A picture for Graphviz, as in `dot -Tsvg`. Each node shows the format, dtype and shape of
    /// its results, and the bodies of loops and branches are boxed.
    ///
    /// Past 50,000 lines of text and edges, one node stands for the rest. A line is cut at 200
    /// characters.
    pub fn to_dot(&self) -> String {
        let line = |item: &Item| match item {
            Item::Node(id, kind, lines) => {
                let style = match kind {
                    Kind::Terminal => "style=\"rounded,filled\", fillcolor=\"#dbeafe\", ",
                    Kind::Constant => "style=filled, fillcolor=\"#eeeeee\", ",
                    Kind::Control => "style=filled, fillcolor=\"#fef3c7\", ",
                    Kind::Plain => "",
                };
                format!("n{id} [{style}label=\"{}\"];", joined(lines, "\\n", in_dot))
            }
            Item::Open(id, title) => format!("subgraph cluster_{id} {{ label=\"{title}\";"),
            Item::Close => "}".to_owned(),
            Item::Edge(from, to, label) => format!("n{from} -> n{to} [label=\"{label}\"];"),
            Item::Feedback(from, to) => {
                format!("n{from} -> n{to} [style=dashed, constraint=false];")
            }
        };
        let font = "fontname=Helvetica";
        let head = format!(
            "digraph {{\n  graph [{font}, labeljust=l]; node [{font}, shape=box]; edge [{font}];\n"
        );
        Picture::of(self).text(head, line) + "}\n"
    }

    /// The same picture as a Mermaid flowchart, which many viewers of Markdown show.
    pub fn to_mermaid(&self) -> String {
        let line = |item: &Item| match item {
            Item::Node(id, kind, lines) => {
                let (open, close) = match kind {
                    Kind::Terminal => ("([", "])"),
                    Kind::Constant => ("[/", "/]"),
                    Kind::Control => ("{{", "}}"),
                    Kind::Plain => ("[", "]"),
                };
                format!("n{id}{open}\"{}\"{close}", joined(lines, "<br>", in_mermaid))
            }
            Item::Open(id, title) => format!("subgraph box{id} [\"{title}\"]"),
            Item::Close => "end".to_owned(),
            Item::Edge(from, to, label) if label.is_empty() => format!("n{from} --> n{to}"),
            Item::Edge(from, to, label) => format!("n{from} -->|\"{label}\"| n{to}"),
            Item::Feedback(from, to) => format!("n{from} -.-> n{to}"),
        };
        Picture::of(self).text("flowchart TD\n".to_owned(), line)
    }
}

/// Neither language has a way to show a control character, so those are spelled as in Rust.
fn joined(lines: &[String], line_break: &str, escape: fn(char) -> String) -> String {
    let visible = |c: char| if c.is_control() { c.escape_debug().collect() } else { vec![c] };
    let line = |line: &String| line.chars().flat_map(visible).map(escape).collect::<String>();
    Vec::from_iter(lines.iter().map(line)).join(line_break)
}

fn in_dot(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '&' => "&amp;".to_owned(),
        _ => c.into(),
    }
}

/// Mermaid reads HTML, Markdown and its own directives in a label.
fn in_mermaid(c: char) -> String {
    if c.is_alphanumeric() || " ,.[]".contains(c) {
        c.into()
    } else {
        format!("#{};", u32::from(c))
    }
}

enum Item {
    Node(usize, Kind, Vec<String>),
    /// The start of a box, with its title.
    Open(usize, String),
    Close,
    Edge(usize, usize, String),
    /// From a loop's next state to the input that it becomes.
    Feedback(usize, usize),
}

enum Kind {
    /// An input or an output.
    Terminal,
    Constant,
    /// The results of a loop or a branch.
    Control,
    Plain,
}

/// The node that gives a value, and which result that is if there are several.
type Origin = (usize, Option<usize>);

#[derive(Default)]
struct Picture {
    items: Vec<Item>,
    /// These come last, since an edge inside a box would draw both of its ends into it.
    edges: Vec<Item>,
    /// The lines of text in all nodes.
    lines: usize,
    /// The node that stands for all that found no room.
    rest: Option<usize>,
}

impl Picture {
    fn of(graph: &Graph) -> Self {
        let mut picture = Self::default();
        let inputs = graph.body.input_signatures().iter().enumerate().map(|(at, input)| {
            let id = match graph.variables.get(at) {
                Some(variable) => picture.node(Kind::Terminal, variable.name(), [input]),
                None => match graph.keys[at - graph.variables.len()] {
                    Key::Random(_) => picture.node(Kind::Constant, "random key", []),
                    Key::Memo => picture.node(Kind::Constant, "memo", []),
                },
            };
            (id, None)
        });
        let inputs = inputs.collect();
        for (at, output) in picture.body(&graph.body, inputs).into_iter().enumerate() {
            let id = picture.node(Kind::Terminal, &format!("output {at}"), []);
            picture.edge(output, id, "");
        }
        picture
    }

    fn text(&self, mut text: String, line: impl Fn(&Item) -> String) -> String {
        let mut depth = 1;
        for item in self.items.iter().chain(&self.edges) {
            depth -= usize::from(matches!(item, Item::Close));
            text.extend([&"  ".repeat(depth), &line(item), "\n"]);
            depth += usize::from(matches!(item, Item::Open(..)));
        }
        text
    }

    fn node<'a>(
        &mut self,
        kind: Kind,
        title: &str,
        results: impl IntoIterator<Item = &'a Signature>,
    ) -> usize {
        if let Some(rest) = self.rest_if_full() {
            return rest;
        }
        let cut = |line: &str| line.chars().take(LONGEST_LINE).collect::<String>();
        let types = results.into_iter().map(|it| cut(&Described(it).to_string()));
        let lines = Vec::from_iter([cut(title)].into_iter().chain(types).take(MOST_PARTS));
        let id = self.items.len();
        self.lines += lines.len();
        self.items.push(Item::Node(id, kind, lines));
        id
    }

    fn rest_if_full(&mut self) -> Option<usize> {
        if self.rest.is_none() && self.lines + self.edges.len() >= MOST_PARTS {
            let id = *self.rest.insert(self.items.len());
            self.items.push(Item::Node(id, Kind::Plain, vec!["the rest is left out".to_owned()]));
        }
        self.rest
    }

    fn edge(&mut self, (from, result): Origin, to: usize, role: &str) {
        if self.rest_if_full().is_some() {
            return;
        }
        let label = result.map_or(role.to_owned(), |result| format!("result {result} {role}"));
        self.edges.push(Item::Edge(from, to, label.trim_end().to_owned()));
    }

    /// Draws the nodes, and gives the outputs.
    fn body(&mut self, body: &Body, mut values: Vec<Origin>) -> Vec<Origin> {
        for node in &body.nodes {
            if let Some(rest) = self.rest_if_full() {
                return vec![(rest, None); body.outputs.len()];
            }
            let operands = Vec::from_iter(node.operands.iter().map(|&at| values[at]));
            let results = &body.values[node.results.clone()];
            let id = match &node.op {
                Op::Loop(it) => self.looped(it, &operands, results),
                Op::Cond(branches) => self.branches(branches, &operands, results),
                op => {
                    let kind = if operands.is_empty() { Kind::Constant } else { Kind::Plain };
                    let id = self.node(kind, &title(op), results);
                    operands.iter().for_each(|&operand| self.edge(operand, id, ""));
                    id
                }
            };
            values.extend((0..results.len()).map(|at| (id, (results.len() > 1).then_some(at))));
        }
        body.outputs.iter().map(|&at| values[at]).collect()
    }

    fn looped(&mut self, it: &Loop, operands: &[Origin], results: &[Signature]) -> usize {
        let (steps, stop) = (it.schedule.steps, it.schedule.stop);
        let bound = if stop == Stop::Never { "" } else { "at most " };
        let way = if it.schedule.is_reversed { ", backwards" } else { "" };
        self.items.push(Item::Open(
            self.items.len(),
            format!("{}, {bound}{steps} steps{way}", it.name()),
        ));
        // A captured value is drawn once, outside.
        let mut inputs = operands[..it.body.inputs].to_vec();
        for (at, input) in inputs.iter_mut().enumerate().take(it.carried + it.scanned) {
            let role = if at < it.carried { "state" } else { "row" };
            let id = self.node(Kind::Terminal, role, [&it.body.values[at]]);
            self.edge(std::mem::replace(input, (id, None)), id, "");
        }
        let outputs = self.body(&it.body, inputs.clone());
        self.items.push(Item::Close);

        let id = self.node(Kind::Control, it.name(), results);
        let feedback = outputs.iter().zip(&inputs).take(it.carried.min(MOST_PARTS));
        self.edges.extend(feedback.map(|(next, state)| Item::Feedback(next.0, state.0)));
        let gathered = it.gathered.iter().map(|how| match how {
            Gather::Stacked => "stacked",
            Gather::Recomputed => "recomputed",
            Gather::Summed => "summed",
        });
        let roles = std::iter::repeat_n("last", it.carried).chain(gathered).chain(["test"]);
        outputs.into_iter().zip(roles).for_each(|(output, role)| self.edge(output, id, role));
        operands[it.body.inputs..].iter().for_each(|&count| self.edge(count, id, "steps"));
        id
    }

    fn branches(
        &mut self,
        [yes, no]: &[Body; 2],
        operands: &[Origin],
        results: &[Signature],
    ) -> usize {
        let sides = [("then", yes), ("else", no)].map(|(side, body)| {
            self.items.push(Item::Open(self.items.len(), side.to_owned()));
            let outputs = self.body(body, operands[1..].to_vec());
            self.items.push(Item::Close);
            (side, outputs)
        });
        let id = self.node(Kind::Control, "cond", results);
        self.edge(operands[0], id, "if");
        for (side, outputs) in sides {
            outputs.into_iter().for_each(|output| self.edge(output, id, side));
        }
        id
    }
}

fn title(op: &Op) -> String {
    match op.as_primitive() {
        Some(Primitive::WithScalar { op, scalar, reversed: true }) => {
            format!("{scalar} {}", op.name())
        }
        Some(Primitive::WithScalar { scalar, .. } | Primitive::Full(_, scalar)) => {
            format!("{} {scalar}", op.name())
        }
        _ => op.name().to_owned(),
    }
}
