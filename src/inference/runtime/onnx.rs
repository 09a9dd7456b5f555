//! The few fields of ONNX's protobuf schema that our encoders' graphs use. Decoding skips the others.

use prost::Message;

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT8: i32 = 3;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
pub const FLOAT16: i32 = 10;

#[derive(Clone, Message)]
pub struct Model {
    #[prost(int64, tag = 1)]
    pub ir_version: i64,
    #[prost(message, required, tag = 7)]
    pub graph: Graph,
    #[prost(message, repeated, tag = 8)]
    pub opsets: Vec<Opset>,
}

#[derive(Clone, Message)]
pub struct Opset {
    #[prost(string, tag = 1)]
    pub domain: String,
    #[prost(int64, tag = 2)]
    pub version: i64,
}

#[derive(Clone, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = 1)]
    pub nodes: Vec<Node>,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, repeated, tag = 5)]
    pub constants: Vec<Tensor>,
    #[prost(message, repeated, tag = 11)]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = 12)]
    pub outputs: Vec<Port>,
    #[prost(message, repeated, tag = 13)]
    pub inner_values: Vec<Port>,
}

#[derive(Clone, Message)]
pub struct Node {
    #[prost(string, repeated, tag = 1)]
    pub inputs: Vec<String>,
    /// ONNX allows several, but each of our operators has one.
    #[prost(string, tag = 2)]
    pub output: String,
    #[prost(string, tag = 4)]
    pub operator: String,
    #[prost(message, repeated, tag = 5)]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = 7)]
    pub domain: String,
}

impl Node {
    pub fn new(operator: &str, inputs: &[&str], output: &str) -> Self {
        let inputs = inputs.iter().map(|&name| name.to_owned()).collect();
        Self { inputs, output: output.to_owned(), operator: operator.to_owned(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: i64) -> Self {
        self.attributes.push(Attribute {
            name: name.to_owned(),
            integer: Some(value),
            kind: 2,
            ..Attribute::default()
        });
        self
    }

    pub fn with_list(mut self, name: &str, values: &[i64]) -> Self {
        self.attributes.push(Attribute {
            name: name.to_owned(),
            integers: values.into(),
            kind: 7,
            ..Attribute::default()
        });
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(float, optional, tag = 2)]
    pub float: Option<f32>,
    #[prost(int64, optional, tag = 3)]
    pub integer: Option<i64>,
    #[prost(int64, repeated, tag = 8)]
    pub integers: Vec<i64>,
    #[prost(int32, tag = 20)]
    pub kind: i32,
}

#[derive(Clone, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = 1)]
    pub shape: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub element: i32,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(bytes = "vec", tag = 9)]
    pub bytes: Vec<u8>,
}

/// A value of a graph, and its type.
#[derive(Clone, Message)]
pub struct Port {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    kind: PortKind,
}

impl Port {
    pub fn new(name: &str, element: i32) -> Self {
        Self { name: name.to_owned(), kind: PortKind { tensor: TensorKind { element, shape: None } } }
    }

    pub fn shaped(name: &str, element: i32, dimensions: &[Dimension]) -> Self {
        let shape = Some(Shape { dimensions: dimensions.into() });
        Self { name: name.to_owned(), kind: PortKind { tensor: TensorKind { element, shape } } }
    }

    pub fn dimensions(&self) -> &[Dimension] {
        self.kind.tensor.shape.as_ref().map_or(&[], |shape| &shape.dimensions)
    }
}

#[derive(Clone, Message)]
struct PortKind {
    #[prost(message, required, tag = 1)]
    tensor: TensorKind,
}

#[derive(Clone, Message)]
struct TensorKind {
    #[prost(int32, tag = 1)]
    element: i32,
    #[prost(message, optional, tag = 2)]
    shape: Option<Shape>,
}

#[derive(Clone, Message)]
struct Shape {
    #[prost(message, repeated, tag = 1)]
    dimensions: Vec<Dimension>,
}

#[derive(Clone, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = 1)]
    pub size: Option<i64>,
    #[prost(string, optional, tag = 2)]
    pub name: Option<String>,
}
