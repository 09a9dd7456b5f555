//! Recognises the int8 graph that the trainer exports, node by node, and takes its layers out.

use aspectd_kernels::{Layer, Linear, Norm, Quantiser, Weights};

use crate::runtime::onnx::{FLOAT, Graph, INT8, INT32, Node, Port, UINT8};

pub const DOMAIN: &str = "aspectd";
pub const OPERATOR: &str = "Layers";
/// The input that gives each token's place in its window. The windows lie end to end.
pub const POSITIONS: &str = "positions";
/// What the heads may be made of. These treat each token alike, however the tokens lie.
const PER_TOKEN: [&str; 7] = ["MatMul", "Add", "Mul", "Gelu", "Relu", "Tanh", "Sigmoid"];

/// The layers, and a graph that calls them as one operator. `None` for any other graph.
pub fn split(graph: &Graph) -> Option<(Vec<Layer>, Graph)> {
    let mut reader = Reader { graph, rest: &graph.nodes };
    reader.take("Shape", &["words"])?;
    let table = reader.take("Slice", &[])?;
    let sum = reader.take("Add", &["words", &table.output])?;
    let norm = reader.take("LayerNormalization", &[&sum.output])?;
    let (mut layers, mut hidden) = (Vec::new(), &*norm.output);
    while reader.rest.get(1).is_some_and(|node| node.operator == "QuantizeLinear") {
        let layer;
        (layer, hidden) = reader.layer(hidden)?;
        layers.push(layer);
    }
    let heads = reader.rest;
    if layers.is_empty() || !are_per_token(heads, hidden, graph) {
        return None;
    }

    let encoder = [
        Node::new("Gather", &[table.inputs.first()?, POSITIONS], &table.output),
        sum.clone(),
        norm.clone(),
        Node { domain: DOMAIN.to_owned(), ..Node::new(OPERATOR, &[&norm.output, POSITIONS], hidden) },
    ];
    let nodes = [&encoder, heads].concat();
    let is_used = |name: &String| nodes.iter().any(|node| node.inputs.contains(name));
    let rest = Graph {
        name: graph.name.clone(),
        constants: graph.constants.iter().filter(|constant| is_used(&constant.name)).cloned().collect(),
        inputs: vec![Port::new("words", FLOAT), Port::new(POSITIONS, INT32)],
        outputs: graph.outputs.iter().map(|port| Port::new(&port.name, FLOAT)).collect(),
        inner_values: Vec::new(),
        nodes,
    };
    Some((layers, rest))
}

/// Whether the heads give every output from nothing but the last layer's values, a token at a time.
fn are_per_token(heads: &[Node], hidden: &str, graph: &Graph) -> bool {
    let is_weight =
        |name: &String| graph.constants.iter().any(|constant| constant.name == *name && constant.shape.len() <= 2);
    let mut known = vec![hidden];
    for node in heads {
        let reads_known = node.inputs.iter().all(|name| known.contains(&name.as_str()) || is_weight(name));
        let mixes_tokens = node.operator == "MatMul" && !node.inputs.last().is_some_and(is_weight);
        if !PER_TOKEN.contains(&node.operator.as_str()) || !reads_known || mixes_tokens {
            return false;
        }
        known.push(&node.output);
    }
    graph.outputs.iter().all(|port| known.contains(&port.name.as_str()))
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

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::bundle::{self, Bundle};
    use crate::runtime::onnx::Model;

    fn graph(name: &str) -> Graph {
        Model::decode(&*Bundle::builtin(crate::Builtin::Default).unwrap().read(name).unwrap()).unwrap().graph
    }

    #[test]
    fn only_the_exported_wiring_is_taken_for_layers() {
        let mut rewired = graph(bundle::CPU_GRAPH);
        assert_eq!(split(&rewired).unwrap().0.len(), 6);
        rewired.nodes.iter_mut().find(|node| node.operator == "MultiHeadAttention").unwrap().inputs.swap(0, 1);
        assert!(split(&rewired).is_none());
        assert!(split(&graph(bundle::GPU_GRAPH)).is_none());
    }

    #[test]
    fn further_heads_stay_in_the_graph_unless_they_mix_tokens() {
        let with_head = |operator: &str, second: Option<&str>| {
            let mut graph = graph(bundle::CPU_GRAPH);
            let first = graph.nodes.iter().find(|node| node.operator == "MatMul").unwrap().inputs.clone();
            graph.nodes.push(Node::new(operator, &[&first[0], second.unwrap_or(&first[1])], "more"));
            graph.outputs.push(Port::new("more", FLOAT));
            split(&graph).map(|(layers, rest)| (layers.len(), rest.outputs.last().unwrap().name.clone()))
        };
        assert_eq!(with_head("MatMul", None), Some((6, "more".to_owned())));
        assert_eq!(
            [with_head("MatMul", Some("logits")), with_head("Add", Some("words")), with_head("Concat", None)],
            [None, None, None]
        );
    }
}
