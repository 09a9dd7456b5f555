//! Fits an encoder's fp16 graph to a GPU, as its bundle loads.

use half::f16;
use prost::Message;

use super::onnx::{FLOAT, FLOAT16, INT32, INT64, Node, Opset, Port, Tensor};
use crate::embeddings::Embeddings;

/// The input of a graph that holds the word table.
pub const IDS: &str = "ids";
/// The largest buffer that every WebGPU device takes.
const LARGEST_TABLE: usize = 128 << 20;
/// fp16 counts exactly up to here.
const LONGEST_WINDOW: u16 = 2048;

/// Nodes and weights stay encoded, so that nothing in them is lost.
#[derive(Message)]
pub struct Padded {
    #[prost(int64, tag = 1)]
    ir_version: i64,
    #[prost(message, required, tag = 7)]
    graph: Graph,
    #[prost(message, repeated, tag = 8)]
    opsets: Vec<Opset>,
}

#[derive(Message)]
struct Graph {
    #[prost(bytes = "vec", repeated, tag = 1)]
    nodes: Vec<Vec<u8>>,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(bytes = "vec", repeated, tag = 5)]
    constants: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = 11)]
    inputs: Vec<Port>,
    #[prost(message, repeated, tag = 12)]
    outputs: Vec<Port>,
    #[prost(message, repeated, tag = 13)]
    inner_values: Vec<Port>,
}

impl Padded {
    /// TensorRT refuses a part of a graph whose input has a dimension with neither a size nor a name.
    /// All of those stem from the slice of the position table, so this names it.
    pub fn name_shapes(&mut self) -> Option<()> {
        let slice = self.nodes().find(|node| node.operator == "Slice")?;
        let words = self.graph.inputs.iter().find(|port| port.name == "words")?;
        self.graph.inner_values.push(Port::shaped(&slice.output, FLOAT16, words.dimensions().get(1..)?));
        Some(())
    }

    /// A token then crosses to the device as 4 bytes, where its vector has 4 for each dimension.
    pub fn hold_words(&mut self, table: &Embeddings, width: usize) -> Option<()> {
        let words = self.graph.inputs.iter_mut().find(|port| port.name == "words")?;
        let ids = Port::shaped(IDS, INT32, words.dimensions().get(..2)?);
        (2 * table.rows() * width <= LARGEST_TABLE).then(|| *words = ids)?;
        self.constant("gpu.words", FLOAT16, &[table.rows(), width], table.in_fp16());
        let nodes = [
            Node::new("Gather", &["gpu.words", IDS], "gpu.found"),
            Node::new("Cast", &["gpu.found"], "words").with("to", FLOAT.into()),
        ];
        self.graph.nodes.splice(..0, nodes.iter().map(Node::encode_to_vec));
        Some(())
    }

    /// The WebGPU provider has no masked `Attention`, and would quietly leave every one to the CPU.
    pub fn spell_out_attention(&mut self, width: usize) -> Option<()> {
        let first = self.nodes().find(|node| node.operator == "Attention")?;
        let (heads, [hidden, _, _, lengths]) = (first.attribute("num_heads")?.integer?, &first.inputs[..]) else {
            return None;
        };
        let size = (width as i64).checked_div(heads).filter(|_| (1..=width as i64).contains(&heads))?;
        self.integers("gpu.split", &[0, 0, 3 * heads, size]);
        self.integers("gpu.joined", &[0, 0, width as i64]);
        self.integers("gpu.column", &[-1, 1, 1, 1]);
        self.integers("gpu.axis", &[1]);
        (0..4).for_each(|part| self.integers(&format!("gpu.part{part}"), &[part * heads]));
        self.halves("gpu.counts", (1..=LONGEST_WINDOW).map(f32::from).collect());
        for (name, value) in [("scale", (size as f32).sqrt().recip()), ("low", -1.0), ("high", 0.0), ("far", 1e4)] {
            self.constant(&format!("gpu.{name}"), FLOAT16, &[], f16::from_f32(value).to_le_bytes().into());
        }
        let mut mask = vec![
            Node::new("Shape", &[hidden], "gpu.tokens").with("start", 1).with("end", 2),
            Node::new("Slice", &["gpu.counts", "gpu.part0", "gpu.tokens"], "gpu.places"),
            Node::new("Cast", &[lengths], "gpu.lengths").with("to", FLOAT16.into()),
            Node::new("Reshape", &["gpu.lengths", "gpu.column"], "gpu.ends"),
            Node::new("Sub", &["gpu.ends", "gpu.places"], "gpu.left"),
            Node::new("Clip", &["gpu.left", "gpu.low", "gpu.high"], "gpu.is_past"),
            Node::new("Mul", &["gpu.is_past", "gpu.far"], "gpu.mask"),
        ];
        for encoded in std::mem::take(&mut self.graph.nodes) {
            let node = Node::decode(&*encoded).unwrap_or_default();
            match (&*node.operator, &node.inputs[..]) {
                ("Attention", [hidden, weight, bias, _]) => {
                    let steps = mask.drain(..).chain(attention([hidden, weight, bias], &node.output));
                    self.graph.nodes.extend(steps.map(|step| step.encode_to_vec()));
                }
                _ => self.graph.nodes.push(encoded),
            }
        }
        Some(())
    }

    fn nodes(&self) -> impl Iterator<Item = Node> {
        self.graph.nodes.iter().filter_map(|node| Node::decode(&**node).ok())
    }

    fn integers(&mut self, name: &str, values: &[i64]) {
        self.constant(name, INT64, &[values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect());
    }

    fn halves(&mut self, name: &str, values: Vec<f32>) {
        let bytes = values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect();
        self.constant(name, FLOAT16, &[values.len()], bytes);
    }

    fn constant(&mut self, name: &str, element: i32, shape: &[usize], bytes: Vec<u8>) {
        let shape = shape.iter().map(|&size| size as i64).collect();
        self.graph.constants.push(Tensor { shape, element, name: name.to_owned(), bytes }.encode_to_vec());
    }
}

fn attention([hidden, weight, bias]: [&str; 3], output: &str) -> Vec<Node> {
    let names: Vec<_> = (0..14).map(|step| format!("{output}.{step}")).collect();
    let [product, projected, split, by_head, query, key, value, keys, scaled, scores, masked, weights, mixed, by_token] =
        std::array::from_fn(|step| &*names[step]);
    let part = |part: usize, output| {
        let [first, end] = [part, part + 1].map(|edge| format!("gpu.part{edge}"));
        Node::new("Slice", &[by_head, &first, &end, "gpu.axis"], output)
    };
    vec![
        Node::new("MatMul", &[hidden, weight], product),
        Node::new("Add", &[product, bias], projected),
        Node::new("Reshape", &[projected, "gpu.split"], split),
        Node::new("Transpose", &[split], by_head).with_list("perm", &[0, 2, 1, 3]),
        part(0, query),
        part(1, key),
        part(2, value),
        Node::new("Transpose", &[key], keys).with_list("perm", &[0, 1, 3, 2]),
        Node::new("Mul", &[query, "gpu.scale"], scaled),
        Node::new("MatMul", &[scaled, keys], scores),
        Node::new("Add", &[scores, "gpu.mask"], masked),
        Node::new("Softmax", &[masked], weights),
        Node::new("MatMul", &[weights, value], mixed),
        Node::new("Transpose", &[mixed], by_token).with_list("perm", &[0, 2, 1, 3]),
        Node::new("Reshape", &[by_token, "gpu.joined"], output),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::{self, Bundle};

    #[test]
    fn the_named_shape_has_the_inputs_name_for_tokens_and_no_fused_attention_is_left() {
        let graph = Bundle::builtin(crate::Builtin::Default).unwrap().read(bundle::GPU_GRAPH).unwrap();
        let mut padded = Padded::decode(&*graph).unwrap();
        padded.name_shapes().unwrap();
        let Graph { inner_values, inputs, .. } = &padded.graph;
        assert_eq!(inner_values[0].name, padded.nodes().nth(2).unwrap().output);
        assert_eq!(inner_values[0].dimensions()[0].name, inputs[0].dimensions()[1].name);
        padded.spell_out_attention(384).unwrap();
        let count = |operator: &str| padded.nodes().filter(|node| node.operator == operator).count();
        assert_eq!([count("Attention"), count("Softmax")], [0, 6]);
    }
}
