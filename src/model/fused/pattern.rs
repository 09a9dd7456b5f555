//! Recognises the int8 graph that the trainer exports, node by node, and takes its layers out.

use aspectd_kernels::{Layer, Linear, Norm, Quantiser, Weights};

use super::{DOMAIN, OPERATOR, POSITIONS};
use crate::model::onnx::{FLOAT, Graph, INT8, INT32, Node, Port, UINT8};

/// The layers, and a graph that calls them as one operator. `None` for any other graph.
pub fn split(graph: &Graph) -> Option<(Vec<Layer>, Graph)> {
    let mut reader = Reader { graph, rest: &graph.nodes };
    reader.take("Shape", &["words"])?;
    let table = reader.take("Slice", &[])?;
    let sum = reader.take("Add", &["words", &table.output])?;
    let norm = reader.take("LayerNormalization", &[&sum.output])?;
    let (mut layers, mut hidden) = (Vec::new(), &*norm.output);
    while reader.rest.first()?.operator != "MatMul" {
        let layer;
        (layer, hidden) = reader.layer(hidden)?;
        layers.push(layer);
    }
    let head = reader.take("MatMul", &[hidden])?;
    let logits = reader.take("Add", &[&head.output])?;
    if layers.is_empty() || !reader.rest.is_empty() {
        return None;
    }

    let nodes = vec![
        Node::new("Gather", &[table.inputs.first()?, POSITIONS], &table.output),
        sum.clone(),
        norm.clone(),
        Node { domain: DOMAIN.to_owned(), ..Node::new(OPERATOR, &[&norm.output, POSITIONS], hidden) },
        head.clone(),
        logits.clone(),
    ];
    let is_used = |name: &String| nodes.iter().any(|node| node.inputs.contains(name));
    let rest = Graph {
        name: graph.name.clone(),
        constants: graph.constants.iter().filter(|constant| is_used(&constant.name)).cloned().collect(),
        inputs: vec![Port::new("words", FLOAT), Port::new(POSITIONS, INT32)],
        outputs: vec![Port::new(&logits.output, FLOAT)],
        inner_values: Vec::new(),
        nodes,
    };
    Some((layers, rest))
}

struct Reader<'a> {
    graph: &'a Graph,
    rest: &'a [Node],
}

impl<'a> Reader<'a> {
    /// The next node, if it is this operator and its first inputs are these.
    fn take(&mut self, operator: &str, inputs: &[&str]) -> Option<&'a Node> {
        let node = self.rest.split_off_first()?;
        (node.operator == operator && node.inputs.get(..inputs.len())? == inputs).then_some(node)
    }

    fn bytes(&self, node: &Node, input: usize, element: i32) -> Option<&'a [u8]> {
        let name = node.inputs.get(input)?;
        let constant = self.graph.constants.iter().find(|constant| constant.name == *name)?;
        (constant.element == element).then_some(&constant.bytes)
    }

    fn floats(&self, node: &Node, input: usize) -> Option<Vec<f32>> {
        Some(self.bytes(node, input, FLOAT)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    fn scalar(&self, node: &Node, input: usize) -> Option<f32> {
        self.bytes(node, input, FLOAT)?.try_into().ok().map(f32::from_le_bytes)
    }

    fn layer(&mut self, hidden: &str) -> Option<(Layer, &'a str)> {
        let (qkv, projected) = self.smoothed_linear::<3>(hidden)?;
        let attention = self.take("MultiHeadAttention", &projected)?;
        let heads = attention.attribute("num_heads")?.integer?.try_into().ok()?;
        // Attention's values carry this one's smoothing.
        let (mix, [mixed]) = self.linear(&attention.output, vec![1.0; qkv.inputs()])?;
        let (mix_norm, hidden) = self.add_and_normalise(hidden, mixed)?;
        let (up, [raised]) = self.smoothed_linear(hidden)?;
        let activated = self.take("Gelu", &[raised])?;
        let (down, [lowered]) = self.smoothed_linear(&activated.output)?;
        let (down_norm, hidden) = self.add_and_normalise(hidden, lowered)?;
        Some((Layer::new(heads, [qkv, mix, up, down], [mix_norm, down_norm])?, hidden))
    }

    fn smoothed_linear<const N: usize>(&mut self, values: &str) -> Option<(Linear, [&'a str; N])> {
        let smoothed = self.take("Mul", &[values])?;
        self.linear(&smoothed.output, self.floats(smoothed, 1)?)
    }

    /// One rounding, and the `N` products that read it.
    fn linear<const N: usize>(&mut self, values: &str, smoothing: Vec<f32>) -> Option<(Linear, [&'a str; N])> {
        let levels = self.take("QuantizeLinear", &[values])?;
        let (step, &[zero]) = (self.scalar(levels, 1)?, self.bytes(levels, 2, UINT8)?) else { return None };
        let (mut parts, mut outputs) = (Vec::new(), [""; N]);
        for output in &mut outputs {
            let product = self.take("MatMulIntegerToFloat", &[&levels.output])?;
            let is_as_rounded = self.scalar(product, 2)? == step && self.bytes(product, 4, UINT8)? == [zero];
            if !(is_as_rounded && product.inputs.get(5)?.is_empty()) {
                return None;
            }
            parts.push(Weights {
                matrix: self.bytes(product, 1, INT8)?.iter().map(|byte| byte.cast_signed()).collect(),
                scales: self.floats(product, 3)?.iter().map(|scale| scale * step).collect(),
                bias: self.floats(product, 6)?,
            });
            *output = &product.output;
        }
        let gains = smoothing.iter().map(|gain| gain / step).collect();
        Some((Linear::new(Quantiser { gains, zero }, &parts)?, outputs))
    }

    fn add_and_normalise(&mut self, hidden: &str, change: &str) -> Option<(Norm, &'a str)> {
        let sum = self.take("Add", &[hidden, change])?;
        let norm = self.take("LayerNormalization", &[&sum.output])?;
        let epsilon = norm.attribute("epsilon")?.float?;
        Some((Norm { weight: self.floats(norm, 1)?, bias: self.floats(norm, 2)?, epsilon }, &norm.output))
    }
}
