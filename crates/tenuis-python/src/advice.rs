//! The library's messages name the way out in Rust. This spells it in Python.

/// The code that differs in more than its punctuation.
const SPELLINGS: [(&str, &str); 19] = [
    ("cast", "astype"),
    ("unsqueeze", "expand_dims"),
    ("gather", "take_along_axis"),
    ("masked_select", "x[mask]"),
    ("from_unsorted", "from_parts"),
    ("..", "None"),
    ("any(..)", "any()"),
    ("sum(..)", "sum()"),
    ("(&a + a.t()?) / 2", "(a + a.T) / 2"),
    ("delimiter(\" \")", "delimiter=\" \""),
    ("Records::numbers_or", "fill=..."),
    ("ReadOptions::multilabel", "multilabel=True"),
    ("Tensor::param", "param"),
    ("Variable::like", "Variable"),
    ("labels.greater(0)", "labels > 0"),
    ("labels.equal(positive)", "labels == positive"),
    ("not_equal(0)", "x != 0"),
    ("mxnet::Model::read", "graph.mxnet.Model.read"),
    (
        "with_self_loops()?.normalized(Normalization::Symmetric)?",
        "with_self_loops().normalized(\"symmetric\")",
    ),
];

/// A message with all that stands in backticks respelled.
pub(crate) fn in_python(message: &str) -> String {
    let parts = message.split('`').enumerate();
    let parts = parts.map(|(at, part)| if at % 2 == 1 { respelled(part) } else { part.to_owned() });
    Vec::from_iter(parts).join("`")
}

fn respelled(code: &str) -> String {
    if let Some((_, python)) = SPELLINGS.iter().find(|(rust, _)| *rust == code) {
        return (*python).to_owned();
    }
    match code.strip_prefix("ReadOptions::") {
        Some(option) if !option.contains('(') => format!("{option}=..."),
        Some(option) => option.replace("(true)", "=True").replace("(false)", "=False"),
        None => code.replace("::", "."),
    }
}
