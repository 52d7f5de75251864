//! Every layer and loss in a graph that has been through a file.

use tenuis_autograd::prelude::*;
use tenuis_graph::{CompiledModel, Graph};
use tenuis_nn::{
    Attend, Bags, BatchNorm, Conv, Conv1d, Conv2d, Embedding, EmbeddingBag, Gru, Loss, Lstm, Mode,
    Pool, RmsNorm, TransformerLayer,
};
use tenuis_optim::Parameters;

use crate::support::{assert_same_with_gradients, seeded};

struct Model<V = Tensor> {
    table: Embedding<V>,
    bags: EmbeddingBag<V>,
    block: TransformerLayer<V>,
    plane: Conv2d<V>,
    batch_norm: BatchNorm<V>,
    line: Conv1d<V>,
    lstm: Lstm<V>,
    gru: Gru<V>,
    norm: RmsNorm<V>,
}
tree!(Model { table, bags, block, plane, batch_norm, line, lstm, gru, norm });

impl<V: Ops> Model<V> {
    /// The ids are `[2, 5]`.
    fn losses(&mut self, ids: &V, mode: Mode) -> Result<V> {
        let (x, is_real) = (self.table.forward(ids)?, ids.greater(0)?);
        let x = self.block.forward(&x, Attend::causal().real_keys(&is_real).scale(0.3), mode)?;
        let x = self.batch_norm.forward(&self.plane.forward(&x.unsqueeze(1)?)?, mode)?;
        let x = nn::max_pool2d(&x, Pool::new([1, 3]).ceil())?.reshape([2, 4, -1])?;
        let pool = Pool::new(3).stride(1).padding(1).exclude_padding();
        let x = nn::avg_pool1d(&self.line.forward(&x)?, pool)?.moveaxis(2, 0)?;
        let x = self.norm.forward(&self.gru.forward(&self.lstm.forward(&x, None)?.0, None)?.1)?;
        let y = self.bags.forward(Bags::new(ids).padding(0))?;
        let losses = [
            Loss::Huber { delta: 0.5 }.sum(&x, &y)?,
            Loss::L1.mean(&x, &y)?,
            Loss::Bpr.mean(&x, &y)?,
            Loss::BinaryCrossEntropy.sum(&x, &y.sigmoid()?)?,
            Loss::CrossEntropy { smoothing: 0.2 }.mean(&x, &ids.select(0, 1)?)?,
        ];
        V::stack(&losses, 0)
    }
}

#[test]
fn a_loaded_graph_gives_what_the_model_does() -> Result<()> {
    let (_seed, file) = (seeded(0), tempfile::NamedTempFile::new()?);
    let mut model = Model {
        table: Embedding::new(9, 4)?.padding(0),
        bags: EmbeddingBag::new(9, 3, Aggregation::Max)?,
        block: TransformerLayer::new(4, 2, 8)?.dropout(0.2),
        plane: Conv2d::new(1, 4, [2, 3], Conv::new().same_padding().dilation([2, 1]))?,
        batch_norm: BatchNorm::new(4)?.eps(0.1),
        line: Conv1d::new(4, 6, 2, Conv::new().stride(2).groups(2).uneven_padding(1, 0))?,
        lstm: Lstm::new(6, 5)?,
        gru: Gru::new(5, 3)?,
        norm: RmsNorm::new(3)?.eps(0.1),
    };
    model.cast_to(DType::F64)?;
    let ids = Tensor::new([[0, 0, 8, 3, 3], [2, 7, 1, 5, 0]])?;
    for mode in [Mode::Train, Mode::Eval] {
        let compiled = CompiledModel::new(&model, &ids, |model, ids| model.losses(&ids, mode))?;
        compiled.graph().save(file.path())?;
        let tensors = model.named_tensors().into_iter().map(|(_, x)| x);
        let inputs = Vec::from_iter(tensors.chain([&ids]));
        random::seed(1);
        let found = Graph::load(file.path())?.compile()?.run(&inputs)?.remove(0);
        random::seed(1);
        let due = model.losses(&ids, mode)?;
        assert_same_with_gradients(&model, &found, &due);
    }
    Ok(())
}
